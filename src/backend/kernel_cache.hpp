// Compiled kernels on disk. The cache only saves time: an entry that is missing, damaged or cannot
// be written is compiled afresh. Entries are code, and may quote a user's source, so only their
// owner can read them, and only those that nobody else could have written are loaded.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace headrace::detail {

// 20 digits, which stand for a long text in a key.
std::string digest(std::string_view bytes);

class KernelCache {
 public:
  // $HEADRACE_CACHE_DIR, else headrace/ in $XDG_CACHE_HOME or ~/.cache. Empty if there is none.
  static std::filesystem::path default_folder();

  // Takes away others' access to what is there already.
  explicit KernelCache(std::filesystem::path folder = default_folder());

  // `key` is all that the code depends on.
  std::optional<std::string> load(const std::string& key) const;
  void store(const std::string& key, const std::string& code) const;

 private:
  std::filesystem::path path_of(const std::string& key) const;

  std::filesystem::path folder_;
};

}  // namespace headrace::detail
