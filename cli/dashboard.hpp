// The display of `headrace top`.
#pragma once

#include <string>
#include <utility>

namespace headrace::cli {

// Turns successive snapshots of a run's counters into tables.
class Dashboard {
 public:
  explicit Dashboard(std::string title) : title_(std::move(title)) {}

  // `text` is a snapshot in JSON. Rates and shares of time are since the previous one, and at first
  // since the run's start.
  std::string next(const std::string& text);

 private:
  std::string title_;
  std::string last_;
};

}  // namespace headrace::cli
