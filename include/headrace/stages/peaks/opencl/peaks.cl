// The `peaks` stage in OpenCL C. The tests hold it to the C++, bit for bit. It takes no more
// scratch than that does.

#include <headrace/stages/peaks/opencl/pyramid.cl>
// These two build on it.
#include <headrace/stages/peaks/opencl/maxima.cl>
#include <headrace/stages/peaks/opencl/measures.cl>

bool samples_are_float(void) { return (In)0.5f != 0; }

// As `RecordFlag` and `RowFlag` have them.
enum { record_has_nan = 4, record_saturated = 64, row_nan_earlier = 256 };

// The raw values from which a sample is saturated, at either end.
Extent scale_of(const Call* call) {
  const bool is_signed = (In)-1 < 0;
  const bool negative = call->parameters.polarity != 0;
  const double top =
      samples_are_float() ? INFINITY : (double)(ULONG_MAX >> (64 - 8 * sizeof(In) + is_signed));
  // An unsigned 0 is darkness, unless pulses point down.
  Extent scale = {is_signed ? -top - 1 : negative ? 0 : -1, top};
  if (!samples_are_float() && call->full_scale != 0) scale.high = lesser(top, call->full_scale);
  if (negative) {
    scale.low = greater(scale.low, call->parameters.saturation);
  } else {
    scale.high = lesser(scale.high, call->parameters.saturation);
  }
  return scale;
}

// Sets the record's flags. Only the chunks whose extents come near an end of the scale, and the
// samples after the last whole one, are read again.
void flag_record(Call* call, const Pyramid* pyramid) {
  const Signal* signal = &pyramid->signal;
  const Extent scale = scale_of(call);
  const double one_end = signal->sign * scale.low + signal->offset;
  const double other_end = signal->sign * scale.high + signal->offset;
  bool has_nan = false;
  bool is_saturated = false;
  for (uint chunk = team_rank(); chunk < divide_up(signal->size, fan_out); chunk += team_size()) {
    if (chunk < entries_of(pyramid, 1)) {
      const Extent extent = pyramid->extents[chunk];
      if (lesser(one_end, other_end) < extent.low && extent.high < greater(one_end, other_end)) {
        continue;
      }
    }
    for (uint i = chunk * fan_out; i < min(signal->size, (chunk + 1) * fan_out); ++i) {
      has_nan |= samples_are_float() && isnan(value_at(signal, i));
      is_saturated |= call->in[i] <= scale.low || call->in[i] >= scale.high;
    }
  }
  uint counts;
  team_scan(call, (has_nan ? 1 : 0) + (is_saturated ? 0x10000 : 0), &counts);
  if ((counts & 0xffff) != 0) flag(call, record_has_nan);
  if (counts > 0xffff) flag(call, record_saturated);
}

Stretch area_stretch(const Call* call, uint index, PeakShape shape) {
  const Gate gate = call->parameters.gate;
  Stretch stretch = {index, index + 1};
  if (gate.set) {
    stretch.first -= min(index, gate.before);
    stretch.limit += min(call->size - 1 - index, gate.after);
    return stretch;
  }
  if (!isnan(shape.left)) stretch.first = whole_length(shape.left + call->offset) - call->offset;
  if (!isnan(shape.right)) stretch.limit = (uint)(shape.right + call->offset) - call->offset + 1;
  return stretch;
}

void report(Call* call, const Pyramid* pyramid, List maxima, global const PeakShape* shapes) {
  const Gate gate = call->parameters.gate;
  const Extent scale = scale_of(call);
  const Stretch share = share_of(maxima.size);
  uint mine = 0;
  bool has_long_area = false;
  for (uint m = share.first; m < share.limit; ++m) {
    if (!shapes[m].admitted) continue;
    ++mine;
    has_long_area |= needs_sums(area_stretch(call, maxima.items[m], shapes[m]));
  }
  uint total;
  uint at = team_scan(call, mine, &total);
  global const double* sums = 0;
  if (team_any(call, has_long_area)) sums = sums_of(call, pyramid);
  resize(call, total);

  for (uint m = share.first; m < share.limit && at < call->out_size; ++m) {
    const PeakShape shape = shapes[m];
    if (!shape.admitted) continue;
    const uint index = maxima.items[m];
    const Stretch stretch = area_stretch(call, index, shape);
    Out peak;
    peak.range = call->range;
    peak.index = call->offset + index;
    peak.height = value_at(&pyramid->signal, index);
    peak.prominence = shape.prominence;
    peak.width = shape.right - shape.left;
    peak.left = shape.left + call->offset;
    peak.right = shape.right + call->offset;
    peak.area = sum_over(pyramid, sums, stretch);
    peak.flags = shape.flags | (call->flags & record_saturated);
    if ((call->flags & record_has_nan) != 0) peak.flags |= row_nan_earlier;
    const double sample = call->in[index];
    if (call->parameters.polarity == 0 ? sample >= scale.high : sample <= scale.low) {
      peak.flags |= saturated;
    }
    if (gate.set && stretch.limit - stretch.first <= (ulong)gate.before + gate.after) {
      peak.flags |= gate_cut;
    }
    if (gate.set && isnan(peak.area)) peak.flags |= near_nan;
    if (call->out_size < total) peak.flags |= truncated;
    call->out[at++] = peak;
  }
}

void run(Call* call) {
  const Baseline baseline = call->parameters.baseline;
  const double level = baseline.first == 0 ? baseline.level : mean_of_lead(call, baseline.first);
  const bool negative = call->parameters.polarity != 0;
  const Signal signal = {call->in, 0, call->size, negative ? -1 : 1, negative ? level : -level};
  const Pyramid pyramid = pyramid_of(call, signal);
  flag_record(call, &pyramid);
  List maxima = find_maxima(call, &pyramid);
  if (call->parameters.distance > 2 && maxima.size > 1) {
    maxima = thin_out(call, &signal, maxima, whole_length(call->parameters.distance));
  }
  if (maxima.size == 0) return;
  global PeakShape* shapes = take(call, maxima.size * sizeof(PeakShape));
  for (uint m = team_rank(); m < maxima.size; m += team_size()) {
    shapes[m] = measure(&call->parameters, &pyramid, maxima.items[m]);
  }
  team_sync();
  report(call, &pyramid, maxima, shapes);
}
