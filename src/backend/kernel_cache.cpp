// Reads and writes the cache's files. An entry is the key, the code's checksum in 20 digits, and
// the code.
#include "backend/kernel_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

namespace headrace::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t digest_size = 20;
constexpr std::string_view entry_suffix = ".kernel";
constexpr mode_t others_write = S_IWGRP | S_IWOTH;
constexpr mode_t others_access = S_IRWXG | S_IRWXO;

using EntryFile = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;

// Null unless it is a plain file of this user's. The open descriptor is checked, not the name,
// since in a shared folder the name may lead elsewhere a moment later.
EntryFile open_own(const fs::path& path, struct stat& status) {
  const int file = ::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return {};
  EntryFile entry(fdopen(file, "rb"));
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
    return {};
  return entry;
}

// An entry, or the temporary file that becomes one.
bool is_entry(const std::string& name) {
  return name.find_first_not_of("0123456789") == digest_size &&
         name.substr(digest_size).starts_with(entry_suffix);
}

// A folder that has other uses, such as /tmp, keeps its mode, and only the entries are made
// private.
void make_private(const fs::path& folder) {
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0 || (status.st_mode & others_access) == 0) return;
  bool is_only_cache = status.st_uid == geteuid() && (status.st_mode & S_ISVTX) == 0;
  std::error_code error;
  for (fs::directory_iterator item(folder, error), end; item != end; item.increment(error)) {
    const std::string name = item->path().filename();
    if (!is_entry(name)) {
      // The Python package keeps its stages' headers there.
      is_only_cache &= name == "sources";
    } else if (const EntryFile entry = open_own(item->path(), status)) {
      if ((status.st_mode & others_write) != 0) {
        unlink(item->path().c_str());
      } else if ((status.st_mode & others_access) != 0) {
        fchmod(fileno(entry.get()), S_IRUSR | S_IWUSR);
      }
    }
  }
  if (is_only_cache && !error) chmod(folder.c_str(), S_IRWXU);
}

void make_folders(const fs::path& folder) {
  fs::path part;
  for (const fs::path& name : folder) mkdir((part /= name).c_str(), S_IRWXU);
}

fs::path from_environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

std::string digest(std::string_view bytes) {
  const std::string digits = std::to_string(std::hash<std::string_view>{}(bytes));
  return std::string(digest_size - digits.size(), '0') + digits;
}

KernelCache::KernelCache(fs::path folder) : folder_(std::move(folder)) { make_private(folder_); }

fs::path KernelCache::default_folder() {
  if (auto own = from_environment("HEADRACE_CACHE_DIR"); !own.empty()) return own;
  if (auto caches = from_environment("XDG_CACHE_HOME"); !caches.empty()) return caches / "headrace";
  if (auto home = from_environment("HOME"); !home.empty()) return home / ".cache" / "headrace";
  return {};
}

fs::path KernelCache::path_of(const std::string& key) const {
  return folder_ / (digest(key) + std::string(entry_suffix));
}

std::optional<std::string> KernelCache::load(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  struct stat status{};
  const EntryFile file = open_own(path_of(key), status);
  if (!file || (status.st_mode & others_write) != 0) return std::nullopt;
  std::string entry(status.st_size, '\0');
  entry.resize(std::fread(entry.data(), 1, entry.size(), file.get()));
  if (!entry.starts_with(key) || entry.size() < key.size() + digest_size) return std::nullopt;
  std::string code = entry.substr(key.size() + digest_size);
  if (entry.substr(key.size(), digest_size) != digest(code)) return std::nullopt;
  return code;
}

// The entry appears by a rename, so other processes see all of it or none.
void KernelCache::store(const std::string& key, const std::string& code) const {
  if (folder_.empty()) return;
  make_folders(folder_);
  const std::string path = path_of(key);
  std::string temporary = path + ".XXXXXX";
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  if (file < 0) return;
  const std::string entry = key + digest(code) + code;
  const bool is_whole = write(file, entry.data(), entry.size()) == ssize_t(entry.size());
  if (close(file) != 0 || !is_whole || std::rename(temporary.c_str(), path.c_str()) != 0) {
    unlink(temporary.c_str());
  }
}

}  // namespace headrace::detail
