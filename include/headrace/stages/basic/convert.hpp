// The `convert` stage: scales samples and changes their type.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/computed.hpp>

namespace headrace {

struct ConvertSettings {
  static constexpr const char* help =
      "Gives (sample >> shift) * gain + offset as another type; integers round and saturate";

  enum class Type : u8 {
    int8,
    uint8,
    int16,
    uint16,
    int32,
    uint32,
    float32,
    float64,
    float16,
    complex64,
    complex128
  };

  Type to = Type::float32;
  u32 shift = 0;
  double gain = 1;
  double offset = 0;
  bool pairs = false;

  template <class Declare>
  void parameters(Declare& declare) {
    using detail::largest;
    declare(to, {.name = "to",
                 .help = "The output's type",
                 .choices = "int8|uint8|int16|uint16|int32|uint32|float32|float64|float16|"
                            "complex64|complex128",
                 .fixed = true});
    declare(shift, {"shift", "Low bits to drop from an integer sample", "bits", "", 0, 63});
    declare(gain, {"gain", "What the sample is then multiplied by", "", "", -largest, largest});
    declare(offset, {"offset", "What is added last", "", "", -largest, largest});
    declare(pairs, {.name = "pairs",
                    .help = "Make a complex value of each two samples, I and then Q",
                    .fixed = true});
  }

 protected:
  template <class From>
  HEADRACE_FN const char* check_shift() const {
    if (!is_integer<From>) return shift == 0 ? nullptr : "`shift` is for integers; use `gain`";
    return shift < 8 * sizeof(From) ? nullptr : "`shift` leaves no bit of a sample; lower it";
  }

  // The formula, in the arithmetic of `Wide`.
  template <class Wide, class From>
  HEADRACE_FN Wide scaled(From sample) const {
    if constexpr (is_integer<From>) sample = From(sample >> shift);
    if constexpr (detail::gpu_code && is_same<Wide, float> && is_integer<From> &&
                  sizeof(From) <= 2) {
      // A GPU adds four times as fast as it converts.
      return (bit_cast<float>(0x4b400000 + sample) - 0x1.8p23F) * float(gain) + float(offset);
    }
    return Wide(sample) * RealOf<Wide>(gain) + RealOf<Wide>(offset);
  }
};

// `To` is the type that `to` names. It is complex if `From` is.
template <class From, class To>
struct Convert : ConvertSettings {
  HEADRACE_FN const char* check(u32 /*size*/) const { return check_shift<From>(); }

  HEADRACE_FN To map(From sample) const {
    const auto value = scaled<detail::Widened<From>>(sample);
    if constexpr (is_integer<To>) {
      return nearest(value);
    } else {
      return To(value);
    }
  }

 private:
  // Around `pivot` float64 has only whole numbers, so adding it rounds, with ties to even, and
  // leaves the integer in the low bits. Unlike a cast, that is defined for every value.
  HEADRACE_FN static To nearest(double value) {
    constexpr double pivot = 0x1.8p52;
    const i64 zero = bit_cast<i64>(pivot);
    const i64 bits = is_nan(value + pivot) ? zero : bit_cast<i64>(value + pivot);
    return To(lesser(greater(bits, zero + detail::bottom_of<To>()), zero + detail::top_of<To>()));
  }
};

}  // namespace headrace
