// Finds a free port on loopback, and keeps other benchmarks and tests from taking it.
#pragma once

#include <netinet/in.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace headrace::bench {

// An abstract socket keeps other benchmarks and tests from the port until this process ends.
inline bool claim_port(std::uint16_t port) {
  sockaddr_un name{AF_UNIX, {}};
  ("headrace-port-" + std::to_string(port)).copy(&name.sun_path[1], sizeof name.sun_path - 1);
  const int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bind(claim, reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0) return true;
  close(claim);
  return false;
}

// On loopback, and free just now. It lies below the ports that the system hands out, which UCX's
// own sockets take. Each program counts from a place of its own.
inline std::string free_address() {
  constexpr std::uint64_t first = 10'000;
  constexpr std::uint64_t count = 10'000;
  static std::uint64_t next = std::uint64_t(getpid()) * 211;
  for (const std::uint64_t last = next + count; next < last;) {
    const auto port = std::uint16_t(first + next++ % count);
    if (!claim_port(port)) continue;
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    const int probe = socket(AF_INET, SOCK_STREAM, 0);
    const int fault = bind(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address);
    close(probe);
    if (fault == 0) return "127.0.0.1:" + std::to_string(port);
  }
  throw std::runtime_error("no port is free");
}

}  // namespace headrace::bench
