// The `full_scale` setting, which the sources of samples share.
#pragma once

#include <headrace/detail/stage/parameter.hpp>
#include <headrace/stages/common/numbers.hpp>
#include <string>

#include "base/record_type.hpp"
#include "base/settings.hpp"

namespace headrace::detail {

struct FullScale {
  u32 value = 0;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(value,
            {"full_scale", "The value from which a sample is saturated, such as 4095", "", "", 1});
  }

  // The format with this scale, if one is set. Throws `InputError` if no sample could reach it.
  Format applied_to(Format format, const std::string& node) const {
    if (value == 0) return format;
    const std::optional<Dtype> dtype = dtype_of(format.element);
    const auto top_for = []<class T>(T /*sample*/) -> u64 {
      if constexpr (is_integer<T> && sizeof(T) <= sizeof(u32)) {
        return top_of<T>();
      } else {
        return 0;
      }
    };
    const u64 top = dtype ? with_any_type(*dtype, top_for) : 0;
    if (top == 0) {
      refuse(node, "`full_scale` is for integers of up to 32 bits, not " + text_of(format.element) +
                       "; leave it out, and give the stage its `saturation`");
    }
    if (value > top) {
      refuse(node, "no " + text_of(format.element) + " reaches a `full_scale` of " +
                       number_text(value) + "; give at most " + number_text(top));
    }
    format.full_scale = value;
    return format;
  }
};

}  // namespace headrace::detail
