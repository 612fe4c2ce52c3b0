// Sends records through built-in stages. Samples of every type come and go as float64, which holds
// each exactly, so that no test is a template.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "backends.hpp"

namespace headrace::test {

using Numbers = std::vector<double>;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

struct Step {
  std::string type;
  Settings settings = {};
  ConnectionOptions into = {};
};

// The node "in", the steps and the node "out", in a row. The last step is named "stage", and the
// others "step0", "step1", ... A `depth` is that of the rings at both ends.
Pipeline row(const std::string& dtype, u32 size, const std::vector<Step>& steps, u32 depth = 0);
Pipeline row(const std::string& dtype, Shape frame, const std::vector<Step>& steps, u32 depth = 0);
// "in" feeds each step, and "step0" feeds "out0", and so on.
Pipeline fan(const std::string& dtype, u32 size, const std::vector<Step>& steps);
Pipeline fan(const std::string& dtype, Shape frame, const std::vector<Step>& steps);

// A result. A struct gives a value for each of its columns.
struct Reply {
  u64 sequence;
  u32 flags;
  Numbers values;
};

// A run whose every wait has a deadline. Its calls throw when that passes, or the run fails.
class StageHarness {
 public:
  // `result_type` is that of every output's elements: a number's, "crossing" or "centroid". Any
  // other makes `take` throw.
  StageHarness(const Pipeline& pipeline, const RunOptions& options, std::string result_type);

  void push(const Numbers& record) const;
  void lose_record() const;
  Reply take(const std::string& sink = "out") const;
  Numbers take_as(const std::string& type, const std::string& sink) const;
  Numbers answer(const Numbers& record) const;
  // Ends the stream, and returns the results that are left.
  std::vector<Reply> finish() const;

  void set(const Settings& settings, const std::string& node = "stage") const {
    run_.set(node, settings);
  }
  // The message with which `set` refuses the settings.
  std::string refusal(const Settings& settings) const;

 private:
  Reply reply(const std::string& type, const std::string& sink, Status* status) const;

  headrace::Run run_;
  std::string sample_type_;
  std::string result_type_;
};

class StageTest : public OnEveryBackend {
 protected:
  static StageHarness start(const Pipeline& pipeline, const std::string& result_type);
  // The message with which a run refuses the pipeline.
  static std::string refusal(const Pipeline& pipeline);
  // The settings for a warp or one thread, and for three blocks or threads.
  static std::vector<Settings> on_each_team(const Settings& settings);
};

// Whole numbers from `least` to `most`, the same for each seed.
Numbers noise(u32 size, double least, double most, u32 seed = 0);
Numbers as_float32(Numbers numbers);

// Names the first difference. NaN matches NaN.
testing::AssertionResult same(const Numbers& got, const Numbers& wanted, double tolerance = 0);
// Whether a message names the node "stage", and then has both parts.
testing::AssertionResult says(const std::string& message, const std::string& fault,
                              const std::string& cure);

}  // namespace headrace::test
