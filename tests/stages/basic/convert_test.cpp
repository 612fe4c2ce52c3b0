// Tests the `convert` stage.
#include <array>
#include <cmath>

#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

class ConvertStage : public StageTest {};

struct IntegerType {
  const char* name;
  double least;
  double most;
};

constexpr std::array<IntegerType, 6> integer_types{{{"int8", -128, 127},
                                                    {"uint8", 0, 255},
                                                    {"int16", -32768, 32767},
                                                    {"uint16", 0, 65535},
                                                    {"int32", -2147483648.0, 2147483647},
                                                    {"uint32", 0, 4294967295}}};

TEST_P(ConvertStage, shifts_then_scales_then_offsets_on_every_team) {
  for (const Settings& settings : on_each_team({{"shift", 2}, {"gain", 0.1}, {"offset", -7}})) {
    Numbers record = noise(1001, -32768, 32767);
    record.front() = -32768;
    record.back() = 32767;
    Numbers wanted;
    for (const double sample : record) wanted.push_back(std::floor(sample / 4) * 0.1 - 7);
    const StageHarness harness = start(row("int16", 1001, {{"convert", settings}}), "float32");
    EXPECT_TRUE(same(harness.answer(record), as_float32(wanted)));
  }
}

TEST_P(ConvertStage, integers_round_to_even_and_saturate_and_nan_becomes_zero) {
  std::vector<Step> steps;
  Numbers record{0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 0.49999999999999994, nan};
  for (const double huge : {0x1p51, 0x1.8p52, 0x1p53, 0x1p63, 0x1p64, 1e308, inf}) {
    record.insert(record.end(), {huge, -huge});
  }
  for (const IntegerType& type : integer_types) {
    steps.push_back({"convert", {{"to", type.name}, {"replicas", 1}}});
    for (const double step : {-1.0, -0.5, 0.0, 0.5, 1.0}) {
      record.insert(record.end(), {type.least + step, type.most + step});
    }
  }
  const StageHarness harness = start(fan("float64", u32(record.size()), steps), "");
  harness.push(record);
  for (u32 i = 0; i < integer_types.size(); ++i) {
    const IntegerType& type = integer_types[i];
    Numbers wanted;
    for (const double value : record) {
      const double whole = std::isnan(value) ? 0 : std::nearbyint(value);
      wanted.push_back(std::fmin(std::fmax(whole, type.least), type.most));
    }
    EXPECT_TRUE(same(harness.take_as(type.name, "out" + std::to_string(i)), wanted)) << type.name;
  }
}

TEST_P(ConvertStage, float32_rounds_and_overflows_to_infinity_and_keeps_nan) {
  const StageHarness harness = start(row("float64", 7, {{"convert"}}), "float32");
  EXPECT_TRUE(same(harness.answer({16777217, 1e39, -1e39, 1e-50, 0x1p-149, -inf, nan}),
                   {16777216, inf, -inf, 0, 0x1p-149, -inf, nan}));
}

TEST_P(ConvertStage, unsigned_samples_shift_in_zeros_and_keep_all_their_bits) {
  const StageHarness harness =
      start(row("uint32", 3, {{"convert", {{"to", "float64"}}}}), "float64");
  const Numbers record{4294967295, 2147483648, 2147483647};
  EXPECT_TRUE(same(harness.answer(record), record));
  harness.set({{"shift", 31}});
  EXPECT_TRUE(same(harness.answer(record), {1, 1, 0}));
}

TEST_P(ConvertStage, every_type_converts_to_every_other) {
  constexpr std::array names{"int8",  "uint8",  "int16",   "uint16",
                             "int32", "uint32", "float32", "float64"};
  // A de Bruijn sequence, in which each type follows each once.
  std::vector<Step> steps;
  const auto go_to = [&](u32 type) {
    steps.push_back({"convert", {{"to", names[type]}, {"offset", 1}}});
  };
  for (u32 first = 0; first < names.size(); ++first) {
    go_to(first);
    for (u32 second = first + 1; second < names.size(); ++second) {
      go_to(first);
      go_to(second);
    }
  }
  const StageHarness harness = start(row("float64", 3, steps), "float64");
  EXPECT_TRUE(same(harness.answer({0, 17, 63}), {64, 81, 127}));
}

TEST_P(ConvertStage, all_but_the_type_changes_while_running) {
  const StageHarness harness = start(row("int16", 3, {{"convert"}}), "float32");
  harness.push({-5, 5, 100});
  harness.set({{"shift", 1}, {"gain", -2}, {"offset", 0.5}});
  EXPECT_TRUE(says(harness.refusal({{"to", "int8"}}), "`to` is fixed", "new run"));
  EXPECT_TRUE(says(harness.refusal({{"shift", 16}}), "leaves no bit", "lower it"));
  harness.push({-5, 5, 100});
  EXPECT_TRUE(same(harness.take().values, {-5, 5, 100}));
  EXPECT_TRUE(same(harness.take().values, {6.5, -3.5, -99.5}));
}

TEST_P(ConvertStage, bad_settings_and_structs_are_refused) {
  const auto with = [](const char* dtype, const Settings& settings) {
    return refusal(row(dtype, 8, {{"convert", settings}}));
  };
  EXPECT_TRUE(says(with("float32", {{"shift", 1}}), "for integers", "use `gain`"));
  EXPECT_TRUE(says(with("int8", {{"shift", 8}}), "leaves no bit", "lower it"));
  EXPECT_TRUE(says(with("int8", {{"to", "int64"}}), "\"int64\"", "uint32 or float32"));
  EXPECT_TRUE(says(with("int8", {{"gain", inf}}), "`gain`", "too large"));
  EXPECT_TRUE(says(with("int8", {{"offset", nan}}), "`offset`", "not a number"));
  EXPECT_TRUE(says(refusal(row("int8", 8, {{"peaks"}, {"convert"}})), "takes no", "plain numbers"));
}

HEADRACE_ON_EVERY_BACKEND(ConvertStage);

}  // namespace
}  // namespace headrace::test
