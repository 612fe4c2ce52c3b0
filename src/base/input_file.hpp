// Reads a file, a pipe or standard input. A read that is waiting for data can be interrupted.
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

#include "base/descriptor.hpp"

namespace headrace::detail {

// Errors are `InputError`s that name the node and the file.
class InputFile {
 public:
  static constexpr u64 max_piped_bytes = u64{4} << 30;

  // "-" is standard input.
  InputFile(std::string node, const std::string& path);

  // Throws "NODE: FILE PROBLEM".
  [[noreturn]] void refuse(const std::string& problem) const;

  // From here on, a read that is waiting ends early once `stopping` is set.
  void watch(const std::atomic<bool>& stopping) { stopping_ = &stopping; }
  bool interrupted() const { return stopping_ != nullptr && *stopping_; }
  // A read that is waiting calls `call` every 10 ms, with the time at which it began. `call` may
  // throw.
  void on_idle(std::function<void(Clock::time_point since)> call) { on_idle_ = std::move(call); }

  // For a library that reads by position.
  const Descriptor& descriptor() const { return file_; }

  // How many bytes are left to read. Empty for a pipe or a device.
  std::optional<u64> remaining() const;

  // Where the next read starts. Neither works on a pipe or a device.
  u64 position() const;
  void seek(u64 position);

  // Each returns less than was asked for only at the end, or when interrupted.
  std::string_view peek(u64 bytes);
  u64 read(u8* to, u64 bytes);
  u64 skip(u64 bytes);

  // Peeks one byte at a time and stops at the first mismatch, so it waits for no more of a live
  // stream than it needs.
  bool starts_with(std::string_view magic);

  // Like `pread`, it leaves the position unchanged. It does not work on a pipe or a device.
  u64 read_at(u64 position, u8* to, u64 bytes) const;

  // Refuses a file that is shorter than when it was opened. A read that meets the end does so too.
  void check_not_shrunk() const;

  // Reads all that is left, up to `most` bytes, into memory that this object owns.
  std::span<const u8> rest(u64 most);

  // For a format that must be decoded: from here on, reads give these bytes and then the end.
  void continue_with(std::vector<u8> decoded);

  // The same through a temporary file, which gets the pieces from `next` up to an empty one.
  void continue_with_copy(const std::function<std::span<const u8>()>& next);

  // Makes the rest a regular file that starts at position 0, by such a copy if it is not one.
  void make_seekable();

  // For opening a file that belongs with this one.
  const std::string& node() const { return node_; }

 private:
  struct Unmap {
    u64 bytes;
    void operator()(u8* first) const;
  };

  u64 read_once(u8* to, u64 bytes);
  u64 read_in_pieces(u8* to, u64 bytes);
  bool refill();

  std::string node_;
  std::string name_;
  Descriptor file_;
  u64 refill_bytes_;
  u64 opened_bytes_ = 0;
  const std::atomic<bool>* stopping_ = nullptr;
  std::function<void(Clock::time_point since)> on_idle_;
  std::vector<u8> buffer_;
  u64 begin_ = 0;
  u64 end_ = 0;
  bool decoded_ = false;
  std::unique_ptr<u8, Unmap> rest_{nullptr, Unmap{0}};
};

}  // namespace headrace::detail
