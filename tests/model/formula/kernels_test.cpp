// Tests how formulas are planned for a GPU, and that NVRTC compiles them. None of this needs a GPU.
#include "support/kernels.hpp"

#include <filesystem>

#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

Step formula_of(const std::string& text) { return {"formula", {{"formula", text}}}; }

// "a" and "b" feed "stage".
Pipeline joined_in(const Step& step, const Settings& a, const Settings& b,
                   ConnectionOptions into_b = {}) {
  Pipeline pipeline;
  const Node stage = pipeline.add("stage", step.type, step.settings);
  pipeline.connect(pipeline.add("a", "input", a).out, stage.in);
  pipeline.connect(pipeline.add("b", "input", b).out, stage.port("b"), into_b);
  pipeline.connect(stage.out, pipeline.add("out", "output").in);
  return pipeline;
}

detail::RolePlan only_gpu_role(const Pipeline& pipeline) {
  std::vector<detail::RolePlan> roles = plan_for_gpu(pipeline).roles;
  std::erase_if(roles, [](const detail::RolePlan& role) { return !role.on_gpu(); });
  EXPECT_EQ(roles.size(), 1);
  return roles.at(0);
}

TEST(FormulaPlans, fuse_neighbours_and_give_long_records_lanes) {
  const detail::RolePlan maps = only_gpu_role(
      row("int16", 1 << 20, {formula_of("x + 1"), {"convert"}, formula_of("sqrt(x)")}));
  EXPECT_EQ(maps.nodes.size(), 3);
  EXPECT_GT(maps.lanes, 1);
  const Settings frame{{"dtype", "uint8"}, {"shape", "1024x1024"}};
  EXPECT_GT(only_gpu_role(joined_in(formula_of("a - b"), frame, frame)).lanes, 1);
}

TEST(FormulaKernels, work_in_float32_where_that_is_exact) {
  const std::string ptx = expect_sound_kernel(
      row("int16", 64, {formula_of("a % 3 * 100 + a // 7"), {"convert", {{"to", "int16"}}}}), 90);
  EXPECT_THAT(ptx, testing::HasSubstr("div.rn.f32"));
  EXPECT_THAT(ptx, testing::Not(testing::HasSubstr("div.rn.f64")));
}

TEST(FormulaKernels, compile_with_every_function_in_both_precisions) {
  std::string text = "a // 3 + a**a + atan2(a, 2) + hypot(a, 2) + clip(a, 0, 1) + (isnan(a) & 3)";
  for (const char* name :
       {"cbrt",  "expm1", "log",  "log1p", "log2",  "log10", "sigmoid", "tanh", "erf",   "erfc",
        "sin",   "cos",   "tan",  "asin",  "acos",  "atan",  "sinh",    "cosh", "asinh", "acosh",
        "atanh", "floor", "ceil", "trunc", "round", "sqrt",  "exp",     "abs"})
    text += std::string(" + ") + name + "(a)";
  const Step turn{"formula",
                  {{"formula", "z * w"}, {"with", Value::Table{{"w", std::vector<c64>{{0, 1}}}}}}};
  const Pipeline pipeline = row("float16", 64,
                                {formula_of(text),
                                 turn,
                                 formula_of("imag(z)"),
                                 {"convert", {{"to", "float64"}}},
                                 formula_of(text)});
  EXPECT_THAT(detail::ptx_of(plan_for_gpu(pipeline), 75), testing::HasSubstr("sqrt.rn.f64"));
}

TEST(FormulaKernels, compile_for_structs_and_counts_that_vary) {
  const Step pairs{"select", {{"where", "index % 2 == 0"}, {"columns", "index,height"}}};
  expect_sound_kernel(
      row("float32", 500,
          {{"peaks"},
           {"select", {{"where", "width < 9"}}},
           pairs,
           {"formula", {{"formula", "x * unit"}, {"with", Value::Table{{"unit", "1,2"}}}}},
           formula_of("1 // (x > 0)")}),
      90);
  expect_sound_kernel(row("float32", 64, {{"MakeEvents"}, formula_of("energy * place + kind")}),
                      90);
}

TEST(FormulaKernels, compile_for_inputs_of_unlike_formats) {
  const Settings times{{"dtype", "int64"}, {"shape", 100'000}};
  const Settings one{{"dtype", "uint8"}, {"shape", 1}};
  expect_sound_kernel(joined_in(formula_of("a * b - 5"), times, one), 90);
  expect_sound_kernel(joined_in(formula_of("a * b"), one, times, {.hold = true}), 90);
}

TEST(FormulaKernels, are_cached_by_their_meaning) {
  const std::filesystem::path folder =
      testing::TempDir() + "headrace-formulas-" + std::to_string(getpid());
  const detail::KernelCache cache(folder);
  for (const char* text : {"x + 3", "x + 4", "(other)+3"}) {
    const detail::Plan plan = plan_for_gpu(row("uint8", 4, {formula_of(text)}));
    EXPECT_THAT(detail::cached_kernel(plan, 90, cache).cubin, testing::HasSubstr("ELF"));
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 2);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace headrace::test
