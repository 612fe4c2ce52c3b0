// How two processes prove to each other that they hold the key, as bytes in and bytes out.
//
//   Each sends   Once it has                Bytes
//   a hello      called, or heard a hello   "headrace", u32 version, a nonce of 32
//   a proof      heard a hello              the proof of its role and both hellos
//   a card       accepted the proof         u32 length, the card, the proof of all those and the
//   card
//
// The nonces keep a proof from being used again, and the role from being sent back. The first 12
// bytes stay in every version.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "transport/ucx/key.hpp"

namespace headrace::detail::net {

class Handshake {
 public:
  enum class Role : char { caller = 'C', listener = 'L' };
  enum class State : u8 {
    // What it waits for.
    version,
    nonce,
    proof,
    card_length,
    card,
    // How it has ended.
    done,
    nonsense,
    other_version,
    other_key,
  };

  // The key and the card must outlast it.
  Handshake(const Key& key, Role role, std::string_view card);

  void hear(std::string_view bytes);
  State state() const { return state_; }
  bool is_over() const { return state_ >= State::done; }
  bool has_proof() const { return state_ >= State::card_length && state_ <= State::done; }
  u32 their_version() const { return their_version_; }
  // Once it is `done`.
  const std::string& their_card() const { return their_card_; }

  // Its owner removes what it has sent.
  std::string unsent;

 private:
  u64 bytes_due() const;
  State after(std::string_view part);
  State after_version(std::string_view part);
  std::string claim(bool is_own) const;

  const Key& key_;
  Role role_;
  std::string_view card_;
  State state_ = State::version;
  std::string heard_;
  std::string hello_;
  std::string their_hello_;
  u32 their_version_ = 0;
  u32 their_card_length_ = 0;
  std::string their_card_;
};

}  // namespace headrace::detail::net
