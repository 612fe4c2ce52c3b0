// The IPv4 address and port at which one process of a run listens.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <headrace/pipeline.hpp>
#include <optional>
#include <string>

namespace headrace::detail::net {

// Its methods throw `InputError` for an address that cannot be used.
class Address {
 public:
  explicit Address(const Graph::Process& process);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&socket_); }
  socklen_t size() const { return sizeof socket_; }
  bool is_loopback() const;

  // The name of the local network device that has this address, if there is one.
  std::optional<std::string> device() const;
  // The devices that UCX may use for a process that listens here, in the form of UCX_NET_DEVICES.
  std::string devices() const;
  [[noreturn]] void refuse(const std::string& problem) const;

 private:
  Graph::Process process_;
  sockaddr_in socket_{};
};

}  // namespace headrace::detail::net
