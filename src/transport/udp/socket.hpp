// UDP's addresses, and the sockets that receive batches of packets and send records.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <string>

#include "base/descriptor.hpp"
#include "base/memory.hpp"
#include "transport/udp/reassembler.hpp"

namespace headrace::detail::udp {

// One IPv4 or IPv6 address of one machine, with a port or with 0 for none.
struct Address {
  union {
    sockaddr_in6 v6 = {};
    sockaddr_in v4;
    sockaddr any;
  };

  bool is_set() const { return any.sa_family != AF_UNSPEC; }
  u16 port() const { return ntohs(any.sa_family == AF_INET ? v4.sin_port : v6.sin6_port); }
  // With no port, any of that host's will do.
  bool matches(const Address& other) const;
  std::string text() const;
};

// It looks no name up.
void parse(const Value& value, const Parameter& parameter, Address& out);
Syntax syntax_of(const Address& value, const Parameter& parameter);

// Throws `InputError` unless the setting `address` has been given with a port.
void require_port(const Address& address, const std::string& node);

inline constexpr u32 wanted_buffer_bytes = 64 << 20;

// How much of `wanted_buffer_bytes` the system grants a socket.
u64 granted_buffer_bytes();

class Receiver {
 public:
  static constexpr u32 max_batch = 64;

  // `sender` need not be set. Throws `InputError`.
  Receiver(const std::string& node, const Address& address, const Address& sender, u32 header);

  // For the caller to give their places, before each `receive`.
  std::span<Packet> batch() { return std::span(packets_).first(batch_size_); }
  // The packets that have come. If asked to, it waits a few milliseconds for the first.
  std::span<Packet> receive(bool waits);
  // Throws away what is waiting in the socket.
  void discard_backlog();
  // How many packets the system has dropped.
  u32 overflowed() const;

 private:
  std::string node_;
  Descriptor socket_;
  Address sender_;
  u32 header_;
  Memory buffers_;
  u32 batch_size_ = max_batch;
  std::array<Packet, max_batch> packets_{};
  std::array<Address, max_batch> senders_{};
  std::array<std::array<iovec, 3>, max_batch> pieces_{};
  std::array<mmsghdr, max_batch> messages_{};
};

// Numbers its packets from `first_packet`, and leaves the rest of each header 0. It throws `Error`
// once it learns that nothing listens.
class Sender {
 public:
  // `layout` is from `for_records`. Throws `InputError`.
  Sender(const std::string& node, const Address& address, const PacketLayout& layout);

  void send(const u8* record);
  // Uses up a record's numbers.
  void skip() { number_ += divide_up<u64>(layout_.record_bytes, layout_.payload); }
  // Throws if the last packet is known to have been refused.
  void finish() const;

 private:
  [[noreturn]] void fail() const;

  Address address_;
  Descriptor socket_;
  PacketLayout layout_;
  std::vector<u8> header_;
  u64 number_;
};

}  // namespace headrace::detail::udp
