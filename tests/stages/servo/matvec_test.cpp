// Tests the `matvec` stage.
#include <thread>

#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

Numbers product(const Numbers& matrix, const Numbers& vector) {
  Numbers result(matrix.size() / vector.size());
  for (u64 i = 0; i < matrix.size(); ++i) {
    result[i / vector.size()] += matrix[i] * vector[i % vector.size()];
  }
  return result;
}

class Matvecs : public StageTest {
 protected:
  // Small whole numbers make every sum exact, in any order.
  static void expect_product(const char* dtype, const char* result_type, Shape shape,
                             Settings settings = {}) {
    const Numbers matrix = noise(shape.size(), -9, 9);
    settings.emplace("matrix", Value(matrix, shape.columns));
    const StageHarness harness =
        start(row(dtype, shape.columns, {{"matvec", settings}}), result_type);
    for (u32 n = 1; n < 4; ++n) {
      const Numbers record = noise(shape.columns, 0, 99, n);
      EXPECT_TRUE(same(harness.answer(record), product(matrix, record)))
          << shape.rows << " x " << shape.columns;
    }
  }
};

TEST_P(Matvecs, small_matrices_of_any_shape_give_the_product) {
  for (const Shape shape : {Shape{1, 1}, {301, 3}, {7, 19}, {64, 64}}) {
    expect_product("float32", "float32", shape);
  }
}

TEST_P(Matvecs, a_product_that_is_not_finite_is_flagged_and_counted) {
  for (const u32 columns : {2, 600}) {
    Numbers matrix(u64{columns} * 300, 0);
    matrix.back() = 1e30;
    const Settings settings{{"matrix", Value(matrix, columns)}, {"lanes", 3}, {"replicas", 1}};
    const headrace::Run run(row("float32", columns, {{"matvec", settings}}), options());
    u64 flagged = 0;
    // The last sample overflows in the last row alone.
    for (const auto& [first, last] : {std::pair{nan, 1.0}, {1, 1}, {-inf, 1}, {1, 1e30}}) {
      std::vector<float> record(columns, float(first));
      record.back() = float(last);
      ASSERT_EQ(run.writer<float>("in").push(record), Status::ok);
      const bool is_sound = first == 1 && last == 1;
      EXPECT_EQ(run.reader<float>("out").take(wait_limit).flags,
                is_sound ? 0 : RecordFlag::has_nan);
      EXPECT_EQ(run.counters().with_nan, flagged += is_sound ? 0 : 1);
    }
  }
}

TEST_P(Matvecs, long_rows_give_the_product) {
  for (const Shape shape : {Shape{1, 5001}, {13, 516}, {101, 1028}}) {
    expect_product("float32", "float32", shape);
  }
}

TEST_P(Matvecs, integers_are_multiplied_in_a_type_that_holds_them) {
  expect_product("uint8", "float32", {9, 68});
  expect_product("int32", "float64", {9, 131});
}

TEST_P(Matvecs, every_team_gives_the_product) {
  for (const Settings& team : on_each_team({}))
    expect_product("float32", "float32", {37, 604}, team);
  expect_product("float32", "float32", {37, 604}, {{"lanes", 5}});
}

TEST_P(Matvecs, a_matrix_too_large_for_the_chip_gives_the_product) {
  expect_product("float32", "float32", {203, 700}, {{"lanes", 2}});
}

// Most of these rows begin in the middle of a GPU's load, and so do the lanes' shares.
TEST_P(Matvecs, a_float16_matrix_gives_the_product_in_float32) {
  const Settings half{{"precision", "float16"}};
  expect_product("float64", "float32", {11, 21}, half);
  expect_product("float32", "float32", {43, 1077}, {{"precision", "float16"}, {"lanes", 3}});
  expect_product("uint16", "float32", {9, 19078}, half);
  const Settings huge{{"precision", "float16"}, {"matrix", 70000}};
  EXPECT_TRUE(says(refusal(row("float32", 1, {{"matvec", huge}})), "matrix", "70000"));
}

TEST_P(Matvecs, fractions_agree_with_float64) {
  Numbers matrix = noise(37 * 604, -1000, 1000);
  Numbers record = noise(604, -1000, 1000, 1);
  for (Numbers* numbers : {&matrix, &record}) {
    for (double& number : *numbers) number = float(number / 777);
  }
  const StageHarness harness = start(
      row("float32", 604, {{"matvec", {{"matrix", Value(matrix, 604)}, {"lanes", 5}}}}), "float32");
  EXPECT_TRUE(same(harness.answer(record), product(matrix, record), 1e-4));
}

// Version v has v + 1 in every place, so a command shows any mixture of two matrices.
TEST_P(Matvecs, a_matrix_is_swapped_whole_in_a_closed_loop) {
  constexpr u32 rows = 41;
  constexpr u32 columns = 300;
  const auto matrix_of = [](u32 version) {
    return Value(Numbers(u64{rows} * columns, version + 1));
  };
  const headrace::Run run(
      row("float32", columns,
          {{"matvec", {{"matrix", matrix_of(0)}, {"lanes", 3}}}, {"integrator"}}),
      options());
  const std::jthread changer([&] {
    for (u32 version = 1; version <= 20; ++version)
      run.set("step0", {{"matrix", matrix_of(version)}});
  });
  std::vector<float> record(columns);
  record.front() = record.back() = 0.5;
  double wanted = 0;
  for (u64 version = 0; version < 20;) {
    ASSERT_EQ(run.writer<float>("in").push(record), Status::ok);
    const Result<float> result = run.reader<float>("out").take(wait_limit);
    version = result.version;
    wanted -= double(version + 1);
    ASSERT_TRUE(same({result.values.begin(), result.values.end()}, Numbers(rows, float(wanted))));
  }
}

TEST_P(Matvecs, a_matrix_that_does_not_fit_the_record_is_refused) {
  const auto with = [](const Settings& settings) {
    return refusal(row("float32", 3, {{"matvec", settings}}));
  };
  EXPECT_TRUE(says(with({}), "needs `matrix`", "list of rows"));
  EXPECT_TRUE(says(with({{"matrix", Value(Numbers(6, 1), 2)}}), "row for each", "transpose"));
  EXPECT_TRUE(says(with({{"matrix", Value(Numbers(8, 1), 4)}}), "not as long", "column for each"));
  EXPECT_TRUE(says(with({{"matrix", Numbers{1, nan, 1}}}), "matrix", "nan"));
}

TEST_P(Matvecs, a_swap_to_another_shape_is_refused_and_changes_nothing) {
  const StageHarness harness = start(row("float32", 1, {{"matvec", {{"matrix", 3}}}}), "float32");
  EXPECT_TRUE(says(harness.refusal({{"matrix", Value(Numbers{1, 2}, 1)}}), "", "new run"));
  EXPECT_TRUE(same(harness.answer({2}), {6}));
}

HEADRACE_ON_EVERY_BACKEND(Matvecs);

}  // namespace
}  // namespace headrace::test
