// Checks, opens and writes output files. Pipes are polled, so that a stop can interrupt a write.
#include "base/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <system_error>
#include <utility>

#include "base/settings.hpp"

namespace headrace::detail {
namespace {

// Waits at most 10 ms, so that the caller can check its `urgent` flag between calls.
bool is_writable(const Descriptor& file) {
  pollfd request{file.number(), POLLOUT, 0};
  return poll(&request, 1, 10) > 0;
}

// A pipe that polls as writable takes PIPE_BUF bytes without blocking. The portion ends at a line's
// end, so that an abandoned write never leaves half a number to be read as a whole one.
std::string_view pipe_portion(std::string_view text) {
  const std::string_view most = text.substr(0, PIPE_BUF);
  const std::size_t line_end = most.rfind('\n');
  return line_end == std::string_view::npos ? most : most.substr(0, line_end + 1);
}

[[noreturn]] void refuse_unwritable(const std::string& node, const std::string& path) {
  const std::string cause = last_error();
  refuse(node, output_name(path) + " cannot be written: " + cause + "; check the path");
}

}  // namespace

std::string output_name(const std::string& path) {
  return path == "-" ? "standard output" : in_quotes(path);
}

void check_writable(const std::string& node, const std::string& path) {
  if (path == "-") return;
  struct stat status{};
  std::string needed = path;
  if (stat(path.c_str(), &status) != 0 && errno == ENOENT) {
    needed = path.substr(0, path.rfind('/') + 1) + ".";
  }
  if (S_ISDIR(status.st_mode) || S_ISSOCK(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : ENXIO;
  } else if (faccessat(AT_FDCWD, needed.c_str(), W_OK, AT_EACCESS) == 0) {
    return;
  }
  refuse_unwritable(node, path);
}

int open_output(const std::string& node, const std::string& path) {
  const int file = path == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                               : open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) refuse_unwritable(node, path);
  return file;
}

OutputFile::OutputFile(std::string node, const std::string& path, u64 kept_bytes)
    : node_(std::move(node)), name_(output_name(path)), file_(open_output(node_, path)) {
  struct stat status{};
  regular_ = fstat(file_.number(), &status) == 0 && S_ISREG(status.st_mode);
  if (!regular_ || path == "-") return;
  if (ftruncate(file_.number(), off_t(kept_bytes)) != 0) {
    refuse(node_, name_ + " cannot be emptied: " + last_error());
  }
  lseek(file_.number(), 0, SEEK_END);
}

bool OutputFile::write(std::string_view bytes, const std::atomic<bool>& urgent) {
  while (!bytes.empty()) {
    if (!regular_ && !is_writable(file_)) {
      if (urgent) return false;
      continue;
    }
    const std::string_view part = regular_ ? bytes : pipe_portion(bytes);
    const ssize_t put = ::write(file_.number(), part.data(), part.size());
    if (put < 0 && errno != EINTR && errno != EAGAIN) fail(errno);
    if (put < 0) continue;
    bytes.remove_prefix(put);
    written_ += put;
  }
  return true;
}

void OutputFile::cut_back_to(u64 bytes) {
  const off_t end = lseek(file_.number(), 0, SEEK_CUR);
  const off_t cut = end - off_t(written_ - bytes);
  struct stat status{};
  // Standard output may hold what others have written since.
  if (!regular_ || fstat(file_.number(), &status) != 0 || status.st_size != end) return;
  if (ftruncate(file_.number(), cut) != 0) return;
  lseek(file_.number(), cut, SEEK_SET);
  written_ = bytes;
}

void OutputFile::write_at(u64 position, std::string_view bytes) {
  for (u64 done = 0; done < bytes.size();) {
    const ssize_t put =
        pwrite(file_.number(), &bytes[done], bytes.size() - done, off_t(position + done));
    if (put < 0 && errno != EINTR) fail(errno);
    done += std::max<ssize_t>(put, 0);
  }
}

void OutputFile::resize(u64 bytes) {
  if (regular_ && ftruncate(file_.number(), off_t(bytes)) != 0) fail(errno);
}

void OutputFile::fail(int error) const {
  const std::string cause =
      error == EPIPE ? "the pipe's reader has closed it" : std::generic_category().message(error);
  throw Error(node_ + ": cannot write " + name_ + ": " + cause + "; the results are incomplete");
}

}  // namespace headrace::detail
