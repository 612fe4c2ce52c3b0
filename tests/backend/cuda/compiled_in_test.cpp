// Tests stages that are compiled in, and have Headrace's names or CUDA code.
#include "support/kernels.hpp"
#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

using CompiledIn = OnEveryBackend;
HEADRACE_ON_EVERY_BACKEND(CompiledIn);

TEST_P(CompiledIn, a_header_s_own_names_win_over_headrace_s) {
  const Stream stream(chain(words(2), "Gate"), options());
  EXPECT_EQ(stream.answer({10, 20}), (Words{15, 25}));
}

TEST_P(CompiledIn, a_cuda_only_stage_runs_there_and_is_refused_elsewhere) {
  const Pipeline pipeline = chain(words(2), "Doubled");
  if (on_gpu()) {
    EXPECT_EQ(Stream(pipeline, options()).answer({10, 20}), (Words{20, 40}));
  } else {
    EXPECT_THAT([&] { const Stream stream(pipeline, options()); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr("Doubled is cuda_only")));
  }
}

TEST(CompiledInKernels, compile_with_own_names_and_with_code_for_the_card_alone) {
  for (const char* type : {"Gate", "Doubled"}) expect_sound_kernel(chain(words(2), type), 90);
}

TEST(CompiledInKernels, the_catalogue_lists_only_the_back_ends_that_run_a_stage) {
  const std::vector<NodeTypeInfo> types = node_types();
  EXPECT_THAT(std::ranges::find(types, "Doubled", &NodeTypeInfo::name)->backends,
              testing::ElementsAre(Backend::cuda));
}

}  // namespace
}  // namespace headrace::test
