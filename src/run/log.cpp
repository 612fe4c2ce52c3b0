// Lets one thread at a time call the user's log.
#include "run/log.hpp"

#include <headrace/stderr_log.hpp>
#include <memory>
#include <mutex>

namespace headrace::detail {

Log thread_safe_log(Log log) {
  if (!log) {
    log = [out = std::make_shared<StderrLog>()](const std::string& line) {
      out->write(line + "\n");
    };
  }
  return [log, mutex = std::make_shared<std::mutex>()](const std::string& line) {
    const std::scoped_lock lock(*mutex);
    log(line);
  };
}

}  // namespace headrace::detail
