// Protects output files, for a program that runs its users' pipelines as the `headrace` command
// does.
#pragma once

#include <headrace/pipeline.hpp>
#include <memory>
#include <string>

namespace headrace {

// Sets `overwrite` on every sink that has that setting.
void overwrite_outputs(Pipeline& pipeline);

// Holds a file that the program itself will write, such as a report. Meanwhile, a run that would
// read or write it is refused. A file that did not exist is made, and removed if it stays empty.
class OutputLock {
 public:
  // Throws an `InputError` that starts with `subject` if the file cannot be written, or if a run
  // is using it. "-" is standard output.
  OutputLock(const std::string& subject, const std::string& path);
  ~OutputLock();

 private:
  struct Core;
  std::unique_ptr<Core> core_;
};

}  // namespace headrace
