// Takes and releases the locks, as open-file-description locks of `fcntl`.
#include "nodes/file_locks.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <limits>
#include <thread>

#include "base/output_file.hpp"
#include "base/settings.hpp"

namespace headrace::detail {
namespace {

constexpr off_t writing_byte = std::numeric_limits<off_t>::max() - 2;
constexpr off_t reading_byte = writing_byte + 1;

// A run that has just ended, or been killed, takes a moment to release its locks.
constexpr std::chrono::milliseconds lock_timeout{500};

constexpr const char* being_written = " is being written already, by another run or as a report";
constexpr const char* being_read = " is an input of another run or process";

// False if another holds the byte.
bool set_lock(const Descriptor& file, short type, off_t byte) {
  struct flock range{};
  range.l_type = type;
  range.l_start = byte;
  range.l_len = 1;
  return fcntl(file.number(), F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

// A standard stream is opened anew, so that the lock ends with this process and not with its shell.
LockedFile open_to_share(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return nullptr;
  return LockedFile(new Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
}

bool still_names(const std::string& path, const Descriptor& file) {
  struct stat named{};
  struct stat held{};
  return stat(path.c_str(), &named) == 0 && fstat(file.number(), &held) == 0 &&
         named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

}  // namespace

void Unlock::operator()(Descriptor* file) const {
  for (const off_t byte : {reading_byte, writing_byte}) set_lock(*file, F_UNLCK, byte);
  delete file;
}

ReadLock::ReadLock(const std::string& node, const std::string& path)
    : file_(open_to_share(path == "-" ? "/dev/stdin" : path)) {
  if (!file_ || set_lock(*file_, F_RDLCK, reading_byte)) return;
  refuse(node, (path == "-" ? "standard input" : in_quotes(path)) +
                   " would be replaced by a report, or by the output of another run or process; "
                   "write that to another file");
}

WriteLock::WriteLock(const std::string& node, const std::string& path)
    : is_standard_output_(path == "-") {
  check_writable(node, path);
  const Clock::time_point due = Clock::now() + lock_timeout;
  while (const char* conflict = try_lock(node, path)) {
    file_.reset();
    if (Clock::now() > due) {
      refuse(node, output_name(path) + conflict + "; write to another file");
    }
    std::this_thread::sleep_for(lock_timeout / 100);
  }
  std::error_code ignored;
  if (file_ && !is_standard_output_) real_path_ = std::filesystem::canonical(path, ignored);
}

// Tries once to take the locks. Returns the reason for a failure, or null.
const char* WriteLock::try_lock(const std::string& node, const std::string& path) {
  if (is_standard_output_) {
    file_ = open_to_share("/dev/stdout");
    return !file_ || set_lock(*file_, F_RDLCK, writing_byte) ? nullptr : being_written;
  }
  struct stat status{};
  const bool existed = stat(path.c_str(), &status) == 0;
  if (existed && !S_ISREG(status.st_mode)) return nullptr;
  file_.reset(new Descriptor(open_output(node, path)));
  // The lock's last holder may have removed the file.
  if (!set_lock(*file_, F_WRLCK, writing_byte) || !still_names(path, *file_)) return being_written;
  if (!set_lock(*file_, F_WRLCK, reading_byte)) return being_read;
  keeps_file_ = existed || bytes() != 0;
  return nullptr;
}

WriteLock::~WriteLock() {
  if (file_ && !keeps_file_ && still_names(real_path_, *file_)) unlink(real_path_.c_str());
}

u64 WriteLock::bytes() const {
  struct stat status{};
  return file_ && !is_standard_output_ && fstat(file_->number(), &status) == 0 ? status.st_size : 0;
}

void WriteLock::admit_readers() {
  if (file_) set_lock(*file_, F_UNLCK, reading_byte);
}

}  // namespace headrace::detail
