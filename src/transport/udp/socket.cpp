// Parses addresses, and makes the system calls that receive and send packets.
#include "transport/udp/socket.hpp"

#include <linux/sock_diag.h>
#include <netdb.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/node_error.hpp"

namespace headrace::detail::udp {
namespace {

// Not a power of two, so that the packets' headers do not compete for the same cache lines.
constexpr u64 buffer_stride = 65536 + 64;

int open_socket(int family) { return socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0); }

template <class T>
void set_option(const Descriptor& socket, int level, int name, T value) {
  setsockopt(socket.number(), level, name, &value, sizeof value);
}

template <class T>
T option_of(const Descriptor& socket, int name) {
  T value{};
  socklen_t size = sizeof value;
  getsockopt(socket.number(), SOL_SOCKET, name, &value, &size);
  return value;
}

bool is_one_machine(const Address& address) {
  if (address.any.sa_family == AF_INET) {
    const u32 host = ntohl(address.v4.sin_addr.s_addr);
    return host != INADDR_ANY && host != INADDR_BROADCAST && !IN_MULTICAST(host);
  }
  const in6_addr* host = &address.v6.sin6_addr;
  return !IN6_IS_ADDR_UNSPECIFIED(host) && !IN6_IS_ADDR_MULTICAST(host) &&
         !IN6_IS_ADDR_V4MAPPED(host);
}

// The largest that a jumbo frame holds, of those that a receiver needs no setting for.
u32 default_payload(const PacketLayout& layout, const std::string& node) {
  const u64 most = std::min<u64>({layout.record_bytes, 8192, max_packet_bytes - layout.header});
  for (u64 bytes = most; bytes > most / 16; --bytes) {
    if (layout.divides_evenly(bytes)) return u32(bytes);
  }
  refuse(node,
         "a record of " + number_text(layout.record_bytes) +
             " bytes makes no equal packets of a useful size; give `payload`, to the run too");
}

}  // namespace

bool Address::matches(const Address& other) const {
  if (any.sa_family != other.any.sa_family || (port() != 0 && port() != other.port())) return false;
  return any.sa_family == AF_INET ? v4.sin_addr.s_addr == other.v4.sin_addr.s_addr
                                  : IN6_ARE_ADDR_EQUAL(&v6.sin6_addr, &other.v6.sin6_addr);
}

std::string Address::text() const {
  std::array<char, NI_MAXHOST> name{};
  getnameinfo(&any, sizeof v6, name.data(), name.size(), nullptr, 0, NI_NUMERICHOST);
  const std::string host = name.data();
  return (any.sa_family == AF_INET ? host : "[" + host + "]") +
         (port() != 0 ? ":" + number_text(port()) : "");
}

void parse(const Value& value, const Parameter& /*parameter*/, Address& out) {
  const std::string text = value.text();
  const bool is_v6 = text.starts_with('[');
  const u64 colon = text.find(':', is_v6 ? text.find(']') : 0);
  std::string host = text.substr(0, colon);
  if (is_v6 && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const bool has_port = colon != std::string::npos;
  const u16 port = has_port ? to_number<u16>(text.substr(colon + 1)).value_or(0) : 0;
  addrinfo wanted{};
  wanted.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  wanted.ai_family = is_v6 ? AF_INET6 : AF_INET;
  wanted.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  // The C library would take a port alone, such as 5000, for the host 0.0.19.136.
  if ((has_port && port == 0) || (!is_v6 && std::ranges::count(host, '.') != 3) ||
      getaddrinfo(host.c_str(), number_text(port).c_str(), &wanted, &found) != 0) {
    reject(text, "is not an address in numbers; give one such as 127.0.0.1:5000 or [::1]:5000");
  }
  std::memcpy(&out.v6, found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
  if (!is_one_machine(out))
    reject(text, "stands for many addresses; give that of one network interface");
}

Syntax syntax_of(const Address& /*value*/, const Parameter& /*parameter*/) {
  return {"IP[:PORT]", ""};
}

void require_port(const Address& address, const std::string& node) {
  if (address.port() == 0) refuse(node, "needs an address with a port, such as 127.0.0.1:5000");
}

u64 granted_buffer_bytes() {
  const Descriptor socket(open_socket(AF_INET));
  set_option(socket, SOL_SOCKET, SO_RCVBUF, wanted_buffer_bytes);
  // Linux doubles what it grants, to make room for its own bookkeeping.
  return option_of<u32>(socket, SO_RCVBUF) / 2;
}

Receiver::Receiver(const std::string& node, const Address& address, const Address& sender,
                   u32 header)
    : node_(node),
      socket_(open_socket(address.any.sa_family)),
      sender_(sender),
      header_(header),
      buffers_(reserve_pages(max_batch * buffer_stride)) {
  if (socket_.number() < 0 || bind(socket_.number(), &address.any, sizeof address.v6) != 0) {
    const char* remedy = errno == EADDRNOTAVAIL ? "give one of this machine's own addresses"
                                                : "stop what listens there, or give another port";
    const std::string cause = last_error();
    refuse(node, "cannot listen at " + in_quotes(address.text()) + ": " + cause + "; " + remedy);
  }
  set_option(socket_, SOL_SOCKET, SO_RCVBUF, wanted_buffer_bytes);
  set_option(socket_, SOL_SOCKET, SO_RCVTIMEO, timeval{.tv_sec = 0, .tv_usec = 2000});
  for (u32 i = 0; i < max_batch; ++i) {
    packets_[i].buffer = buffers_.get() + i * buffer_stride;
    msghdr& message = messages_[i].msg_hdr;
    message.msg_name = sender.is_set() ? &senders_[i].any : nullptr;
    message.msg_iov = pieces_[i].data();
    message.msg_iovlen = pieces_[i].size();
  }
}

std::span<Packet> Receiver::receive(bool waits) {
  for (u32 i = 0; i < batch_size_; ++i) {
    const Packet& packet = packets_[i];
    const u64 rest = header_ + packet.place.size();
    pieces_[i] = {{{packet.buffer, header_},
                   {packet.place.data(), packet.place.size()},
                   {packet.buffer + rest, buffer_stride - rest}}};
    messages_[i].msg_hdr.msg_namelen = sizeof(sockaddr_in6);
  }
  const int result = recvmmsg(socket_.number(), messages_.data(), batch_size_,
                              waits ? MSG_WAITFORONE : MSG_DONTWAIT, nullptr);
  if (result < 0 && errno != EAGAIN && errno != EINTR) {
    throw Error(node_ + ": cannot receive: " + last_error());
  }
  const u32 count = std::max(result, 0);
  for (u32 i = 0; i < count; ++i) {
    packets_[i].size = messages_[i].msg_len;
    packets_[i].is_from_stranger = sender_.is_set() && !sender_.matches(senders_[i]);
  }
  // Each place costs time to work out, whether or not a packet comes for it.
  batch_size_ = std::clamp(4 * count, 4U, max_batch);
  return std::span(packets_).first(count);
}

void Receiver::discard_backlog() {
  // A buffer holds no more packets than this, and a fast sender must not keep the loop going.
  constexpr u32 most = wanted_buffer_bytes / 256;
  for (u32 i = 0; i < most && recv(socket_.number(), nullptr, 0, MSG_DONTWAIT) >= 0; ++i) {
  }
}

u32 Receiver::overflowed() const {
  return option_of<std::array<u32, SK_MEMINFO_VARS>>(socket_, SO_MEMINFO)[SK_MEMINFO_DROPS];
}

Sender::Sender(const std::string& node, const Address& address, const PacketLayout& layout)
    : address_(address),
      socket_(open_socket(address.any.sa_family)),
      layout_(layout),
      header_(layout.header),
      number_(layout.first_packet) {
  if (layout.payload == 0) layout_.payload = default_payload(layout, node);
  if (socket_.number() < 0 || connect(socket_.number(), &address.any, sizeof address.v6) != 0)
    fail();
}

void Sender::send(const u8* record) {
  for (u64 at = 0; at < layout_.record_bytes; at += layout_.payload) {
    layout_.sequence.write(number_++, header_.data());
    const u64 bytes = std::min<u64>(layout_.payload, layout_.record_bytes - at);
    const std::array<iovec, 2> pieces{
        {{header_.data(), header_.size()}, {const_cast<u8*>(record + at), bytes}}};
    while (writev(socket_.number(), pieces.data(), pieces.size()) < 0) {
      if (errno != EINTR) fail();
    }
  }
}

void Sender::finish() const {
  errno = option_of<int>(socket_, SO_ERROR);
  if (errno != 0) fail();
}

void Sender::fail() const {
  const std::string cause =
      errno == ECONNREFUSED ? "nothing listens there; start the run first" : last_error();
  throw Error("cannot send to udp:" + address_.text() + ": " + cause);
}

}  // namespace headrace::detail::udp
