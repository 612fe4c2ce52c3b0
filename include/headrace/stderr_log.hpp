// A log on standard error that never blocks its callers for long.
#pragma once

#include <headrace/status.hpp>
#include <memory>
#include <string>

namespace headrace {

// Writes to standard error, and holds no thread up if that stalls. It is a run's default log.
class StderrLog {
 public:
  StderrLog();
  StderrLog(const StderrLog&) = delete;
  StderrLog& operator=(const StderrLog&) = delete;
  // Waits up to 100 ms for what is still to be written.
  ~StderrLog();

  // For any thread. Returns once the text is written, or after 100 ms, or at once behind earlier
  // text. That keeps its order and follows when it can. Past 1 MiB, texts are left out and counted.
  void write(std::string text) const;
  // False if some is still to be written after the timeout.
  bool flush(Duration timeout) const;

 private:
  struct PendingLines;
  std::shared_ptr<PendingLines> pending_;
};

}  // namespace headrace
