// Binds a name's socket, and replaces one that a dead run has left behind.
#include "transport/shm/listener.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "base/settings.hpp"

namespace headrace::detail {
namespace {

int make_socket(int type) { return socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); }

}  // namespace

sockaddr_un address_of(const std::string& subject, const std::string& name) {
  sockaddr_un address{};
  if (headrace_shm_locate(name.c_str(), &address) != headrace_ok) {
    refuse(subject, headrace_shm_error());
  }
  return address;
}

Listener::Listener(const std::string& subject, const std::string& label, const sockaddr_un& address,
                   int type)
    : type_(type), address_(address), folder_(address.sun_path) {
  folder_.resize(folder_.rfind('/'));
  const int error = take_name(LOCK_EX);
  if (error == EADDRINUSE) {
    refuse(subject, label + " is in use; stop the run that has it, or choose another name");
  }
  if (error != 0) {
    throw Error(subject + ": cannot open " + label + ": " + std::generic_category().message(error));
  }
}

// Unlinks the file before the socket closes, or it could remove the socket of a run that has just
// taken the name over.
Listener::~Listener() {
  if (has_name()) unlink(address_.sun_path);
}

// Under the folder's lock, a socket that is bound and not yet listening is never taken for stale.
int Listener::take_name(int lock) {
  const Descriptor folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.number() < 0 || TEMP_FAILURE_RETRY(flock(folder.number(), lock)) != 0) return errno;
  if (is_stale()) unlink(address_.sun_path);
  auto made = std::make_unique<Descriptor>(make_socket(type_));
  struct stat file{};
  if (made->number() < 0 ||
      ::bind(made->number(), reinterpret_cast<sockaddr*>(&address_), sizeof address_) != 0 ||
      listen(made->number(), 16) != 0 || lstat(address_.sun_path, &file) != 0) {
    return errno;
  }
  socket_ = std::move(made);
  file_ = file;
  return 0;
}

bool Listener::has_name() const {
  struct stat file{};
  return lstat(address_.sun_path, &file) == 0 && file.st_dev == file_.st_dev &&
         file.st_ino == file_.st_ino;
}

bool Listener::is_stale() const {
  struct stat status{};
  if (lstat(address_.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode)) return false;
  const Descriptor probe(make_socket(type_));
  const auto* address = reinterpret_cast<const sockaddr*>(&address_);
  return connect(probe.number(), address, sizeof address_) != 0 && errno == ECONNREFUSED;
}

std::unique_ptr<Descriptor> Listener::accept() const {
  auto caller = std::make_unique<Descriptor>(
      accept4(number(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  return headrace_shm_own_process(caller->number()) >= 0 ? std::move(caller) : nullptr;
}

void Listener::keep_name() {
  if (Clock::now() < next_try_ || has_name()) return;
  // Each try connects to any run that has taken the name meanwhile.
  next_try_ = Clock::now() + std::chrono::milliseconds(200);
  if (headrace_shm_make_folder(folder_.c_str()) == headrace_ok) take_name(LOCK_EX | LOCK_NB);
}

}  // namespace headrace::detail
