// Tests that saturation, NaN and incomplete records reach the result through the built-in stages.
#include <headrace/stages/frames/spot.hpp>

#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

constexpr u32 saturated = RecordFlag::saturated;
constexpr u32 has_nan = RecordFlag::has_nan;

// A record that is 10, except in one place.
Numbers with_one(u32 size, u32 at, double value) {
  Numbers record(size, 10);
  record[at] = value;
  return record;
}

class TravellingFlags : public StageTest {
 protected:
  static u32 flags_of(const StageHarness& harness, const Numbers& record) {
    harness.push(record);
    return harness.take().flags;
  }

  static Pipeline behind(Settings input, const std::vector<Step>& steps) {
    Pipeline pipeline;
    Node last = pipeline.add("in", "input", std::move(input));
    for (u32 i = 0; i < steps.size(); ++i) {
      const Node next = pipeline.add("step" + std::to_string(i), steps[i].type, steps[i].settings);
      pipeline.connect(last.out, next.in);
      last = next;
    }
    pipeline.connect(last.out, pipeline.add("out", "output").in);
    return pipeline;
  }

  struct Reading {
    Step step;
    std::string result_type;
  };

  // The stages that compute with samples, set for records of 8. `peaks` has tests of its own.
  static std::vector<Reading> readings() {
    return {{{"average", {{"records", 1}}}, "float32"},
            {{"bad_pixels"}, "float32"},
            {{"baseline"}, "float32"},
            {{"binning", {{"width", 2}}}, "float32"},
            {{"centroid"}, "centroid"},
            {{"centroid", {{"windows", "0,0,8,1"}}}, "centroid"},
            {{"cfd", {{"threshold", 1}}}, "crossing"},
            {{"convert"}, "float32"},
            {{"convolve", {{"kernel", "1,1,1"}}}, "float32"},
            {{"correct"}, "float32"},
            {{"decimate", {{"method", "mean"}}}, "float32"},
            {{"fir", {{"taps", "1,1"}}}, "float32"},
            {{"histogram", {{"reset", true}}}, "uint64"},
            {{"integrator"}, "float32"},
            {{"matvec", {{"matrix", "1,1,1,1,1,1,1,1"}}}, "float32"},
            {{"slopes", {{"windows", "0,0,8,1"}}}, "float32"},
            {{"slopes", {{"windows", "0,0,8,1"}, {"flat", 2}}}, "float32"},
            {{"threshold"}, "float32"}};
  }
};

TEST_P(TravellingFlags, every_stage_flags_a_sample_at_the_sources_full_scale) {
  for (const auto& [step, result_type] : readings()) {
    const StageHarness harness = start(
        behind({{"dtype", "uint16"}, {"shape", 8}, {"full_scale", 4095}}, {step}), result_type);
    EXPECT_EQ(flags_of(harness, with_one(8, 7, 4095)), saturated) << step.type;
    EXPECT_EQ(flags_of(harness, with_one(8, 7, 4094)), 0) << step.type;
    EXPECT_EQ(flags_of(harness, with_one(8, 7, 0)), 0) << step.type;
  }
}

TEST_P(TravellingFlags, every_stage_flags_nan) {
  for (const auto& [step, result_type] : readings()) {
    const StageHarness harness = start(row("float32", 8, {step}), result_type);
    EXPECT_EQ(flags_of(harness, with_one(8, 7, nan)), has_nan) << step.type;
    EXPECT_EQ(flags_of(harness, with_one(8, 7, 1e9)), 0) << step.type;
  }
}

TEST_P(TravellingFlags, any_member_of_a_team_can_find_them) {
  for (const Settings& settings : on_each_team({{"threshold", 100}})) {
    const StageHarness harness = start(row("int16", 3001, {{"cfd", settings}}), "crossing");
    for (const u32 at : {0, 1500, 3000}) {
      EXPECT_EQ(flags_of(harness, with_one(3001, at, -32768)), saturated);
      EXPECT_EQ(flags_of(harness, with_one(3001, at, -32767)), 0);
    }
  }
}

TEST_P(TravellingFlags, a_saturated_pixel_passes_a_stage_into_the_centroid) {
  for (const Step& step : {Step{"binning", {{"width", 2}, {"height", 2}}}, Step{"threshold"}}) {
    for (const Settings& settings : {Settings{}, Settings{{"windows", "0,0,2,2"}}}) {
      const StageHarness harness =
          start(row("uint16", Shape{4, 4}, {step, {"centroid", settings}}), "centroid");
      for (const bool is_saturated : {true, false}) {
        harness.push(with_one(16, 5, is_saturated ? 65535 : 65534));
        const Reply reply = harness.take();
        EXPECT_EQ(reply.flags, is_saturated ? saturated : 0);
        EXPECT_EQ(reply.values.back(), is_saturated ? CentroidFlag::saturated_earlier : 0);
      }
    }
  }
}

TEST_P(TravellingFlags, stages_that_only_move_samples_leave_them_to_the_next) {
  const std::vector<Step> movers{
      {"roi", {{"width", 4}}}, {"decimate"}, {"split", {{"channels", 1}}}};
  for (const Step& step : movers) {
    const StageHarness harness = start(
        behind({{"dtype", "uint16"}, {"shape", 8}, {"full_scale", 4095}}, {step, {"centroid"}}),
        "centroid");
    EXPECT_EQ(harness.answer(with_one(8, 2, 4095)).back(), CentroidFlag::saturated) << step.type;
    EXPECT_EQ(flags_of(harness, with_one(8, 7, 4095)), step.type == "split" ? saturated : 0);
  }
}

TEST_P(TravellingFlags, unpacked_pixels_end_with_their_format_and_not_with_its_bytes) {
  const Step unpack{"unpack", {{"format", "Mono12p"}, {"width", 2}, {"height", 1}}};
  const StageHarness harness = start(row("uint8", 3, {unpack, {"centroid"}}), "centroid");
  EXPECT_EQ(flags_of(harness, {0xFF, 0x0F, 0}), saturated);
  EXPECT_EQ(flags_of(harness, {0xFF, 0x0E, 0xFF}), 0);
}

TEST_P(TravellingFlags, a_masked_or_bad_pixel_does_not_flag_its_frame) {
  const Settings flat{{"flat", "1,1,0,1"}};
  const std::vector<Reading> maskers{
      {{"bad_pixels", {{"pixels", "2,0"}}}, "float32"},
      {{"correct", flat}, "float32"},
      {{"centroid", flat}, "centroid"},
      {{"slopes", {{"windows", "0,0,4,1"}, {"flat", "1,1,0,1"}}}, "float32"},
      {{"slopes", {{"windows", "0,0,2,1,2,0,2,1"}, {"valid", "1,0"}}}, "float32"}};
  for (const auto& [step, result_type] : maskers) {
    for (const bool is_float : {false, true}) {
      const StageHarness harness =
          start(row(is_float ? "float32" : "uint8", 4, {step}), result_type);
      const double doubtful = is_float ? nan : 255;
      EXPECT_EQ(flags_of(harness, with_one(4, 2, doubtful)), 0) << step.type;
      EXPECT_EQ(flags_of(harness, with_one(4, 0, doubtful)), is_float ? has_nan : saturated)
          << step.type;
    }
  }
}

TEST_P(TravellingFlags, slopes_take_a_saturation_of_their_own) {
  const StageHarness harness = start(
      row("uint16", 4, {{"slopes", {{"windows", "0,0,4,1"}, {"saturation", 900}}}}), "float32");
  EXPECT_EQ(flags_of(harness, with_one(4, 1, 900)), saturated);
  EXPECT_EQ(flags_of(harness, with_one(4, 1, 899)), 0);
}

TEST_P(TravellingFlags, the_integrator_holds_on_an_incomplete_record) {
  const headrace::Run run(row("float32", 1, {{"integrator"}}), options());
  Numbers commands;
  for (const float error : {0.F, 100.F, 0.F, 1.F, 100.F}) {
    const u32 flags = error == 100 ? RecordFlag::incomplete : 0;
    ASSERT_EQ(run.writer<float>("in").push(std::array{error}, {.flags = flags}), Status::ok);
    const Result<float> result = run.reader<float>("out").take(wait_limit);
    ASSERT_TRUE(result);
    EXPECT_EQ(result.flags, flags);
    commands.push_back(result.values[0]);
  }
  EXPECT_TRUE(same(commands, {0, 0, 0, -1, -1}));
}

TEST_P(TravellingFlags, the_integrator_holds_on_a_nan_that_an_earlier_stage_has_hidden) {
  const StageHarness harness =
      start(row("float32", 2, {{"convert", {{"to", "int16"}}}, {"integrator"}}), "float32");
  EXPECT_TRUE(same(harness.answer({1, 1}), {-1, -1}));
  EXPECT_TRUE(same(harness.answer({nan, 100}), {-1, -1}));
  EXPECT_TRUE(same(harness.answer({1, 1}), {-2, -2}));
}

TEST_P(TravellingFlags, the_integrator_follows_a_saturated_record) {
  const StageHarness harness = start(row("int8", 1, {{"integrator"}}), "float32");
  EXPECT_TRUE(same(harness.answer({127}), {-127}));
}

TEST_P(TravellingFlags, a_histogram_of_peaks_gives_what_it_has_at_the_end) {
  const Step histogram{"histogram", {{"bins", 2}, {"max", 10}, {"records", 4}}};
  const StageHarness harness = start(row("int16", 9, {{"peaks"}, histogram}), "uint64");
  for (u32 n = 0; n < 3; ++n) harness.push({0, 1, 5, 1, 0, 2, 7, 2, 0});
  const std::vector<Reply> replies = harness.finish();
  ASSERT_EQ(replies.size(), 1);
  EXPECT_EQ(replies[0].flags, RecordFlag::partial);
  EXPECT_TRUE(same(replies[0].values, {0, 6, 0, 0, 0}));
}

TEST_P(TravellingFlags, an_average_gives_what_it_has_at_the_end_with_its_records_flags) {
  for (const double middle : {2, 127}) {
    const StageHarness harness = start(row("int8", 1, {{"average"}}), "float32");
    for (const double sample : {1.0, middle, 6.0}) harness.push({sample});
    const std::vector<Reply> replies = harness.finish();
    ASSERT_EQ(replies.size(), 1);
    EXPECT_EQ(replies[0].flags, RecordFlag::partial | (middle == 2 ? 0 : saturated));
    EXPECT_TRUE(same(replies[0].values, as_float32({(7 + middle) / 3})));
  }
}

HEADRACE_ON_EVERY_BACKEND(TravellingFlags);

}  // namespace
}  // namespace headrace::test
