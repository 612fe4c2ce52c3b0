// Checks how well this machine suits Headrace, as `headrace doctor` does.
#pragma once

#include <cstdint>
#include <headrace/options.hpp>
#include <string>
#include <vector>

namespace headrace {

// The texts are for people, and may change.
struct Finding {
  enum class Verdict : std::uint8_t { good, warning, failure };

  std::string topic;  // such as "link"
  Verdict verdict;
  std::string text;
  std::string advice;
};

// Looks at the machine, and times a small pipeline with these options for about a second.
std::vector<Finding> diagnose(const RunOptions& options = {});

}  // namespace headrace
