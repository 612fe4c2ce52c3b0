// The Unix socket that holds the name of a shared-memory ring or of a named run.
#pragma once

#include <sys/stat.h>

#include <headrace/status.hpp>
#include <memory>
#include <string>

#include "base/input_file.hpp"
#include "transport/shm/client/layout.h"

namespace headrace::detail {

// Where the socket of a name lies. Throws `InputError` for a bad name or folder.
sockaddr_un address_of(const std::string& subject, const std::string& name);

// Holds a name, as a socket that this user's other processes connect to.
class Listener {
 public:
  // Takes over the socket of a run that has died. Throws `InputError` if a live one has the name.
  // Messages start with `subject`, and call the socket `label`.
  Listener(const std::string& subject, const std::string& label, const sockaddr_un& address,
           int type);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  int number() const { return socket_->number(); }
  // Does not block. Null unless a process of this user is waiting to connect.
  std::unique_ptr<Descriptor> accept() const;
  // If the socket or its folder has been removed, as logging out does, binds the name again once it
  // is free. The descriptor's `number` then changes. Call it often.
  void keep_name();

 private:
  // Returns 0, or the `errno` of the step that failed. `lock` is an operation of `flock`.
  int take_name(int lock);
  bool has_name() const;
  bool is_stale() const;

  int type_;
  sockaddr_un address_;
  std::string folder_;
  std::unique_ptr<Descriptor> socket_;
  struct stat file_{};  // the socket's, whose inode is not reused while the socket is open
  Clock::time_point next_try_;
};

}  // namespace headrace::detail
