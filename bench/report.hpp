// The benchmark's output.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "measure.hpp"

namespace headrace::bench {

// Prints a table row by row. For JSON the table goes to standard error, as progress.
class Report {
 public:
  Report(bool json, bool on_gpu);

  void add(std::string_view workload, std::string_view variant, const Measurement& measurement);
  void finish() const;

 private:
  void print(const std::string& line) const;

  bool json_;
  std::shared_ptr<nlohmann::ordered_json> document_;
};

}  // namespace headrace::bench
