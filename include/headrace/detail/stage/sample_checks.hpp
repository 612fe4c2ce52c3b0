// Finds the samples that make a record doubtful: saturated ones, and NaN. The engine looks once, at
// the first stage that computes with them, and the flags then travel with the record.
#pragma once

#include <headrace/detail/platform/vectorised.hpp>
#include <headrace/detail/stage/any_number.hpp>
#include <headrace/detail/stage/record.hpp>
#include <headrace/detail/team/copy.hpp>

namespace headrace::detail {

// As a full scale: the samples are as they were measured, and only their type limits them. A full
// scale of 0 says that there is nothing left to look for.
inline constexpr u32 whole_scale = ~0U;

// The bits of `RecordFlag` that a sample earns. An unsigned 0 is darkness, and not saturated.
template <class T>
HEADRACE_FN u32 doubts_about([[maybe_unused]] T sample, [[maybe_unused]] u32 full_scale) {
  if constexpr (is_float<T>) {
    // With no branch, a loop of these vectorises.
    // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself
    return u32{sample != sample} * RecordFlag::has_nan |
           u32{greater(sample, -sample) == T(infinity)} * RecordFlag::saturated;
  } else if constexpr (is_same<T, f16>) {
    return doubts_about(float(sample), full_scale);
  } else if constexpr (is_complex<T>) {
    return doubts_about(sample.real(), full_scale) | doubts_about(sample.imag(), full_scale);
  } else if constexpr (Number<T> && !is_same<T, bool> && sizeof(T) <= sizeof(u32)) {
    constexpr bool is_signed = T(-1) < T(0);
    constexpr u32 top = ~0U >> (32 - 8 * sizeof(T) + u32{is_signed});
    const bool is_at_top = sample >= T(lesser(full_scale, top));
    const bool is_at_bottom = is_signed && sample == T(~top);
    return (u32{is_at_top} | u32{is_at_bottom}) * RecordFlag::saturated;
  } else {
    return 0;
  }
}

// The top bit is set if the sample is infinite or NaN: only an exponent of all ones carries into
// it.
template <class T>
HEADRACE_FN auto exponent_carry(T sample) {
  if constexpr (is_complex<T>) {
    return exponent_carry(sample.real()) | exponent_carry(sample.imag());
  } else if constexpr (is_same<T, f16>) {
    return u16((sample.bits & 0x7c00) + 0x400);
  } else {
    using Bits = typename Choose<sizeof(T) == sizeof(u32), u32, u64>::Type;
    const auto exponent = bit_cast<Bits>(T(infinity));
    return (bit_cast<Bits>(sample) & exponent) + (exponent & -exponent);
  }
}

// For the CPU: whether this member's share of some samples earns any doubt. It works in the
// samples' own width, so it keeps up with the memory.
template <class T, class Team>
HEADRACE_FN bool has_doubts(Team team, const T* samples, u32 count, u32 full_scale) {
  bool found = false;
  vectorised([=, &found] {
    if constexpr (is_integer<T>) {
      T least{};
      T most{};
      for (const u32 i : team.indices(count)) {
        least = lesser(least, samples[i]);
        most = greater(most, samples[i]);
      }
      found = (doubts_about(least, full_scale) | doubts_about(most, full_scale)) != 0;
    } else if constexpr (AnyNumber<T>) {
      decltype(exponent_carry(T{})) carries = 0;
      for (const u32 i : team.indices(count)) carries |= exponent_carry(samples[i]);
      found = carries >> (8 * sizeof carries - 1) != 0;
    } else {
      found = false;
    }
  });
  return found;
}

// Of integers, only the extremes can earn any.
template <class T, u32 Count>
HEADRACE_FN u32 doubts_about_all(const T (&values)[Count], u32 full_scale) {
  if constexpr (is_integer<T>) {
    auto least = +values[0];
    auto most = least;
    HEADRACE_UNROLL
    for (const T value : values) least = lesser(least, +value), most = greater(most, +value);
    return doubts_about(T(least), full_scale) | doubts_about(T(most), full_scale);
  } else {
    u32 found = 0;
    HEADRACE_UNROLL
    for (const T value : values) found |= doubts_about(value, full_scale);
    return found;
  }
}

// The doubts about this member's share of some samples.
template <class T, class Team>
HEADRACE_FN u32 doubts_among(Team team, const u8* samples, u32 count, u32 full_scale) {
  if constexpr (!gpu_code) {
    if (!has_doubts(team, reinterpret_cast<const T*>(samples), count, full_scale)) return 0;
  }
  if (gpu_code && count <= team.size()) {
    if (team.rank() >= count) return 0;
    return doubts_about(reinterpret_cast<const T*>(samples)[team.rank()], full_scale);
  }
  u32 found = 0;
  if constexpr (gpu_code && vector_bytes % sizeof(T) == 0) {
    constexpr u32 each = vector_bytes / sizeof(T);
    const u32 vectors = reinterpret_cast<u64>(samples) % vector_bytes == 0 ? count / each : 0;
    each_loaded<4>(
        team, vectors, [=](u32 i) { return reinterpret_cast<const gpu::Vector4*>(samples)[i]; },
        [&](u32 /*i*/, gpu::Vector4 vector) {
          T values[each];
          copy_memory(values, &vector, vector_bytes);
          found |= doubts_about_all(values, full_scale);
        });
    samples += u64{vectors} * vector_bytes;
    count -= vectors * each;
  }
  vectorised([=, &found] {
    u32 doubts = 0;
    HEADRACE_ROLLED
    for (const u32 i : team.indices(count)) {
      doubts |= doubts_about(reinterpret_cast<const T*>(samples)[i], full_scale);
    }
    found |= doubts;
  });
  return found;
}

}  // namespace headrace::detail
