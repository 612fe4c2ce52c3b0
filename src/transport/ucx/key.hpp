// The secret key that the processes of a run share. libsodium is loaded on first use.
#pragma once

#include <array>
#include <headrace/detail/platform/arithmetic.hpp>
#include <string>
#include <string_view>

namespace headrace::detail::net {

// Its methods throw `Error` if libsodium is not installed.
class Key {
 public:
  static constexpr u64 size = 32;
  static constexpr u64 proof_size = 32;

  explicit Key(const std::array<u8, size>& bytes) : bytes_(bytes) {}

  // The HMAC-SHA-512-256 of `text`, which only a holder of the key can compute.
  std::string prove(std::string_view text) const;
  bool accepts(std::string_view proof, std::string_view text) const;

 private:
  std::array<u8, size> bytes_;
};

std::string random_bytes(u64 count);

// Both throw `InputError`. `key_at` creates the file if there is none.
std::string key_path();
Key key_at(const std::string& path);

}  // namespace headrace::detail::net
