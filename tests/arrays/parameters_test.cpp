// Tests array parameters in a run: their types, where they come from, and who owns them.
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <headrace/remote_run.hpp>

#include "run/foreign_calls.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

class ArrayParameters : public StageTest {
 protected:
  static Pipeline look_up(const Settings& settings = {}) {
    return row("uint32", 1, {{"LookUp", settings}});
  }

  static Numbers answer(const headrace::Run& run, u32 index) {
    EXPECT_EQ(run.writer<u32>("in").push(std::vector{index}, {}, wait_limit), Status::ok);
    const Result<double> result = run.reader<double>("out").take(wait_limit);
    return {result.values.begin(), result.values.end()};
  }

  static RunOptions named() {
    RunOptions with_name = options();
    with_name.name = "arrays-" + std::to_string(getpid());
    return with_name;
  }
};
HEADRACE_ON_EVERY_BACKEND(ArrayParameters);

TEST_P(ArrayParameters, take_halves_complex_numbers_and_every_digit_of_an_integer) {
  const headrace::Run run(look_up({{"halves", "1,0.1"}, {"waves", Value::List{1, 2}}}), named());
  EXPECT_TRUE(same(answer(run, 1), {0.0999755859375, 2, 0, 0}));
  run.set("stage",
          {{"waves", std::vector<c128>{{1, 2}, {3, 4}}}, {"keys", std::vector<u64>{0, ~u64{0}}}});
  EXPECT_TRUE(same(answer(run, 1), {0.0999755859375, 3, 4, 615}));
  RemoteRun(named().name)
      .set({{"stage",
             {{"halves", std::vector<f16>{1, 2.5}},
              {"waves", std::vector<c64>{{1, 2}, {5, 6}}},
              {"keys", std::vector<i64>{0, 9007199254740993}}}}});
  EXPECT_TRUE(same(answer(run, 1), {2.5, 5, 6, 993}));
}

TEST_P(ArrayParameters, that_are_refused_change_nothing) {
  const StageHarness harness = start(look_up({{"halves", 1}}), "float64");
  EXPECT_TRUE(
      says(harness.refusal({{"halves", std::vector<f16>{101}}}), "`halves`", "100 or less"));
  EXPECT_TRUE(says(harness.refusal({{"halves", std::vector<c64>{1}}}), "`halves` holds complex64",
                   "real numbers"));
  EXPECT_TRUE(same(harness.answer({0}), {1, 0, 0, 0}));
}

TEST_P(ArrayParameters, may_be_changed_by_their_lender_once_the_call_has_returned) {
  std::vector<u64> keys(300'000, 1);
  const Pipeline pipeline = look_up({{"keys", Value::List{Value::borrow(keys)}}});
  keys.back() = 0;
  const headrace::Run run(pipeline, options());
  EXPECT_EQ(answer(run, 299'999).back(), 1);
  for (u32 version = 2; version < 12; ++version) {
    keys.back() = version;
    run.set("stage", {{"keys", Value::borrow(keys)}});
    keys.back() = 0;
    run.set("stage", {{"halves", version}});
    EXPECT_TRUE(same(answer(run, 299'999), {double(version), 0, 0, double(version)}));
  }
}

TEST_P(ArrayParameters, are_read_from_a_file_in_its_own_type) {
  const std::string path = testing::TempDir() + named().name;
  std::ofstream(path) << std::string(8, '\0') << std::string(7, '\xff') << '\xfe';
  const auto file = [&](const char* dtype) {
    return Value::Table{{"path", path}, {"dtype", dtype}, {"big_endian", true}};
  };
  const headrace::Run run(look_up({{"keys", file("uint64")}}), options());
  EXPECT_EQ(answer(run, 1).back(), 614);
  std::ofstream(path) << std::string("\x40\0\0\0\x40\x40\0\0", 8);
  run.set("stage", {{"waves", file("complex64")}});
  EXPECT_TRUE(same(answer(run, 1), {0, 2, 3, 614}));
  EXPECT_THAT([&] { run.set("stage", {{"keys", file("complex64")}}); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("\" holds complex64")));
  std::filesystem::remove(path);
}

TEST(ArrayOnGpu, is_refused_by_a_run_that_does_not_use_the_gpu) {
  const headrace::Run run(row("uint32", 1, {{"LookUp"}}), {.backend = Backend::cpu});
  const u64 key = 0;
  EXPECT_THAT([&] { run.set("stage", {{"keys", Value::on_gpu(&key, 1)}}); },
              testing::ThrowsMessage<InputError>(
                  testing::StartsWith("stage: `keys` lies on a GPU, but this run does not use")));
}

class ArraysOnTheCard : public ArrayParameters {};
constexpr std::array only_the_card{Target{Backend::cuda}};
HEADRACE_ON(only_the_card, ArraysOnTheCard);

TEST_P(ArraysOnTheCard, are_copied_and_checked_by_add_by_set_and_by_a_remote_set) {
  static constexpr u32 count = 3'000'000;
  enter_primary_context();
  u32* memory = nullptr;
  cuda("cuMemAlloc_v2", &memory, count * sizeof(u32));
  const auto fill = [&](u32 number) {
    cuda("cuMemcpyHtoD_v2", memory, std::vector<u32>(count, number).data(), count * sizeof(u32));
    cuda("cuStreamSynchronize", nullptr);
  };
  const Settings keys{{"keys", Value::on_gpu(memory, count)}};
  fill(1);
  const Pipeline pipeline = look_up(keys);
  fill(2);
  {
    const headrace::Run run(pipeline, named());
    EXPECT_EQ(answer(run, count - 1).back(), 1);
    run.set("stage", keys);
    fill(300);
    EXPECT_EQ(answer(run, count - 1).back(), 2);
    RemoteRun(named().name).set({{"stage", keys}});
    EXPECT_EQ(answer(run, count - 1).back(), 300);

    const auto expect_refused = [&](const Value& halves, const char* words) {
      EXPECT_THAT([&] { run.set("stage", {{"halves", halves}}); },
                  testing::ThrowsMessage<InputError>(testing::HasSubstr(words)));
    };
    expect_refused(keys.at("keys"), "100 or less");
    expect_refused(Value::on_gpu(memory, u64{count} * 1000), "one allocation");
    expect_refused(Value::on_gpu(&count, 1), "one allocation");
  }
  cuda("cuMemFree_v2", memory);
}

}  // namespace
}  // namespace headrace::test
