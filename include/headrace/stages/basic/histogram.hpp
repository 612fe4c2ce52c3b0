// The `histogram` stage: counts peaks, crossings or numbers in equal bins.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/basic/tally.hpp>
#include <headrace/stages/cfd.hpp>
#include <headrace/stages/common/numbers.hpp>
#include <headrace/stages/peaks/peak.hpp>

namespace headrace {
namespace detail {

// The columns of an element that can be counted. The first is the default.
template <class Number>
struct Countable {
  static constexpr const char* columns = "value";
  HEADRACE_FN static double read(const Number& number, u32 /*column*/) { return double(number); }
};

template <>
struct Countable<Crossing> {
  static constexpr const char* columns = "time";
  HEADRACE_FN static double read(const Crossing& crossing, u32 /*column*/) { return crossing.time; }
};

template <>
struct Countable<Peak> {
  static constexpr const char* columns = "height|index|prominence|width|left|right|area";
  HEADRACE_FN static double read(const Peak& peak, u32 column) {
    switch (column) {
      case 0: return peak.height;
      case 1: return double(peak.index);
      case 2: return peak.prominence;
      case 3: return peak.width;
      case 4: return peak.left;
      case 5: return peak.right;
      default: return peak.area;
    }
  }
};

// Equal bins, whose edges are those of `numpy.histogram` to the last bit.
class BinEdges {
 public:
  // The counts that follow the bins'.
  enum Outside : u8 { below, above, unordered, outside };

  HEADRACE_FN BinEdges(u32 count, double min, double max)
      : count_(count), min_(min), max_(max), width_((max - min) / count), scale_(1 / width_) {}

  // Whether float64 tells the edges apart. If so, rounding puts a value at most one bin from its
  // own.
  HEADRACE_FN bool are_distinct() const {
    return width_ <= largest && scale_ <= largest && width_ >= 0x1p-50 * greater(-min_, max_);
  }

  HEADRACE_FN u32 place_of(double value) const {
    if (value < min_) return count_ + below;
    if (value > max_) return count_ + above;
    if (is_nan(value)) return count_ + unordered;
    const u32 guess = lesser(u32((value - min_) * scale_), count_ - 1);
    if (value < edge(guess)) return guess - 1;
    return guess + 1 < count_ && value >= edge(guess + 1) ? guess + 1 : guess;
  }

 private:
  HEADRACE_FN double edge(u32 bin) const { return bin * width_ + min_; }

  u32 count_;
  double min_;
  double max_;
  double width_;
  double scale_;
};

}  // namespace detail

// `Element` is a number, a `Peak` or a `Crossing`.
template <class Element>
struct Histogram {
  static constexpr const char* help =
      "Counts peaks, crossings or numbers in equal bins, then those below, above and NaN";

  enum class Column : u8 {};

  struct State {
    double min = 0;  // these three are what the counts were made with
    double max = 0;
    Column column{};
    u32 waiting = 0;  // records since the last result
    u32 flags = 0;    // of the records that were counted
  };

  Column column{};
  u32 bins = 1024;
  double min = 0;
  double max = 1024;
  u32 records = 1;
  bool reset = false;

  template <class Declare>
  void parameters(Declare& declare) {
    using detail::largest;
    declare(column, {"column", "What is counted of a peak; of a crossing it is the time", "",
                     detail::Countable<Element>::columns});
    declare(
        bins,
        {.name = "bins", .help = "How many there are", .min = 1, .max = 1U << 24, .fixed = true});
    declare(min, {"min", "Where the first bin begins", "", "", -largest, largest});
    declare(max, {"max", "Where the last bin ends", "", "", -largest, largest});
    declare(records, {"records", "How many go by for each result", "records", "", 1, 1U << 31});
    declare(reset, {"reset", "Start from zero after each result"});
  }

  HEADRACE_FN const char* check(u32 /*size*/) const {
    if (min >= max) return "needs a `max` above its `min`";
    if (detail::BinEdges(bins, min, max).are_distinct()) return nullptr;
    return "float64 cannot hold the edges of these bins; change `min`, `max` or `bins`";
  }

  HEADRACE_FN u32 output_size(u32 /*size*/) const { return bins + detail::BinEdges::outside; }
  HEADRACE_FN u32 kept_size(u32 size) const { return output_size(size); }
  HEADRACE_FN static u64 shared_bytes(u32 size) { return detail::Tally::shared_bytes(size); }

  template <class Team>
  HEADRACE_FN void run(Team team, In<Element> in, Out<u64> out, Kept<u64> counts, State& state,
                       SharedMemory& shared, StreamEnd end) const {
    u32 waiting = state.waiting + (end ? 0 : 1);
    u32 flags = state.flags | in.flags();
    if (!end && (state.min != min || state.max != max || state.column != column)) {
      waiting = 1;
      flags = in.flags();
      for (const u32 i : team.indices(counts.size())) counts[i] = 0;
      team.sync();
    }
    const detail::BinEdges places(bins, min, max);
    detail::Tally::count(team, in, counts, shared,
                         [places, read = u32(column)](const Element& each) {
                           return places.place_of(detail::Countable<Element>::read(each, read));
                         });
    team.sync();

    // Counts that go on stay as doubtful as they were, but a loss is told once.
    const bool due = waiting >= (end ? 1 : records);
    const u32 kept_flags = !due ? flags : reset ? 0 : flags & ~RecordFlag::after_loss;
    if (team.rank() == 0) state = {min, max, column, due ? 0 : waiting, kept_flags};
    if (!due) return out.skip();
    out.flag(flags);
    for (const u32 i : team.indices(counts.size())) {
      out[i] = counts[i];
      if (reset) counts[i] = 0;
    }
  }
};

}  // namespace headrace
