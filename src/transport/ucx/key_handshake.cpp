// The handshake's state machine.
#include "transport/ucx/key_handshake.hpp"

#include "formats/serialized_type.hpp"
#include "transport/ucx/wire.hpp"

namespace headrace::detail::net {
namespace {

constexpr std::string_view hello_magic = "headrace";
constexpr u64 nonce_bytes = 32;
constexpr u32 max_card_bytes = 16 << 20;

template <class T>
T number_at(std::string_view bytes) {
  T number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

}  // namespace

Handshake::Handshake(const Key& key, Role role, std::string_view card)
    : key_(key),
      role_(role),
      card_(card),
      hello_(std::string(hello_magic) + serialized(wire_version) + random_bytes(nonce_bytes)) {
  if (role == Role::caller) unsent = hello_;
}

void Handshake::receive(std::string_view bytes) {
  if (!is_over()) received_ += bytes;
  while (!is_over() && received_.size() >= bytes_due()) {
    const u64 count = bytes_due();
    state_ = consume(std::string_view(received_).substr(0, count));
    received_.erase(0, count);
  }
}

u64 Handshake::bytes_due() const {
  switch (state_) {
    case State::version: return hello_magic.size() + sizeof(u32);
    case State::nonce: return nonce_bytes;
    case State::proof: return Key::proof_size;
    case State::card_length: return sizeof(u32);
    default: return their_card_length_ + Key::proof_size;
  }
}

// The text that this end's proofs, or the other end's, cover: the sender's role and both hellos.
std::string Handshake::transcript(bool is_own) const {
  const bool is_caller = role_ == Role::caller;
  return char(is_own == is_caller ? Role::caller : Role::listener) +
         (is_caller ? hello_ + their_hello_ : their_hello_ + hello_);
}

// A hello of any version is answered, so that both ends can name the other's.
Handshake::State Handshake::consume_version(std::string_view part) {
  if (!part.starts_with(hello_magic)) {
    // Wire version 1 connects through UCX, whose first bytes are the length of a short message.
    const auto length = number_at<u64>(part);
    if (role_ == Role::caller || length == 0 || length > 2048) return State::malformed;
    their_version_ = 1;
    return State::other_version;
  }
  if (role_ == Role::listener) unsent += hello_;
  their_hello_ = part;
  their_version_ = number_at<u32>(part.substr(hello_magic.size()));
  return their_version_ == wire_version ? State::nonce : State::other_version;
}

Handshake::State Handshake::consume(std::string_view part) {
  switch (state_) {
    case State::version: return consume_version(part);
    case State::nonce:
      their_hello_ += part;
      // TCP can connect a socket to itself, when it calls a free port on its own machine.
      if (their_hello_ == hello_) return State::malformed;
      unsent += key_.prove(transcript(true));
      return State::proof;
    case State::proof: {
      if (!key_.accepts(part, transcript(false))) return State::other_key;
      const std::string card = serialized(u32(card_.size())) + std::string(card_);
      unsent += card + key_.prove(transcript(true) + card);
      return State::card_length;
    }
    case State::card_length:
      their_card_length_ = number_at<u32>(part);
      return their_card_length_ <= max_card_bytes ? State::card : State::malformed;
    default: {
      const std::string card(part.substr(0, their_card_length_));
      const std::string text = transcript(false) + serialized(their_card_length_) + card;
      if (!key_.accepts(part.substr(card.size()), text)) return State::malformed;
      their_card_ = card;
      return State::done;
    }
  }
}

}  // namespace headrace::detail::net
