#include "remote/protocol.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <headrace/error.hpp>

#include "io/shm/listener.hpp"
#include "plan/text.hpp"

namespace headrace::detail {
namespace {

constexpr u32 max_nesting = 32;

// False if it does not come in time.
bool await_event(const Descriptor& connection, short event, Duration patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  pollfd request{connection.number(), event, 0};
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) return false;
    if (poll(&request, 1, int(left.count())) > 0) return true;
  }
}

bool must_retry() { return errno == EAGAIN || errno == EINTR; }

void put_count(std::string& bytes, u64 count) {
  bytes.append(reinterpret_cast<const char*>(&count), sizeof count);
}

// NOLINTNEXTLINE(misc-no-recursion): a value nests only as deep as its owner has made it.
void put_value(std::string& bytes, const Value& value) {
  if (const Value::List* list = value.list()) {
    put_count(bytes += 'l', list->size());
    for (const Value& item : *list) put_value(bytes, item);
  } else if (const Value::Table* table = value.table()) {
    put_count(bytes += 't', table->size());
    for (const auto& [key, item] : *table) {
      put_value(bytes, key);
      put_value(bytes, item);
    }
  } else if (const std::vector<double>* numbers = value.array()) {
    put_count(bytes += 'a', numbers->size());
    put_count(bytes, value.columns());
    bytes.append(reinterpret_cast<const char*>(numbers->data()), numbers->size() * sizeof(double));
  } else {
    const std::string text = value.text();
    put_count(bytes += 's', text.size());
    bytes += text;
  }
}

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : left_(bytes) {}

  // NOLINTNEXTLINE(misc-no-recursion): `max_nesting` bounds it.
  Value value(u32 depth) {
    const char letter = take(1)[0];
    const u64 count = number();
    if (count > left_.size() || depth > max_nesting) refuse_bytes();
    if (letter == 's') return std::string(take(count));
    if (letter == 'a') {
      const auto columns = u32(number());
      const std::string_view bytes = take(count * sizeof(double));
      std::vector<double> numbers(count);
      std::ranges::copy(bytes, reinterpret_cast<char*>(numbers.data()));
      if (columns != 0 && count % columns != 0) refuse_bytes();
      return {numbers, columns};
    }
    if (letter == 'l') {
      Value::List list;
      while (list.size() < count) list.push_back(value(depth + 1));
      return list;
    }
    if (letter != 't') refuse_bytes();
    Value::Table table;
    while (table.size() < count) {
      std::string key = value(depth + 1).text();
      table.emplace_back(std::move(key), value(depth + 1));
    }
    return table;
  }

 private:
  [[noreturn]] static void refuse_bytes() { throw Error("cannot read these settings"); }

  std::string_view take(u64 bytes) {
    if (bytes > left_.size()) refuse_bytes();
    const std::string_view taken = left_.substr(0, bytes);
    left_.remove_prefix(bytes);
    return taken;
  }

  u64 number() {
    u64 count = 0;
    std::ranges::copy(take(sizeof count), reinterpret_cast<char*>(&count));
    return count;
  }

  std::string_view left_;
};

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

bool send_message(const Descriptor& connection, const Message& message, Duration patience) {
  const std::string bytes =
      "headrace " + std::string(remote_version) + " " + message.word + "\n" + message.body;
  for (std::string_view left = bytes; !left.empty();) {
    if (!await_event(connection, POLLOUT, patience)) return false;
    const ssize_t sent = send(connection.number(), left.data(), left.size(), MSG_NOSIGNAL);
    if (sent < 0 && !must_retry()) return false;
    left.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return shutdown(connection.number(), SHUT_WR) == 0;
}

std::optional<Message> receive_message(const Descriptor& connection, Duration patience) {
  std::string bytes;
  std::array<char, 16384> block{};
  for (ssize_t got = -1; got != 0;) {
    if (!await_event(connection, POLLIN, patience)) return std::nullopt;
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

std::string packed(const Value& value) {
  std::string bytes;
  put_value(bytes, value);
  return bytes;
}

Value unpacked(std::string_view bytes) { return Unpacker(bytes).value(0); }

}  // namespace headrace::detail
