// The display of `headrace top`.
#pragma once

#include <string>

namespace headrace::cli {

// Turns successive snapshots of a run's counters into tables.
class Dashboard {
 public:
  // `text` is a snapshot in JSON. Rates and shares of time are since the previous one, and at first
  // since the run's start.
  std::string next(const std::string& title, const std::string& text);

 private:
  std::string last_;
};

}  // namespace headrace::cli
