// Atomic updates for a stage, in any memory that its team shares. Each returns the old value. They
// order nothing else, so read the result after a barrier.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace {
namespace detail {

// The integer of the same size and sign, as CUDA's atomic functions spell it.
template <class T>
using AtomicWord =
    typename Choose<sizeof(T) == 4, typename Choose<(T(-1) < T(0)), int, unsigned>::Type,
                    typename Choose<(T(-1) < T(0)), long long, unsigned long long>::Type>::Type;
template <class T>
using AtomicBits = typename Choose<sizeof(T) == 4, unsigned, unsigned long long>::Type;

// Keeps an argument out of template deduction, so that `atomic_add(count, 1)` works for any count.
template <class T>
using Operand = typename Choose<true, T, T>::Type;

}  // namespace detail

template <class T>
concept AtomicNumber = Number<T> && (sizeof(T) == 4 || sizeof(T) == 8);

// Stores `desired` if `target` has the bits of `expected`.
template <AtomicNumber T>
HEADRACE_FN T atomic_compare_and_swap(T& target, detail::Operand<T> expected,
                                      detail::Operand<T> desired) {
#ifdef __CUDA_ARCH__
  using Bits = detail::AtomicBits<T>;
  return bit_cast<T>(atomicCAS(reinterpret_cast<Bits*>(&target), bit_cast<Bits>(expected),
                               bit_cast<Bits>(desired)));
#else
  __atomic_compare_exchange(&target, &expected, &desired, false, __ATOMIC_RELAXED,
                            __ATOMIC_RELAXED);
  return expected;
#endif
}

namespace detail {

// For what has no instruction of its own. The first guess is wrong unless the target is 0, and
// then brings its value.
template <class T, class Update>
HEADRACE_FN T atomic_update(T& target, Update update) {
  for (T guess{};;) {
    const T seen = atomic_compare_and_swap(target, guess, update(guess));
    if (bit_cast<AtomicBits<T>>(seen) == bit_cast<AtomicBits<T>>(guess)) return seen;
    guess = seen;
  }
}

}  // namespace detail

template <AtomicNumber T>
HEADRACE_FN T atomic_add(T& target, detail::Operand<T> amount) {
#ifdef __CUDA_ARCH__
  using Word = typename detail::Choose<is_float<T>, T, detail::AtomicBits<T>>::Type;
  return T(atomicAdd(reinterpret_cast<Word*>(&target), Word(amount)));
#else
  if constexpr (is_float<T>) {
    return detail::atomic_update(target, [amount](T old) { return old + amount; });
  } else {
    return __atomic_fetch_add(&target, amount, __ATOMIC_RELAXED);
  }
#endif
}

template <AtomicNumber T>
HEADRACE_FN T atomic_min(T& target, detail::Operand<T> value) {
#ifdef __CUDA_ARCH__
  using Word = detail::AtomicWord<T>;
  if constexpr (!is_float<T>) return T(atomicMin(reinterpret_cast<Word*>(&target), Word(value)));
#endif
  return detail::atomic_update(target, [value](T old) { return lesser(old, value); });
}

template <AtomicNumber T>
HEADRACE_FN T atomic_max(T& target, detail::Operand<T> value) {
#ifdef __CUDA_ARCH__
  using Word = detail::AtomicWord<T>;
  if constexpr (!is_float<T>) return T(atomicMax(reinterpret_cast<Word*>(&target), Word(value)));
#endif
  return detail::atomic_update(target, [value](T old) { return greater(old, value); });
}

template <AtomicNumber T>
HEADRACE_FN T atomic_or(T& target, detail::Operand<T> bits) {
  static_assert(!is_float<T>, "atomic_or takes an integer");
#ifdef __CUDA_ARCH__
  using Bits = detail::AtomicBits<T>;
  return T(atomicOr(reinterpret_cast<Bits*>(&target), Bits(bits)));
#else
  return __atomic_fetch_or(&target, bits, __ATOMIC_RELAXED);
#endif
}

}  // namespace headrace
