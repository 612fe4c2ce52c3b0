// Tests the `split` stage.
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

class SplitStage : public StageTest {
 protected:
  // Each channel has an output of its own name.
  static Pipeline into_channels(u32 size, u32 channels, Settings settings = {}) {
    Pipeline pipeline;
    const Node source = pipeline.add("in", "input", {{"dtype", "int16"}, {"shape", size}});
    settings.emplace("channels", channels);
    const Node stage = pipeline.add("stage", "split", settings);
    pipeline.connect(source.out, stage.in);
    for (u32 channel = 0; channel < channels; ++channel) {
      const std::string name = "out" + std::to_string(channel);
      pipeline.connect(stage.port(name), pipeline.add(name, "output").in);
    }
    return pipeline;
  }

  static void expect_channels(u32 length, u32 channels, const Settings& settings = {}) {
    const Numbers record = noise(length * channels, -32768, 32767);
    const StageHarness harness =
        start(into_channels(length * channels, channels, settings), "int16");
    harness.push(record);
    for (u32 channel = 0; channel < channels; ++channel) {
      Numbers wanted;
      for (u32 i = 0; i < length; ++i) wanted.push_back(record[i * channels + channel]);
      EXPECT_TRUE(same(harness.take("out" + std::to_string(channel)).values, wanted))
          << "channel " << channel << " of " << channels;
    }
  }
};

TEST_P(SplitStage, each_channel_gets_its_samples_on_every_team) {
  for (const Settings& team : on_each_team({})) expect_channels(1001, 3, team);
}

TEST_P(SplitStage, takes_from_1_to_16_channels) {
  for (const u32 channels : {1, 2, 4}) expect_channels(1001, channels);
  expect_channels(1, 16);
}

TEST_P(SplitStage, uneven_records_and_bad_counts_are_refused) {
  EXPECT_TRUE(says(refusal(into_channels(10, 3)), "gets 10 int16", "multiple of `channels`"));
  EXPECT_TRUE(says(refusal(into_channels(10, 0)), "`channels`", "from 1 to 16"));
  EXPECT_TRUE(says(refusal(into_channels(34, 17)), "`channels`", "from 1 to 16"));
  const StageHarness harness = start(into_channels(2002, 2), "int16");
  EXPECT_TRUE(says(harness.refusal({{"channels", 1}}), "`channels` is fixed", "new run"));
}

HEADRACE_ON_EVERY_BACKEND(SplitStage);

}  // namespace
}  // namespace headrace::test
