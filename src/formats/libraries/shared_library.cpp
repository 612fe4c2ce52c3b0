// Opens a library with `dlopen`, and keeps the one lock of those that need it.
#include "formats/libraries/shared_library.hpp"

#include <pthread.h>

#include <cstring>
#include <headrace/error.hpp>
#include <mutex>

#include "base/load_symbol.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

// A recursive mutex could not be unlocked in a child, whose thread has another id.
std::mutex library_mutex;
thread_local u32 library_lock_depth = 0;

void lock_libraries() {
  if (library_lock_depth++ == 0) library_mutex.lock();
}
void unlock_libraries() {
  if (--library_lock_depth == 0) library_mutex.unlock();
}

[[maybe_unused]] const int fork_waits_for_libraries =
    pthread_atfork(lock_libraries, unlock_libraries, unlock_libraries);

}  // namespace

LibraryLock::LibraryLock() { lock_libraries(); }
LibraryLock::~LibraryLock() { unlock_libraries(); }

void SharedLibrary::load_for(const InputFile& file) {
  if (handle_ != nullptr) return;
  const LibraryLock lock;
  // The complete wheel has a library of such a name on its run path, which needs the wheel's own
  // copy of this one. python/make_wheel.py writes it.
  for (const std::string& name : {"headrace-" + std::string(basename(name_)), std::string(name_)}) {
    handle_ = dlopen(name.c_str(), RTLD_NOW);
    if (handle_ != nullptr) return;
  }
  file.refuse(std::string("needs a library that cannot be loaded (") + dlerror() +
              "); install the package that has " + name_);
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = nullptr;
  load_symbol<Error>(handle_, symbol, address, name_, "; install a later version");
  return address;
}

}  // namespace headrace::detail
