// Files and standard streams that can be left while they are silent or blocked.
#pragma once

#include <atomic>
#include <functional>
#include <headrace/detail/platform/arithmetic.hpp>
#include <headrace/status.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace headrace::detail {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

// Errors are `InputError`s that name the node and the file.
class InputFile {
 public:
  // "-" is standard input.
  InputFile(std::string node, const std::string& path);

  // Throws "NODE: FILE PROBLEM".
  [[noreturn]] void refuse(const std::string& problem) const;

  // From here on, a read that is waiting ends early once `stopping` is set.
  void watch(const std::atomic<bool>& stopping) { stopping_ = &stopping; }
  bool interrupted() const { return stopping_ != nullptr && *stopping_; }
  // A read that is waiting calls this every 10 ms. It may throw.
  void while_silent(std::function<void(Clock::time_point since)> call) {
    while_silent_ = std::move(call);
  }

  // For a library that reads by position.
  const Descriptor& descriptor() const { return file_; }

  // The bytes still to come, unless this is a pipe or a device.
  std::optional<u64> remaining() const;

  // Where the next read starts. Neither is for a pipe or a device.
  u64 position() const;
  void seek(u64 position);

  // Each returns less than was asked for only at the end, or when interrupted.
  std::string_view peek(u64 bytes);
  u64 read(u8* to, u64 bytes);
  u64 skip(u64 bytes);

  // Looks byte by byte, so that a live stream is not held up for more than it has sent.
  bool starts_with(std::string_view magic);

  // Leaves the position as it is. Not for a pipe or a device.
  u64 read_at(u64 position, u8* to, u64 bytes) const;

  // Refuses a file that is shorter than when it was opened. A read that meets the end does so too.
  void check_not_shrunk() const;

  // A copy of all that is left, up to `most` bytes.
  std::span<const u8> rest(u64 most);

  // For a format that must be decoded: from here on, reads give these bytes and then the end.
  void continue_with(std::vector<u8> decoded);

 private:
  struct Unmap {
    u64 bytes;
    void operator()(u8* first) const;
  };

  u64 read_once(u8* to, u64 bytes);
  bool refill();

  std::string node_;
  std::string name_;
  Descriptor file_;
  u64 opened_bytes_ = 0;
  const std::atomic<bool>* stopping_ = nullptr;
  std::function<void(Clock::time_point since)> while_silent_;
  std::vector<u8> buffer_;
  u64 begin_ = 0;
  u64 end_ = 0;
  bool decoded_ = false;
  std::unique_ptr<u8, Unmap> rest_{nullptr, Unmap{0}};
};

}  // namespace headrace::detail
