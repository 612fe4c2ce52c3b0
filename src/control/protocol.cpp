// Sends, receives and parses the control messages.
#include "control/protocol.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <headrace/error.hpp>

#include "base/text.hpp"
#include "transport/shm/listener.hpp"

namespace headrace::detail {
namespace {

// False if the event does not come in time.
bool await_event(const Descriptor& connection, short event, Duration timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  pollfd request{connection.number(), event, 0};
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) return false;
    if (poll(&request, 1, int(left.count())) > 0) return true;
  }
}

bool must_retry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

std::string folder_of_runs() {
  const std::string path = address_of("run", "_").sun_path;
  return path.substr(0, path.size() - 1);
}

sockaddr_un address_of_run(const std::string& name) {
  check_name(name, "a run");
  const std::string path = folder_of_runs() + name + std::string(run_ending);
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) {
    throw InputError("the path of the run " + name + " is too long; shorten HEADRACE_SHM_DIR");
  }
  std::memcpy(address.sun_path, path.c_str(), path.size() + 1);
  return address;
}

bool send_message(const Descriptor& connection, const Message& message, Duration timeout) {
  const std::string bytes =
      "headrace " + std::string(remote_version) + " " + message.verb + "\n" + message.body;
  for (std::string_view left = bytes; !left.empty();) {
    if (!await_event(connection, POLLOUT, timeout)) return false;
    const ssize_t sent = send(connection.number(), left.data(), left.size(), MSG_NOSIGNAL);
    if (sent < 0 && !must_retry()) return false;
    left.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return shutdown(connection.number(), SHUT_WR) == 0;
}

std::optional<Message> receive_message(const Descriptor& connection, Duration timeout) {
  std::string bytes;
  std::array<char, 16384> block{};
  for (ssize_t got = -1; got != 0;) {
    if (!await_event(connection, POLLIN, timeout)) return std::nullopt;
    got = recv(connection.number(), block.data(), block.size(), 0);
    if (got < 0 && !must_retry()) return std::nullopt;
    bytes.append(block.data(), std::max<ssize_t>(got, 0));
    if (bytes.size() > max_message_bytes + block.size()) {
      throw Error("the message is past the limit of " + bytes_text(max_message_bytes));
    }
  }
  return message_in(bytes);
}

std::optional<Message> message_in(std::string_view bytes) {
  const std::size_t line_end = bytes.find('\n');
  if (line_end == std::string::npos) return std::nullopt;
  const auto words = split(bytes.substr(0, std::min<u64>(line_end, 64)), " ");
  if (words.size() != 3 || words[0] != "headrace") return std::nullopt;
  if (words[1] != remote_version) {
    throw Error("one side speaks version " + in_quotes(words[1]) + ", and the other " +
                std::string(remote_version) + "; take both from one release");
  }
  return Message{std::string(words[2]), std::string(bytes.substr(line_end + 1))};
}

}  // namespace headrace::detail
