// Where a process listens.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <headrace/pipeline.hpp>
#include <optional>
#include <string>

namespace headrace::detail::net {

// Calls throw `InputError`.
class Address {
 public:
  explicit Address(const Graph::Process& process);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&socket_); }
  socklen_t size() const { return sizeof socket_; }
  bool is_loopback() const;

  // The network device of this machine's that has it, if one does.
  std::optional<std::string> device() const;
  // What UCX may use for a process that listens here, as in UCX_NET_DEVICES.
  std::string devices() const;
  [[noreturn]] void refuse(const std::string& problem) const;

 private:
  Graph::Process process_;
  sockaddr_in socket_{};
};

}  // namespace headrace::detail::net
