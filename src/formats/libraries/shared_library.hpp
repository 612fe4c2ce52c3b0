// Libraries that are loaded on first use. A program then starts quickly, since HDF5 and cfitsio
// bring thirty others along, and starts where they are not installed.
#pragma once

#include <atomic>

#include "base/input_file.hpp"

namespace headrace::detail {

class SharedLibrary {
 public:
  explicit constexpr SharedLibrary(const char* name) : name_(name) {}

  // A reader calls this first. Refuses `file` if the library is missing.
  void load_for(const InputFile& file);
  // Throws `Error`.
  void* find(const char* symbol) const;

 private:
  const char* name_;
  std::atomic<void*> handle_ = nullptr;
};

// Stands in for a function, or for a pointer to a variable.
template <class T>
class LibrarySymbol {
 public:
  constexpr LibrarySymbol(const SharedLibrary& library, const char* name)
      : library_(library), name_(name) {}

  operator T*() {
    if (address_ == nullptr) address_ = library_.find(name_);
    return reinterpret_cast<T*>(address_.load());
  }

 private:
  const SharedLibrary& library_;
  const char* name_;
  std::atomic<void*> address_ = nullptr;
};

// Held around calls of the libraries that are not thread-safe, or only if they were built so. A
// thread may take it again. `fork` waits for it, so a child finds the libraries consistent.
class LibraryLock {
 public:
  LibraryLock();
  LibraryLock(const LibraryLock&) = delete;
  LibraryLock& operator=(const LibraryLock&) = delete;
  ~LibraryLock();
};

}  // namespace headrace::detail

// Declares a `LibrarySymbol` for each of up to 64 names. It hides the library's own declaration, so
// code calls the function as if it were linked. A name that is left out fails to link.
#define HEADRACE_IMPORT(library, ...) \
  HEADRACE_SCAN_64(HEADRACE_IMPORT_FIRST(library, __VA_ARGS__)) static_assert(true)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names that are being declared.
#define HEADRACE_IMPORT_FIRST(library, name, ...)                        \
  inline constinit LibrarySymbol<decltype(::name)> name{library, #name}; \
  __VA_OPT__(HEADRACE_IMPORT_NEXT HEADRACE_LATER(library, __VA_ARGS__))
// NOLINTEND(bugprone-macro-parentheses)
#define HEADRACE_IMPORT_NEXT() HEADRACE_IMPORT_FIRST
#define HEADRACE_LATER ()
#define HEADRACE_SCAN_64(...) HEADRACE_SCAN_16(HEADRACE_SCAN_16(HEADRACE_SCAN_16(__VA_ARGS__)))
#define HEADRACE_SCAN_16(...) \
  HEADRACE_SCAN_4(HEADRACE_SCAN_4(HEADRACE_SCAN_4(HEADRACE_SCAN_4(__VA_ARGS__))))
#define HEADRACE_SCAN_4(...) HEADRACE_SCAN(HEADRACE_SCAN(HEADRACE_SCAN(HEADRACE_SCAN(__VA_ARGS__))))
#define HEADRACE_SCAN(...) __VA_ARGS__
