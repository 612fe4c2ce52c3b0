// Resolves a process's address, and finds the network devices that UCX may use for it.
#include "transport/ucx/address.hpp"

#include <ifaddrs.h>
#include <netdb.h>

#include <cstring>
#include <filesystem>
#include <memory>

#include "base/settings.hpp"
#include "graph/processes.hpp"

namespace headrace::detail::net {
namespace {

// The IPv4 address in the host's byte order. Empty for any other address family.
std::optional<u32> host_in(const sockaddr* address) {
  if (address == nullptr || address->sa_family != AF_INET) return {};
  return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr);
}

// Lists this machine's RDMA ports, each as ",NAME:PORT".
std::string rdma_ports() {
  std::string ports;
  std::error_code absent;
  for (const auto& adapter : std::filesystem::directory_iterator("/sys/class/infiniband", absent)) {
    for (const auto& port : std::filesystem::directory_iterator(adapter.path() / "ports", absent)) {
      ports += "," + adapter.path().filename().string() + ":" + port.path().filename().string();
    }
  }
  return ports;
}

}  // namespace

Address::Address(const Graph::Process& process) : process_(process) {
  const auto [host, port] = host_and_port(process);
  addrinfo wanted{};
  wanted.ai_flags = AI_NUMERICSERV;
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int fault = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found); fault != 0) {
    refuse(std::string("cannot be looked up: ") + gai_strerror(fault));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list(found, freeaddrinfo);
  // UCX 1.13 corrupts its heap when it is called over IPv6.
  while (found != nullptr && !host_in(found->ai_addr)) found = found->ai_next;
  if (found == nullptr) refuse("is only IPv6; give an IPv4 address, or a name that has one");
  std::memcpy(&socket_, found->ai_addr, sizeof socket_);
  if (host_in(get()) == INADDR_ANY) {
    refuse("stands for every network; give the one at which the others reach this process");
  }
}

bool Address::is_loopback() const { return ntohl(socket_.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET; }

std::optional<std::string> Address::device() const {
  ifaddrs* first = nullptr;
  getifaddrs(&first);
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  for (const ifaddrs* one = first; one != nullptr; one = one->ifa_next) {
    // An alias, such as eth0:1, stands for its device, eth0.
    if (host_in(one->ifa_addr) == host_in(get())) return std::string(split(one->ifa_name, ":")[0]);
  }
  return {};
}

std::string Address::devices() const {
  const std::optional<std::string> name = device();
  if (!name) refuse("is not this machine's; start the process where it is");
  return *name + (is_loopback() ? "" : rdma_ports());
}

void Address::refuse(const std::string& problem) const {
  detail::refuse("process " + process_.name,
                 "`address` " + in_quotes(process_.address) + " " + problem, process_.line);
}

}  // namespace headrace::detail::net
