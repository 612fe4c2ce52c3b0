// A header with stages that only the benchmark uses.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "measure.hpp"

namespace headrace::bench {

// A file that holds a workload's own stages. Compiled into the program, they would be listed as its
// stages.
class OwnStages {
 public:
  explicit OwnStages(const char* text) {
    std::string name = std::filesystem::temp_directory_path() / "headrace-bench-XXXXXX";
    require(mkdtemp(name.data()) != nullptr, "there is no folder for a stage's header");
    folder_ = name;
    std::ofstream(path()) << text;
  }
  OwnStages(const OwnStages&) = delete;
  OwnStages& operator=(const OwnStages&) = delete;
  ~OwnStages() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string path() const { return folder_ / "stages.hpp"; }

 private:
  std::filesystem::path folder_;
};

}  // namespace headrace::bench
