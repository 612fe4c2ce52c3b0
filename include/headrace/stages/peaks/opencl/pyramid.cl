// The signal, and its min/max pyramid: see ../pyramid.hpp. Here one work-item does a whole search.

enum { fan_bits = 5, fan_out = 1 << fan_bits };

// Either samples, less the baseline and right way up, or the heights of maxima.
typedef struct {
  global const In* samples;
  global const double* heights;
  uint size;
  double sign;
  double offset;
} Signal;

// Both are NaN if the stretch holds one.
typedef struct {
  double low;
  double high;
} Extent;

typedef struct {
  Signal signal;
  uint top;
  global Extent* extents;
} Pyramid;

// The numbers from `first` up to `limit`.
typedef struct {
  uint first;
  uint limit;
} Stretch;

// Unlike `fmin` and `fmax`, these treat NaN and the zeros as the C++ does.
double lesser(double a, double b) { return b < a ? b : a; }
double greater(double a, double b) { return a < b ? b : a; }

uint highest_bit(uint bits) { return 31 - clz(bits); }
uint divide_up(uint count, uint each) { return (count + each - 1) / each; }

// This member's share, in the order of the ranks.
Stretch share_of(uint count) {
  const uint each = divide_up(count, team_size());
  const Stretch share = {min(count, team_rank() * each), min(count, (team_rank() + 1) * each)};
  return share;
}

double value_at(const Signal* signal, uint index) {
  if (signal->heights != 0) return signal->heights[index];
  return signal->sign * (double)signal->samples[index] + signal->offset;
}

uint max_entries(uint size) { return size / (fan_out - 1) + 1; }
uint entries_of(const Pyramid* pyramid, uint level) {
  return pyramid->signal.size >> level * fan_bits;
}

uint level_at(const Pyramid* pyramid, uint level) {
  uint offset = 0;
  for (uint below = 1; below < level; ++below) offset += entries_of(pyramid, below);
  return offset;
}

// `offset` is the level's.
Extent extent_at(const Pyramid* pyramid, uint level, uint offset, uint entry) {
  if (level != 0) return pyramid->extents[offset + entry];
  const double value = value_at(&pyramid->signal, entry);
  const Extent extent = {value, value};
  return extent;
}

void summarise(const Pyramid* pyramid, uint level) {
  const uint below = level_at(pyramid, level - 1);
  const uint offset = level_at(pyramid, level);
  for (uint entry = team_rank(); entry < entries_of(pyramid, level); entry += team_size()) {
    Extent whole = {INFINITY, -INFINITY};
    bool has_nan = false;
    for (uint i = 0; i < fan_out; ++i) {
      const Extent part = extent_at(pyramid, level - 1, below, entry * fan_out + i);
      whole.low = lesser(whole.low, part.low);
      whole.high = greater(whole.high, part.high);
      has_nan |= isnan(part.high);
    }
    if (has_nan) whole.low = whole.high = NAN;
    pyramid->extents[offset + entry] = whole;
  }
}

Pyramid pyramid_of(Call* call, Signal signal) {
  const Pyramid pyramid = {signal, max(1U, highest_bit(signal.size / 2 | 1) / fan_bits),
                           take(call, max_entries(signal.size) * sizeof(Extent))};
  for (uint level = 1; level <= pyramid.top; ++level) {
    summarise(&pyramid, level);
    team_sync();
  }
  return pyramid;
}

// What ends a search: a sample that is not `value`, is higher, is as high, or has come down to it
// or to `base`.
enum Until { differs, higher, as_high, down };

typedef struct {
  enum Until until;
  double value;
  double base;
} Goal;

bool is_met(Goal goal, Extent extent) {
  if (goal.until == differs) return extent.low != goal.value || extent.high != goal.value;
  if (goal.until == higher) return !(extent.high <= goal.value);
  if (goal.until == as_high) return extent.high >= goal.value;
  return !(goal.value < extent.low) || extent.low <= goal.base;
}

typedef struct {
  uint boundary;  // just short of the sample that ended the search, or the limit
  double lowest;  // of those passed
} Walk;

// Passes up to 32 entries of a level. True if one stops it, or reaches beyond `to`.
bool pass_entries(const Pyramid* pyramid, bool forward, Walk* walk, uint to, uint level,
                  Goal goal) {
  const uint shift = level * fan_bits;
  const uint rest = (1U << shift) - 1;
  const uint first = (forward ? walk->boundary : walk->boundary + rest) >> shift;
  const uint whole = forward ? (to >> shift) - first : first - ((to + rest) >> shift);
  const uint offset = level_at(pyramid, level);
  uint passed = 0;
  for (; passed < min(whole, (uint)fan_out); ++passed) {
    const Extent extent =
        extent_at(pyramid, level, offset, forward ? first + passed : first - 1 - passed);
    if (is_met(goal, extent)) break;
    walk->lowest = lesser(walk->lowest, extent.low);
  }
  walk->boundary = (forward ? first + passed : first - passed) << shift;
  return passed < fan_out;
}

// Walks from boundary `from` to boundary `to`. Boundary b lies just before sample b.
Walk seek(const Pyramid* pyramid, bool forward, uint from, uint to, enum Until until, double value,
          double base) {
  const Goal goal = {until, value, base};
  Walk walk = {from, INFINITY};
  for (uint level = 0;;) {
    if (!pass_entries(pyramid, forward, &walk, to, level, goal)) {
      level = min(level + 1, pyramid->top);
    } else if (level-- == 0) {
      return walk;
    }
  }
}
