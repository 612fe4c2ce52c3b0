// Tests that what OpenCL cannot run is refused, with the stage's name and a cure.
#include <gmock/gmock.h>

#include <headrace/resident.hpp>

#include "api/assemble.hpp"
#include "backend/opencl/program_text.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

class OpenclRefusals : public OnEveryBackend {
 protected:
  template <class... Parts>
  static void expect_refusal(const Pipeline& pipeline, Parts... parts) {
    const auto names_all = ThrowsMessage<InputError>(AllOf(HasSubstr(parts)...));
    EXPECT_THAT([&] { headrace::Run(pipeline, options()); }, names_all);
    EXPECT_THAT([&] { pipeline.check(options()); }, names_all);
  }
};
HEADRACE_ON(opencl_targets, OpenclRefusals);

TEST_P(OpenclRefusals, a_stage_without_a_body) {
  expect_refusal(row("float32", 8, {{"add"}, {"average"}}), "stage: average has no OpenCL body",
                 "`backend` to cpu");
}

TEST_P(OpenclRefusals, a_stage_with_two_outputs) {
  Pipeline pipeline;
  pipeline.connect(pipeline.add("in", "input", {{"dtype", "float32"}, {"shape", 8}}).out,
                   pipeline.add("two", "Pair").in);
  pipeline.connect({"two", "out0"}, pipeline.add("a", "output").in);
  pipeline.connect({"two", "out1"}, pipeline.add("b", "output").in);
  expect_refusal(pipeline, "two: ", "one input and one output");
}

TEST_P(OpenclRefusals, a_body_that_does_not_compile_with_its_line) {
  expect_refusal(row("float32", 8, {{"BadBody"}}), "stage: its OpenCL body", ":2:", "no_such_name");
}

TEST_P(OpenclRefusals, a_body_that_takes_too_much_or_resizes_twice) {
  for (const Numbers& record : {Numbers{65, 1}, Numbers{64, 2}}) {
    headrace::Run run(row("float32", 2, {{"Greedy"}}), options());
    const Writer<float> writer = run.writer<float>("in");
    ASSERT_EQ(writer.push(std::array{64.F, 1.F}), Status::ok);
    ASSERT_EQ(writer.push(std::array{float(record[0]), float(record[1])}), Status::ok);
    EXPECT_TRUE(run.wait(wait_limit));
    EXPECT_THAT([&] { run.stop(); }, ThrowsMessage<Error>(HasSubstr("stage: took more")));
    EXPECT_TRUE(run.reader<float>("out").take(wait_limit));
  }
}

TEST_P(OpenclRefusals, a_device_that_is_not_there_with_those_that_are) {
  RunOptions chosen = options();
  chosen.device = 99;
  EXPECT_THAT([&] { headrace::Run(row("float32", 8, {{"add"}}), chosen); },
              ThrowsMessage<InputError>(HasSubstr("no `device` 99; give 0 (")));
}

TEST(OpenclLimits, a_kernel_of_the_users_own_is_refused) {
  EXPECT_THAT([] { Resident({.backend = Backend::opencl}); },
              ThrowsMessage<InputError>(HasSubstr("no kernel of your own")));
}

std::string text_without_float64(const std::string& dtype, const std::string& type) {
  const Pipeline pipeline = row(dtype, 8, {{type}});
  const detail::AssembledPipeline assembled = detail::assemble(detail::GraphAccess::of(pipeline));
  return detail::opencl::program_text(assembled.checked.nodes[1].stage, {.name = "Plain"}, 1,
                                      false);
}

TEST(OpenclLimits, a_device_without_float64_refuses_what_needs_it) {
  const auto refused = ThrowsMessage<InputError>(HasSubstr("stage: works in float64, which Plain"));
  EXPECT_THAT([] { text_without_float64("int16", "peaks"); }, refused);
  EXPECT_THAT([] { text_without_float64("float64", "add"); }, refused);
}

TEST_P(OpenclRefusals, what_needs_no_float64_compiles_without_it) {
  for (const char* type : {"add", "RunningSums"}) {
    const std::string text = "#define double no_float64\n" + text_without_float64("float32", type);
    EXPECT_NO_THROW(detail::opencl::Device::get(0).kernel(text, false));
  }
}

TEST(OpenclLimits, a_type_of_node_lists_its_back_ends) {
  std::map<std::string, std::vector<Backend>> backends;
  for (const NodeTypeInfo& type : node_types()) backends[type.name] = type.backends;
  EXPECT_THAT(backends["peaks"],
              testing::ElementsAre(Backend::cuda, Backend::cpu, Backend::opencl));
  EXPECT_THAT(backends["fir"], testing::ElementsAre(Backend::cuda, Backend::cpu));
  EXPECT_THAT(backends["csv"], testing::IsEmpty());
}

}  // namespace
}  // namespace headrace::test
