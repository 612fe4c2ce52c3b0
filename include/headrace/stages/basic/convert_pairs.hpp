// The `convert` stage with `pairs`: makes complex values of interleaved I and Q samples.
#pragma once

#include <headrace/stages/basic/convert.hpp>
#include <headrace/stages/common/signal_rows.hpp>
#include <headrace/stages/frames/rows.hpp>

namespace headrace {

// `To` is complex, and `From` is not. It has no lanes, so that a transform of the whole record can
// fuse with it.
template <class From, class To>
struct ConvertPairs : ConvertSettings {
  HEADRACE_FN const char* check(Axes in) const {
    if (in.shape().columns % 2 == 0) return check_shift<From>();
    return "`pairs` needs an even number of samples along the last axis; set `shape` to whole "
           "pairs";
  }

  // A last axis of one pair is dropped.
  HEADRACE_FN static Axes output_axes(Axes in) {
    const u32 pairs_in_row = in.shape().columns / 2;
    Axes out = detail::with_columns(in, pairs_in_row);
    if (pairs_in_row == 1 && in.count > 1) --out.count;
    return out;
  }

  template <class Team>
  HEADRACE_FN void run(Team team, In<From> in, Out<To> out) const {
    convert(team, in.data(), out);
  }

 protected:
  template <class Team>
  HEADRACE_FN void convert(Team team, const From* samples, Out<To> out) const {
    if constexpr (is_integer<From> && sizeof(From) <= 2 && is_same<To, c64>) {
      if (is_exact_in_float()) return convert_in<float>(team, samples, out);
    }
    convert_in<double>(team, samples, out);
  }

 private:
  // Whether float32 gives the same bits for 16-bit samples, as it does for the usual settings.
  // Every product is then exact, and only the sum is rounded.
  HEADRACE_FN bool is_exact_in_float() const {
    const auto is_moderate = [](double x) { return greater(x, -x) < 0x1p64; };
    return bit_cast<u64>(gain) << 19 == 0 && is_moderate(gain) && is_moderate(offset) &&
           float(gain) == gain && float(offset) == offset;
  }

  template <class Wide, class Team>
  HEADRACE_FN void convert_in(Team team, const From* samples, Out<To> out) const {
    vectorised([team, samples, to = out.data(), size = out.size(), this] {
      detail::update_each<8>(
          team, size,
          [samples, own = *this](auto i) {
            return To(RealOf<To>(own.template scaled<Wide>(samples[2 * i])),
                      RealOf<To>(own.template scaled<Wide>(samples[2 * i + 1])));
          },
          [to](auto i, To value) { to[i] = value; });
    });
  }
};

// The same for several rows, which lanes can share.
template <class From, class To>
struct ConvertRowsOfPairs : ConvertPairs<From, To> {
  HEADRACE_FN static u32 items(Shape in) { return in.rows; }
  HEADRACE_FN static Range reads(Part part) { return detail::rows_around(part, 0); }

  template <class Team>
  HEADRACE_FN void run(Team team, In<From> in, Out<To> out, Part part) const {
    this->convert(team, in.data() + (reads(part).first - in.offset()), out);
  }
};

}  // namespace headrace
