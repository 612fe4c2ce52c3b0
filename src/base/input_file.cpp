// Buffered reading that polls, so that a stop can interrupt it.
#include "base/input_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <tuple>
#include <utility>

#include "base/copy_pool.hpp"
#include "base/settings.hpp"

namespace headrace::detail {
namespace {

constexpr u64 buffer_bytes = u64{64} * 1024;
// What follows a long read is most often a short header, and then another long read.
constexpr u64 least_refill_bytes = 256;

// Waits at most 10 ms, so that the caller can check its stop flag between calls.
bool is_ready(const Descriptor& file, short events) {
  pollfd request{file.number(), events, 0};
  return poll(&request, 1, 10) > 0;
}

std::optional<struct stat> regular_status(int file) {
  struct stat status{};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status;
}

int open_path(const std::string& path, int standard, int flags) {
  if (path == "-") return fcntl(standard, F_DUPFD_CLOEXEC, 0);
  return open(path.c_str(), flags | O_CLOEXEC, 0666);
}

// Reads a regular file with several threads, up to the first piece that comes short. The caller's
// next read then meets the same end or error, and reports it.
u64 read_in_parallel(const Descriptor& file, u64 start, u8* to, u64 bytes) {
  std::atomic<u64> whole = bytes;
  in_pieces(bytes, [&](u64 first, u64 count) {
    const u64 got =
        std::max<ssize_t>(pread(file.number(), to + first, count, off_t(start + first)), 0);
    for (u64 seen = whole; got < count && first + got < seen;) {
      whole.compare_exchange_weak(seen, first + got);
    }
  });
  return whole;
}

}  // namespace

void InputFile::Unmap::operator()(u8* first) const { munmap(first, bytes); }

// With O_NONBLOCK a named pipe opens before it has a writer, so all waiting happens in `read_once`.
InputFile::InputFile(std::string node, const std::string& path)
    : node_(std::move(node)),
      name_(path == "-" ? "standard input" : in_quotes(path)),
      file_(open_path(path, STDIN_FILENO, O_RDONLY | O_NONBLOCK)),
      refill_bytes_(buffer_bytes) {
  if (file_.number() < 0) refuse("cannot be opened: " + last_error() + "; check the path");
  struct stat status{};
  if (fstat(file_.number(), &status) == 0 && S_ISDIR(status.st_mode)) {
    refuse("is a directory; give one file");
  }
  if (S_ISREG(status.st_mode)) opened_bytes_ = status.st_size;
  buffer_.resize(buffer_bytes);
}

void InputFile::refuse(const std::string& problem) const {
  detail::refuse(node_, name_ + " " + problem);
}

std::optional<u64> InputFile::remaining() const {
  if (decoded_) return end_ - begin_;
  const std::optional<struct stat> status = regular_status(file_.number());
  if (!status) return std::nullopt;
  return std::max<i64>(status->st_size - lseek(file_.number(), 0, SEEK_CUR), 0) + end_ - begin_;
}

u64 InputFile::position() const {
  return decoded_ ? begin_ : lseek(file_.number(), 0, SEEK_CUR) - (end_ - begin_);
}

void InputFile::seek(u64 position) {
  begin_ = decoded_ ? position : end_;
  if (decoded_ || lseek(file_.number(), off_t(position), SEEK_SET) >= 0) return;
  refuse("cannot be read again: " + last_error());
}

void InputFile::check_not_shrunk() const {
  const std::optional<struct stat> status = regular_status(file_.number());
  if (!status || u64(status->st_size) >= opened_bytes_) return;
  refuse("was cut off from " + number_text(opened_bytes_) + " to " + number_text(status->st_size) +
         " bytes while it was being read; leave it as it is until the run ends");
}

u64 InputFile::read_at(u64 position, u8* to, u64 bytes) const {
  if (decoded_) {
    const u64 first = std::min(position, end_);
    return std::copy_n(buffer_.data() + first, std::min(bytes, end_ - first), to) - to;
  }
  u64 done = read_in_parallel(file_, position, to, bytes);
  while (done < bytes) {
    const ssize_t got = pread(file_.number(), to + done, bytes - done, off_t(position + done));
    if (got < 0 && errno != EINTR) refuse("cannot be read: " + last_error());
    if (got == 0) break;
    done += std::max<ssize_t>(got, 0);
  }
  if (done < bytes) check_not_shrunk();
  return done;
}

u64 InputFile::read_once(u8* to, u64 bytes) {
  const Clock::time_point since = on_idle_ ? Clock::now() : Clock::time_point{};
  while (!interrupted() && !decoded_) {
    if (opened_bytes_ == 0 && !is_ready(file_, POLLIN)) {
      if (on_idle_) on_idle_(since);
      continue;
    }
    const ssize_t got = ::read(file_.number(), to, bytes);
    if (got == 0) check_not_shrunk();
    if (got >= 0) return got;
    if (errno != EINTR && errno != EAGAIN) refuse("cannot be read: " + last_error());
  }
  return 0;
}

// What the buffer holds of them is read again, so that threads share all of the bytes.
u64 InputFile::read_in_pieces(u8* to, u64 bytes) {
  if (opened_bytes_ == 0 || decoded_ || interrupted()) return 0;
  const u64 start = position();
  const u64 got = read_in_parallel(file_, start, to, bytes);
  if (got != 0) seek(start + got);
  refill_bytes_ = least_refill_bytes;
  return got;
}

bool InputFile::refill() {
  if (decoded_) return false;
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  const u64 got = read_once(buffer_.data() + end_, std::min(refill_bytes_, buffer_.size() - end_));
  refill_bytes_ = std::min(16 * refill_bytes_, buffer_bytes);
  end_ += got;
  return got > 0;
}

std::string_view InputFile::peek(u64 bytes) {
  while (end_ - begin_ < bytes && refill()) {
  }
  return {reinterpret_cast<const char*>(buffer_.data() + begin_), std::min(bytes, end_ - begin_)};
}

bool InputFile::starts_with(std::string_view magic) {
  for (u64 length = 1; length <= magic.size(); ++length) {
    if (peek(length) != magic.substr(0, length)) return false;
  }
  return true;
}

u64 InputFile::read(u8* to, u64 bytes) {
  u64 done = 0;
  while (done < bytes) {
    const bool is_long = bytes - done >= buffer_bytes;
    u64 got = is_long ? read_in_pieces(to + done, bytes - done) : 0;
    if (got == 0 && is_long && begin_ == end_) {
      got = read_once(to + done, bytes - done);
    } else if (got == 0 && (begin_ < end_ || refill())) {
      got = std::min(bytes - done, end_ - begin_);
      std::memcpy(to + done, buffer_.data() + begin_, got);
      begin_ += got;
    }
    if (got == 0) break;
    done += got;
  }
  return done;
}

u64 InputFile::skip(u64 bytes) {
  if (bytes > 2 * buffer_bytes && bytes <= remaining().value_or(0)) {
    seek(position() + bytes);
    return bytes;
  }
  u64 done = 0;
  while (done < bytes && (begin_ < end_ || refill())) {
    const u64 step = std::min(bytes - done, end_ - begin_);
    begin_ += step;
    done += step;
  }
  return done;
}

// The mapping grows as data arrives, and `mremap` copies no pages. The file itself is not mapped,
// since one that shrinks would then kill the process with SIGBUS.
std::span<const u8> InputFile::rest(u64 most) {
  u64 done = 0;
  do {
    const u64 size = std::min(std::max(2 * done, buffer_bytes), most);
    void* pages =
        done == 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                  : mremap(rest_.get(), done, size, MREMAP_MAYMOVE);
    if (pages == MAP_FAILED) refuse("cannot be held in memory: " + last_error());
    std::ignore = rest_.release();
    rest_ = {static_cast<u8*>(pages), Unmap{size}};
    done += read(rest_.get() + done, size - done);
  } while (done == rest_.get_deleter().bytes && done < most);
  return {rest_.get(), done};
}

void InputFile::continue_with(std::vector<u8> decoded) {
  buffer_ = std::move(decoded);
  begin_ = 0;
  end_ = buffer_.size();
  decoded_ = true;
}

void InputFile::continue_with_copy(const std::function<std::span<const u8>()>& next) {
  const auto check = [&](bool is_done) {
    if (!is_done)
      refuse("cannot be copied to a temporary file: " + last_error() + "; make room in /tmp");
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> copy(std::tmpfile(), close);
  check(copy != nullptr);
  u64 bytes = 0;
  for (std::span<const u8> piece = next(); !piece.empty(); piece = next()) {
    check(std::fwrite(piece.data(), 1, piece.size(), copy.get()) == piece.size());
    bytes += piece.size();
  }
  check(std::fflush(copy.get()) == 0 && dup3(fileno(copy.get()), file_.number(), O_CLOEXEC) >= 0);
  opened_bytes_ = bytes;
  seek(0);
}

void InputFile::make_seekable() {
  if (remaining() && position() == 0) return;
  std::vector<u8> piece(buffer_bytes);
  u64 bytes = 0;
  continue_with_copy([&] {
    const u64 got = read(piece.data(), piece.size());
    bytes += got;
    if (bytes > max_piped_bytes) refuse("is past the limit of 4 GiB for a pipe; give it as a file");
    return std::span<const u8>(piece).first(got);
  });
}

}  // namespace headrace::detail
