// The handshake in which two processes prove to each other that they hold the key. It does no I/O:
// its owner passes bytes in and out. The caller is the end that has opened the connection, and a
// card is a process's description of itself (an encoded `PeerCard`).
//
//   Each sends   Once it has              Bytes
//   a hello      called, or got a hello   "headrace", u32 version, a nonce of 32 bytes
//   a proof      got a hello              the HMAC of its role and both hellos
//   its card     accepted the proof       u32 length, the card, and the HMAC of its role, both
//                                         hellos, that length and the card
//
// The nonces keep a proof from being replayed, and the role keeps it from being reflected to its
// sender. The first 12 bytes are the same format in every wire version.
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
    // The part that the handshake waits for next.
    version,
    nonce,
    proof,
    card_length,
    card,
    // How it has ended.
    done,
    malformed,
    other_version,
    other_key,
  };

  // `key` and `card` must outlive the handshake.
  Handshake(const Key& key, Role role, std::string_view card);

  void receive(std::string_view bytes);
  State state() const { return state_; }
  bool is_over() const { return state_ >= State::done; }
  bool has_proof() const { return state_ >= State::card_length && state_ <= State::done; }
  u32 their_version() const { return their_version_; }
  // Valid once the state is `done`.
  const std::string& their_card() const { return their_card_; }

  // The bytes to send. The owner erases those that it has sent.
  std::string unsent;

 private:
  u64 bytes_due() const;
  State consume(std::string_view part);
  State consume_version(std::string_view part);
  std::string transcript(bool is_own) const;

  const Key& key_;
  Role role_;
  std::string_view card_;
  State state_ = State::version;
  std::string received_;
  std::string hello_;
  std::string their_hello_;
  u32 their_version_ = 0;
  u32 their_card_length_ = 0;
  std::string their_card_;
};

}  // namespace headrace::detail::net
