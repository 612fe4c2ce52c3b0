// Where a name's socket lies, and who may use it. The run calls these too.
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "peer.h"

static __thread char last_error[400];

const char* headrace_shm_error(void) { return last_error; }

HeadraceStatus headrace_shm_fail(HeadraceStatus status, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(last_error, sizeof last_error, format, arguments);
  va_end(arguments);
  for (char* c = last_error; *c != '\0'; ++c) {
    if ((unsigned char)*c < ' ') *c = '?';
  }
  return status;
}

static bool is_name(const char* name) {
  const size_t plain =
      strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
  return plain >= 1 && plain <= 64 && name[plain] == '\0';
}

HeadraceStatus headrace_shm_make_folder(const char* folder) {
  struct stat status;
  if ((mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) || lstat(folder, &status) != 0) {
    return headrace_shm_fail(headrace_invalid, "cannot make \"%s\": %s; set HEADRACE_SHM_DIR",
                             folder, strerror(errno));
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return headrace_shm_fail(
        headrace_invalid,
        "\"%s\" is not a folder of this user's with mode 0700; remove it, or set HEADRACE_SHM_DIR",
        folder);
  }
  return headrace_ok;
}

HeadraceStatus headrace_shm_locate(const char* name, struct sockaddr_un* address) {
  if (!is_name(name)) {
    return headrace_shm_fail(
        headrace_invalid,
        "\"%.100s\" cannot name shared memory; use 1 to 64 letters, digits, _ and -", name);
  }
  char usual[32];
  snprintf(usual, sizeof usual, "/dev/shm/headrace-%u", geteuid());
  const char* folder = secure_getenv("HEADRACE_SHM_DIR");
  if (folder == NULL || *folder == '\0') folder = usual;

  *address = (struct sockaddr_un){.sun_family = AF_UNIX};
  const int capacity = sizeof address->sun_path;
  if (snprintf(address->sun_path, capacity, "%s/%s", folder, name) >= capacity) {
    return headrace_shm_fail(headrace_invalid,
                             "the path of shm:%s is too long; shorten HEADRACE_SHM_DIR", name);
  }
  return headrace_shm_make_folder(folder);
}

int headrace_shm_own_process(int connection) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return -1;
  return peer.uid == geteuid() ? peer.pid : -1;
}
