// What the generated code of a `formula` or a `select` is written with. The CPU shares its rules
// for results.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/strides.hpp>
#include <headrace/stages/model/operations.hpp>

namespace headrace::elementwise {

// Stands in for any struct of its size, which a fused map may hand it.
template <class Word, u32 Count>
struct Row {
  Row() = default;
  template <class Struct>
  // NOLINTNEXTLINE(google-explicit-constructor)
  HEADRACE_FN Row(const Struct& other) {
    static_assert(sizeof other == sizeof words);
    detail::copy_memory(words, &other, sizeof words);
  }

  Word words[Count];
};

// The `T` at an offset within an element.
template <class T, u32 Offset, class Whole>
HEADRACE_FN T field(Whole element) {
  T value;
  detail::copy_memory(&value, reinterpret_cast<const u8*>(&element) + Offset, sizeof value);
  return value;
}

// Of an input or an array that starts over at its end. With no branch, neighbouring calls overlap.
template <class Values>
HEADRACE_FN auto repeated(const Values& values, u32 index) {
  return values[index % values.size()];
}

// Inputs whose counts differ are cut to the shortest. Returns the flags for that.
HEADRACE_FN u32 cut_to(u32& count, u32 other) {
  const bool differs = count != other;
  count = lesser(count, other);
  return differs ? RecordFlag::truncated : 0;
}

// Past this, a float64 skips whole numbers.
inline constexpr u64 most_exact = u64{1} << 53;

// `value + rest`, or the nearest that `T` has.
template <class T>
HEADRACE_FN T long_integer(double value, double rest, u32& doubts) {
  constexpr bool is_signed = T(-1) < T(0);
  constexpr u64 most = ~u64{0} >> u32{is_signed};
  constexpr double limit = is_signed ? 0x1p63 : 0x1p64;
  constexpr double least = is_signed ? -limit : 0;
  const bool is_above = value > limit || (value == limit && rest >= 0);
  if (is_above || value < least || (value == least && rest < 0)) {
    doubts |= RecordFlag::saturated;
    return T(is_above ? most : ~most);
  }
  return T((value == limit ? most + 1 : u64(T(value))) + u64(i64(rest)));
}

// A formula's value in its output's type. `second` is the imaginary part, or else what `value`
// lacks of the exact number. What `T` cannot hold adds flags to `doubts`.
template <class T, class Real>
HEADRACE_FN T result(Real value, [[maybe_unused]] Real second, [[maybe_unused]] u32& doubts) {
  if constexpr (is_complex<T>) {
    return T(RealOf<T>(value), RealOf<T>(second));
  } else if constexpr (is_integer<T>) {
    const bool is_number = value == value;  // NOLINT(misc-redundant-expression)
    doubts |= is_number ? 0 : RecordFlag::has_nan;
    if constexpr (sizeof(T) == 8) return is_number ? long_integer<T>(value, second, doubts) : 0;
    return T(is_number ? value : 0);
  } else {
    if constexpr (is_same<T, double>)
      doubts |= all_of(second != 0, std::fabs(value) >= most_exact) ? RecordFlag::saturated : 0;
    return T(value);
  }
}

// A selected column in the type that all share.
template <class To, class From>
HEADRACE_FN To column_as(From value, [[maybe_unused]] u32& doubts) {
  if constexpr (is_integer<From> && sizeof(From) == 8 && is_float<To>)
    doubts |= (value > 0 ? u64(value) : 0 - u64(value)) > most_exact ? RecordFlag::saturated : 0;
  return To(value);
}

// `out` starts at the record's element `first`.
template <bool MayFlag, class Team, class T, class ValueAt>
HEADRACE_FN void fill(Team team, u32 first, Out<T> out, ValueAt value_at) {
  u32 doubts = 0;
  for (const u32 i : team.indices(out.size())) out[i] = value_at(first + i, doubts);
  if constexpr (MayFlag) out.flag(team.reduce(doubts, BitOr{}));
}

// Calls `visit(own, batch)` as a warp goes through its stretch of `count` elements. The member then
// has `batch` of them, from `own` on and a warp's width apart, so each load of the warp is of
// neighbours. Only a batch of one may lie past the end.
template <u32 Batch, class Team, class Visit>
HEADRACE_FN void each_batch(Team team, u32 count, Visit visit) {
  const auto warp = team.warp();
  const u32 each = round_up(divide_up(count, team.warps()), warp.size());
  u32 first = team.warp_indices(team.warps()).first * each;
  const u32 limit = lesser(first + each, count);
  if constexpr (Batch > 1) {
    HEADRACE_ROLLED
    for (; first + Batch * warp.size() <= limit; first += Batch * warp.size())
      visit(first + warp.rank(), detail::Constant<Batch>{});
  }
  HEADRACE_ROLLED
  for (; first < limit; first += warp.size()) visit(first + warp.rank(), detail::Constant<1>{});
}

// Calls `write(row, at, doubts)` for each of the first `count` rows whose index `passes`, where
// `at` counts those before it. Each makes `width` values.
template <class Team, class Element, class T, class Passes, class Write>
HEADRACE_FN void select(Team team, In<Element> rows, u32 count, u32 width, Out<T> out,
                        Scratch& scratch, Passes passes, Write write) {
  // One load at a time would leave the memory nearly idle.
  constexpr u32 longest_batch = lesser<u32>(greater<u32>(32 / sizeof(Element), 1), 8);
  const auto warp = team.warp();
  // At each batch's first element: a bit for each that passes. Only its own member uses it.
  u8* passed = scratch.take<u8>(count);
  u32 doubts = 0;
  u32 found = 0;
  each_batch<longest_batch>(team, count, [&](u32 own, auto batch) {
    if (own >= count) return;
    u32 bits = 0;
    HEADRACE_UNROLL
    for (u32 k = 0; k < batch; ++k) bits |= u32{passes(own + k * warp.size(), doubts) != 0} << k;
    passed[own] = u8(bits);
    found += count_bits(bits);
  });

  const Scanned<u32> all = team.scan(found);
  out.resize(all.total * width);
  u32 at = warp.shuffle(all.before, 0);
  const u32 lower_ranks = (1U << warp.rank()) - 1;
  each_batch<longest_batch>(team, count, [&](u32 own, auto batch) {
    const u32 bits = own < count ? passed[own] : 0;
    Element held[longest_batch]{};
    HEADRACE_UNROLL
    for (u32 k = 0; k < batch; ++k) {
      if ((bits >> k & 1) != 0) held[k] = rows[own + k * warp.size()];
    }
    HEADRACE_UNROLL
    for (u32 k = 0; k < batch; ++k) {
      const bool is_kept = (bits >> k & 1) != 0;
      const u32 kept = warp.ballot(is_kept);
      if (is_kept) write(held[k], at + count_bits(kept & lower_ranks), doubts);
      at += count_bits(kept);
    }
  });
  out.flag(team.reduce(doubts, BitOr{}));
}

}  // namespace headrace::elementwise
