// Tests the errors for mistakes in setting a run up, and the choice of a back end.
#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const RunOptions on_cpu{.backend = Backend::cpu, .budget = 4};

std::string refusal(const Pipeline& pipeline, const RunOptions& options = on_cpu) {
  try {
    const Run run(pipeline, options);
  } catch (const InputError& error) {
    return error.what();
  }
  return "it started";
}

TEST(SetupErrors, a_bad_setting_names_the_node_the_value_and_the_cure) {
  EXPECT_THAT(refusal(chain(words(1), "add", {{"amount", "lots"}})),
              HasSubstr("stage: `amount` \"lots\" is not a whole number from"));
  EXPECT_THAT(refusal(chain(words(1), "add", {{"amuont", 1}})),
              HasSubstr("stage: \"amuont\" is not a parameter of add, which takes amount"));
  EXPECT_THAT(refusal(chain({{"shape", 1}}, "add")), HasSubstr("in: needs `dtype` and `shape`"));
  EXPECT_THAT(refusal(chain({{"dtype", "int8"}, {"shape", 1}}, "CountUp")), HasSubstr("int8"));
}

TEST(SetupErrors, sizes_past_the_limits_are_refused) {
  EXPECT_THAT(refusal(chain(words(1U << 29), "add")), HasSubstr("at most 268435456 samples"));
  EXPECT_THAT(refusal(chain(words(1U << 20), "add", {}, {.depth = 1U << 20})),
              HasSubstr("past the limit of 16 GiB"));
  EXPECT_THAT(refusal(chain(words(1), "add"), {.lease = 1us}), HasSubstr("100us or more"));
  EXPECT_THAT(refusal(chain(words(1), "add"), {.idle_timeout = 1ms}), HasSubstr("10ms or more"));
  EXPECT_THROW(chain(words(1), "add").check({.stall_timeout = 1ms}), InputError);
}

TEST(SetupErrors, a_placement_that_does_not_fit_is_refused) {
  EXPECT_THAT(refusal(chain(words(999), "add", {{"team_size", 5}})), HasSubstr("`budget`"));
  EXPECT_THAT(refusal(chain(words(999), "RunningTotal", {{"replicas", 2}})),
              HasSubstr("keeps state"));
}

TEST(SetupErrors, nodes_need_distinct_names_and_known_types) {
  Pipeline pipeline;
  const Node node = pipeline.add("a", "add");
  EXPECT_THAT([&] { pipeline.add("a", "add"); }, ThrowsMessage<InputError>(HasSubstr("taken")));
  EXPECT_THAT([&] { pipeline.add("b", "peeks"); }, ThrowsMessage<InputError>(HasSubstr("peaks")));
  EXPECT_THROW(pipeline.connect(node.in, node.out), InputError);
}

TEST(SetupErrors, an_end_of_the_wrong_type_or_name_is_refused) {
  const headrace::Run run(chain(words(1), "add"), on_cpu);
  EXPECT_THAT([&] { run.writer<float>("in"); },
              ThrowsMessage<InputError>(HasSubstr("carries uint32, not float32")));
  EXPECT_THROW(run.reader<u32>("in"), InputError);
}

TEST(SetupErrors, auto_takes_the_best_back_end_and_a_named_one_never_falls_back) {
  const Pipeline pipeline = chain(words(1), "add");
  const bool has_gpu = absence_of(Backend::cuda).empty();
  const headrace::Run run(pipeline);
  EXPECT_EQ(run.backend(), has_gpu ? Backend::cuda : Backend::cpu);
  EXPECT_THAT(run.description(), testing::StartsWith(has_gpu ? "cuda (" : "cpu ("));
  if (has_gpu) return;
  EXPECT_THAT([&] { headrace::Run(pipeline, {.backend = Backend::cuda}); },
              ThrowsMessage<Error>(HasSubstr("cannot use CUDA")));
}

}  // namespace
}  // namespace headrace::test
