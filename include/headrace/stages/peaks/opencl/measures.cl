// A maximum's prominence, width and area: see ../shape.hpp and ../sums.hpp. Every operation comes
// in the order that it has there, so that the results have the same bits.

// The bits of `PeakFlag`.
enum { saturated = 1, width_cut = 2, gate_cut = 4, near_nan = 8, truncated = 16 };

typedef struct {
  double prominence;
  double left;
  double right;
  uint flags;
  uint admitted;
} PeakShape;

// Rounds a length up, and caps it beyond any record's.
uint whole_length(double length) {
  if (length >= 1U << 30) return 1U << 30;
  const uint below = (uint)length;
  return below < length ? below + 1 : below;
}

double crossing(const Pyramid* pyramid, bool rising, uint index, uint limit, double level,
                double base) {
  const uint boundary =
      seek(pyramid, !rising, rising ? index + 1 : index, limit, down, level, base).boundary;
  const uint outer = rising ? boundary - 1 : boundary;
  const double value = value_at(&pyramid->signal, outer);
  if (!(value < level)) return outer;
  const double fraction =
      (level - value) / (value_at(&pyramid->signal, rising ? outer + 1 : outer - 1) - value);
  return rising ? outer + fraction : outer - fraction;
}

PeakShape measure(const Parameters* parameters, const Pyramid* pyramid, uint index) {
  const Signal* signal = &pyramid->signal;
  const double top = value_at(signal, index);
  const uint reach = whole_length(parameters->wlen) / 2;
  const uint first = index - min(index, reach);
  const uint limit = index + 1 + min(signal->size - 1 - index, reach);
  const Walk before = seek(pyramid, false, index, first, higher, top, 0);
  const Walk after = seek(pyramid, true, index + 1, limit, higher, top, 0);
  const double left_base = lesser(top, before.lowest);
  const double right_base = lesser(top, after.lowest);

  PeakShape shape = {top - greater(left_base, right_base), 0, 0, 0, false};
  if (!admits(parameters->prominence, shape.prominence)) return shape;
  const double level = top - shape.prominence * parameters->rel_height;
  shape.left = crossing(pyramid, true, index, before.boundary, level, left_base);
  shape.right = crossing(pyramid, false, index, after.boundary, level, right_base);
  shape.admitted = admits(parameters->width, shape.right - shape.left);

  const double full_level = top - (top - lesser(left_base, right_base)) * parameters->rel_height;
  if ((before.boundary == 0 && left_base > full_level) ||
      (after.boundary == signal->size && right_base > full_level)) {
    shape.flags |= width_cut;
  }
  if ((before.boundary != first && isnan(value_at(signal, before.boundary - 1))) ||
      (after.boundary != limit && isnan(value_at(signal, after.boundary)))) {
    shape.flags |= near_nan;
  }
  return shape;
}

// `sums` has the pyramid's levels.
double add_up(const Pyramid* pyramid, global const double* sums, uint level, uint first,
              uint count) {
  const uint offset = level_at(pyramid, level);
  double sum = 0;
  for (uint i = first; i < first + count; ++i) {
    sum += level == 0 ? value_at(&pyramid->signal, i) : sums[offset + i];
  }
  return sum;
}

global const double* sums_of(Call* call, const Pyramid* pyramid) {
  global double* sums = take(call, max_entries(pyramid->signal.size) * sizeof(double));
  for (uint level = 1; level <= pyramid->top; ++level) {
    for (uint entry = team_rank(); entry < entries_of(pyramid, level); entry += team_size()) {
      sums[level_at(pyramid, level) + entry] =
          add_up(pyramid, sums, level - 1, entry * fan_out, fan_out);
    }
    team_sync();
  }
  return sums;
}

bool needs_sums(Stretch stretch) { return stretch.limit - stretch.first > 4 * fan_out; }

double sum_over(const Pyramid* pyramid, global const double* sums, Stretch stretch) {
  if (!needs_sums(stretch)) {
    return add_up(pyramid, sums, 0, stretch.first, stretch.limit - stretch.first);
  }
  double sum = 0;
  for (uint from = stretch.first; from < stretch.limit;) {
    const uint left = stretch.limit - from;
    const uint bounded = from | 1U << 30;
    const uint level = min(pyramid->top, highest_bit(min(bounded & -bounded, left)) / fan_bits);
    const uint first = from >> level * fan_bits;
    const uint count = min(fan_out - first % fan_out, left >> level * fan_bits);
    sum += add_up(pyramid, sums, level, first, count);
    from += count << level * fan_bits;
  }
  return sum;
}

// Of the finite ones among the record's first samples: see `Mean`.
double mean_of_lead(Call* call, uint count) {
  const uint tile = 2U << highest_bit(count | 1) / 2;
  const uint tiles = divide_up(count, tile);
  global double2* parts = take(call, tiles * sizeof(double2));
  for (uint t = team_rank(); t < tiles; t += team_size()) {
    double2 part = 0;
    for (uint i = t * tile; i < min(count, (t + 1) * tile); ++i) {
      const double sample = call->lead[i];
      if (isfinite(sample)) part += (double2)(sample, 1);
    }
    parts[t] = part;
  }
  team_sync();
  double2 total = 0;
  for (uint t = 0; t < tiles; ++t) total += parts[t];
  return total.y > 0 ? total.x / total.y : NAN;
}
