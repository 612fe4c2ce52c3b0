// Shortens a message without changing its 32-bit CRC, by the CPU's carry-less multiplication.
#pragma once

#include <array>
#include <cstring>
#include <headrace/detail/platform/arithmetic.hpp>
#include <span>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace headrace::detail {

using CrcBlock = std::array<std::byte, 256>;

// What moves the two halves of 16 bytes on by a block: the remainders of x to the power of a
// block's bits plus 32 and minus 32, reflected and doubled.
struct CrcFactors {
  u64 first;
  u64 second;
};

#ifdef __x86_64__

// A vector is wrapped in a struct and never passed by value, as in `Simd`.
struct CrcLanes128 {
  [[gnu::target("pclmul")]] void fold(const CrcFactors& factors, const std::byte* next) {
    const __m128i by = _mm_set_epi64x(factors.second, factors.first);
    sum = _mm_clmulepi64_si128(sum, by, 0x00) ^ _mm_clmulepi64_si128(sum, by, 0x11) ^
          _mm_loadu_si128(reinterpret_cast<const __m128i*>(next));
  }
  __m128i sum;
};

struct CrcLanes256 {
  [[gnu::target("avx2,vpclmulqdq")]] void fold(const CrcFactors& factors, const std::byte* next) {
    const __m256i by =
        _mm256_set_epi64x(factors.second, factors.first, factors.second, factors.first);
    sum = _mm256_clmulepi64_epi128(sum, by, 0x00) ^ _mm256_clmulepi64_epi128(sum, by, 0x11) ^
          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(next));
  }
  __m256i sum;
};

struct CrcLanes512 {
  [[gnu::target("avx512f,vpclmulqdq")]] void fold(const CrcFactors& factors,
                                                  const std::byte* next) {
    const __m512i by =
        _mm512_set4_epi64(factors.second, factors.first, factors.second, factors.first);
    sum = _mm512_clmulepi64_epi128(sum, by, 0x00) ^ _mm512_clmulepi64_epi128(sum, by, 0x11) ^
          _mm512_loadu_si512(next);
  }
  __m512i sum;
};

template <class Lanes>
void fold_into(CrcBlock& block, CrcFactors factors, std::span<const std::byte> blocks) {
  constexpr u64 count = sizeof block / sizeof(Lanes);
  Lanes lanes[count];
  std::memcpy(lanes, block.data(), sizeof block);
  for (u64 at = 0; at < blocks.size(); at += sizeof block) {
#pragma GCC unroll 16
    for (u64 i = 0; i < count; ++i) lanes[i].fold(factors, &blocks[at + i * sizeof(Lanes)]);
  }
  std::memcpy(block.data(), lanes, sizeof block);
}

[[gnu::target("pclmul"), gnu::flatten]] inline void fold_by_128(CrcBlock& block, CrcFactors factors,
                                                                std::span<const std::byte> blocks) {
  fold_into<CrcLanes128>(block, factors, blocks);
}

[[gnu::target("avx512f,vpclmulqdq"), gnu::flatten]] inline void fold_by_512(
    CrcBlock& block, CrcFactors factors, std::span<const std::byte> blocks) {
  fold_into<CrcLanes512>(block, factors, blocks);
}

[[gnu::target("avx2,vpclmulqdq"), gnu::flatten]] inline void fold_by_256(
    CrcBlock& block, CrcFactors factors, std::span<const std::byte> blocks) {
  fold_into<CrcLanes256>(block, factors, blocks);
}

// Folds the state `crc` and the whole blocks of `bytes` into one, whose CRC from a state of 0 is
// the same, and leaves the rest in `bytes`. False if that would gain nothing.
inline bool fold_crc_blocks(u32 crc, CrcFactors factors, std::span<const std::byte>& bytes,
                            CrcBlock& block) {
  if (bytes.size() < 2 * sizeof block || !__builtin_cpu_supports("pclmul")) return false;
  std::memcpy(block.data(), bytes.data(), sizeof block);
  for (u32 i = 0; i < sizeof crc; ++i) block[i] ^= std::byte(crc >> 8 * i);
  const u64 whole = bytes.size() / sizeof block * sizeof block;
  const auto fold = !__builtin_cpu_supports("vpclmulqdq") || !__builtin_cpu_supports("avx2")
                        ? fold_by_128
                    : __builtin_cpu_supports("avx512f") ? fold_by_512
                                                        : fold_by_256;
  fold(block, factors, bytes.first(whole).subspan(sizeof block));
  bytes = bytes.subspan(whole);
  return true;
}

#else

inline bool fold_crc_blocks(u32 /*crc*/, CrcFactors /*factors*/,
                            std::span<const std::byte>& /*bytes*/, CrcBlock& /*block*/) {
  return false;
}

#endif

}  // namespace headrace::detail
