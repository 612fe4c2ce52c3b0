// Works through an array in blocks that stay in the nearest cache, so that memory is crossed once.
// A block that changes type passes through doubles, so each type needs two loops, not one for each
// other type.
#include "base/array_conversion.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <headrace/detail/platform/vectorised.hpp>
#include <headrace/detail/stage/half_limits.hpp>
#include <limits>
#include <vector>

#include "base/copy_pool.hpp"
#include "base/typed_array.hpp"

namespace headrace::detail {
namespace {

constexpr u64 block_numbers = 2048;

// Numbers from `least` to `most` are sure to be valid.
template <class T>
struct Bounds {
  T least;
  T most;
  bool takes_non_finite = false;
};

template <class T, class Compared>
bool are_within(const T* numbers, u64 count, Bounds<Compared> bounds) {
  u32 any_outside = 0;
  vectorised([=, &any_outside] {
    u32 outside = 0;
    for (u64 i = 0; i < count; ++i) {
      const auto number = Compared(numbers[i]);
      u32 inside = u32{bounds.least <= number} & u32{number <= bounds.most};
      if constexpr (is_float<Compared>) {
        inside |= u32{bounds.takes_non_finite} & u32{is_nan(number * 0)};
      }
      outside |= inside ^ 1U;
    }
    any_outside = outside;
  });
  return any_outside == 0;
}

// The numbers lie within the range of `T`. False if an integer loses a fraction.
template <class T>
bool narrow(const double* from, u64 count, T* to) {
  u32 any_changed = 0;
  vectorised([=, &any_changed] {
    u32 changed = 0;
    for (u64 i = 0; i < count; ++i) {
      const T number(from[i]);
      to[i] = number;
      if constexpr (is_integer<T>) changed |= u32{double(number) != from[i]};
    }
    any_changed = changed;
  });
  return any_changed == 0;
}

// The doubles that are within the parameter's bounds, and that a `T` can hold.
template <class T>
Bounds<double> bounds_of(const Parameter& parameter) {
  auto most = double(std::numeric_limits<T>::max());
  // The greatest integer of 64 bits rounds up.
  if (is_integer<T> && sizeof(T) == 8) most = std::nextafter(most, 0.0);
  return {std::max(parameter.min, double(std::numeric_limits<T>::lowest())),
          std::min(parameter.max, most), !is_integer<T> && is_unbounded(parameter)};
}

// The same bounds, rounded inward.
template <class T>
Bounds<T> rounded(Bounds<double> bounds) {
  if (!(bounds.least <= bounds.most)) return {1, 0};
  if constexpr (is_integer<T>) {
    return {T(std::ceil(bounds.least)), T(std::floor(bounds.most))};
  } else {
    const T least(bounds.least);
    const T most(bounds.most);
    return {least < bounds.least ? std::nextafter(least, T(infinity)) : least,
            most > bounds.most ? std::nextafter(most, T(-infinity)) : most};
  }
}

// Converts up to a block of numbers. False if one of them is in doubt.
using BlockConverter = std::function<bool(u64 first, u64 count)>;

// It checks the copy, which is aligned, and which the caller's other threads cannot change.
template <class T>
BlockConverter copier(const TypedArray& from, T* to, const Parameter& parameter) {
  using Compared = std::conditional_t<is_same<T, f16>, float, T>;
  const Bounds<Compared> bounds = rounded<Compared>(bounds_of<T>(parameter));
  const T* checked = to != nullptr ? to : static_cast<const T*>(from.data);
  return [=, &from, takes_all = is_unbounded(parameter)](u64 first, u64 count) {
    if (to != nullptr) std::memcpy(to + first, address_of(from, first), count * sizeof(T));
    return takes_all || are_within(checked + first, count, bounds);
  };
}

template <class T>
BlockConverter converter(const TypedArray& from, T* to, const Parameter& parameter) {
  Bounds<double> bounds = bounds_of<T>(parameter);
  if (is_integer<T> && (from.dtype == Dtype::int64 || from.dtype == Dtype::uint64)) {
    constexpr double exact = 0x1p53 - 1;  // a double may have rounded any larger integer
    bounds = {std::max(bounds.least, -exact), std::min(bounds.most, exact)};
  }
  return [=, &from](u64 first, u64 count) {
    std::array<double, block_numbers> wide;  // NOLINT(*-member-init): `widen` fills what is read.
    widen(from.dtype, address_of(from, first), count, wide.data());
    return are_within(wide.data(), count, bounds) && narrow(wide.data(), count, to + first);
  };
}

}  // namespace

void convert_array(const TypedArray& from, Dtype dtype, u8* to, const Parameter& parameter,
                   const std::function<void(u64)>& settle) {
  const BlockConverter convert = with_real_type(dtype, [&]<class T>(T /*number*/) {
    T* numbers = reinterpret_cast<T*>(to);
    return from.dtype == dtype ? copier(from, numbers, parameter)
                               : converter(from, numbers, parameter);
  });
  const u64 blocks = divide_up<u64>(from.count, block_numbers);
  const auto end_of = [&](u64 block) { return std::min((block + 1) * block_numbers, from.count); };
  std::vector<u8> is_sure(blocks);
  const u64 block_bytes = block_numbers * size_of(from.dtype);

  // A piece has the blocks that start in it.
  in_pieces(bytes_of(from), [&](u64 start, u64 bytes) {
    for (u64 block = divide_up(start, block_bytes); block * block_bytes < start + bytes; ++block) {
      const u64 first = block * block_numbers;
      is_sure[block] = u8{convert(first, end_of(block) - first)};
    }
  });

  for (u64 block = 0; block < blocks; ++block) {
    if (is_sure[block] != 0) continue;
    for (u64 index = block * block_numbers; index < end_of(block); ++index) {
      if (!convert(index, 1)) settle(index);
    }
  }
}

}  // namespace headrace::detail
