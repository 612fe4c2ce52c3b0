// The fixture for the user's own buffers. It plays an acquisition board that writes records into
// them; in a GPU's memory, the copy engine does the writing.
#pragma once

#include "backend/backend_selection.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {

// "in" has the user's buffers, and feeds `step`, or "out" itself if that has no type.
inline Pipeline with_user_buffers(const std::string& place, const Value& shape, const Step& step,
                                  u32 depth = 0) {
  Pipeline pipeline;
  Node last =
      pipeline.add("in", "input", {{"dtype", "int32"}, {"shape", shape}, {"buffers", place}});
  ConnectionOptions into = step.into;
  into.depth = depth;
  if (!step.type.empty()) {
    const Node stage = pipeline.add("stage", step.type, step.settings);
    pipeline.connect(std::exchange(last, stage).out, stage.in, std::exchange(into, {}));
  }
  pipeline.connect(last.out, pipeline.add("out", "output").in, into);
  return pipeline;
}

class BoardTest : public StageTest {
 protected:
  static std::vector<std::string> places() {
    return on_gpu() ? std::vector<std::string>{"host", "gpu"} : std::vector<std::string>{"host"};
  }

  static std::shared_ptr<const detail::TeamMemory> board_for(const std::string& place) {
    if (place == "gpu") return detail::open_executors(options()).main().team_memory();
    return std::make_shared<detail::TeamMemory>();
  }

  // Every byte depends on the number.
  static std::vector<i32> record(u64 number, u32 size, i32 added = 0) {
    std::vector<i32> samples(size);
    for (u32 i = 0; i < size; ++i)
      samples[i] = i32((number * 7919 + i) * 0x1010107 % 0x7fff0000) + added;
    return samples;
  }

  static Result<i32> expect_record(const headrace::Run& run, u64 number, u32 size, i32 added) {
    const Result<i32> result = run.reader<i32>("out").take(wait_limit);
    EXPECT_EQ(result.sequence, number);
    EXPECT_TRUE(std::ranges::equal(result.values, record(number, size, added))) << number;
    return result;
  }
};

inline const Step add_one{"add", {{"amount", 1}}};

}  // namespace headrace::test
