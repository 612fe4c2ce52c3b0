#include "io/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "plan/settings.hpp"

namespace headrace::detail {
namespace {

// Waits briefly, so that the caller can look at its flag in between.
bool takes_more(const Descriptor& file) {
  pollfd request{file.number(), POLLOUT, 0};
  return poll(&request, 1, 10) > 0;
}

// A pipe that polls as writable takes PIPE_BUF bytes without blocking. They end with a line, so
// that giving up never leaves half a number to be read as a whole one.
std::string_view pipe_portion(std::string_view text) {
  const std::string_view most = text.substr(0, PIPE_BUF);
  const std::size_t line_end = most.rfind('\n');
  return line_end == std::string_view::npos ? most : most.substr(0, line_end + 1);
}

int open_output(const std::string& path) {
  if (path == "-") return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  return open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
}

[[noreturn]] void refuse_unwritable(const std::string& node, const std::string& name) {
  refuse(node, name + " cannot be written: " + last_error() + "; check the path");
}

}  // namespace

void check_writable(const std::string& node, const std::string& path) {
  if (path == "-") return;
  struct stat status{};
  std::string needed = path;
  if (stat(path.c_str(), &status) != 0 && errno == ENOENT) {
    needed = path.substr(0, path.rfind('/') + 1) + ".";
  }
  if (S_ISDIR(status.st_mode)) {
    errno = EISDIR;
  } else if (faccessat(AT_FDCWD, needed.c_str(), W_OK, AT_EACCESS) == 0) {
    return;
  }
  refuse_unwritable(node, in_quotes(path));
}

OutputFile::OutputFile(std::string node, const std::string& path)
    : node_(std::move(node)),
      name_(path == "-" ? "standard output" : in_quotes(path)),
      file_(open_output(path)) {
  if (file_.number() < 0) refuse_unwritable(node_, name_);
  struct stat status{};
  regular_ = fstat(file_.number(), &status) == 0 && S_ISREG(status.st_mode);
  if (!regular_) return;
  if (path != "-" && ftruncate(file_.number(), 0) != 0) {
    refuse(node_, name_ + " cannot be emptied: " + last_error());
  }
}

u64 OutputFile::write(std::string_view bytes, const std::atomic<bool>& urgent) {
  u64 done = 0;
  while (done < bytes.size()) {
    if (!regular_ && !takes_more(file_)) {
      if (urgent) break;
      continue;
    }
    const std::string_view part = regular_ ? bytes.substr(done) : pipe_portion(bytes.substr(done));
    const ssize_t put = ::write(file_.number(), part.data(), part.size());
    if (put < 0 && errno != EINTR && errno != EAGAIN) fail();
    done += std::max<ssize_t>(put, 0);
  }
  return done;
}

void OutputFile::rewrite_start(std::string_view bytes) {
  for (u64 done = 0; done < bytes.size();) {
    const ssize_t put = pwrite(file_.number(), &bytes[done], bytes.size() - done, off_t(done));
    if (put < 0 && errno != EINTR) fail();
    done += std::max<ssize_t>(put, 0);
  }
}

void OutputFile::fail() const {
  const std::string cause = errno == EPIPE ? "the pipe's reader has closed it" : last_error();
  throw Error(node_ + ": cannot write " + name_ + ": " + cause + "; the results are incomplete");
}

}  // namespace headrace::detail
