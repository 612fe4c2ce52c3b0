// Tests a type of node that generates its stage from its inputs' formats and the processor's size.
#include <filesystem>

#include "api/catalog.hpp"
#include "support/kernels.hpp"
#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

// Adds all of `b` to each element of `a`. This is the CPU's form, with lengths known at run time.
struct AddAll {
  static constexpr const char* inputs = "a|b";

  static const char* check(u32 /*a*/, u32 /*b*/) { return nullptr; }

  template <class Team>
  void run(Team team, In<u32> a, In<u8> b, Out<u32> out) const {
    for (const u32 i : team.indices(a.size())) {
      out[i] = a[i];
      for (u32 k = 0; k < b.size(); ++k) out[i] += b[k];
    }
  }
};

// The GPU's form has a term for each element of `b`.
detail::FoundCode generate_add_all(const Graph::Vertex& /*vertex*/,
                                   const detail::CodeRequest& request) {
  std::string sum = "a[i]";
  for (u32 k = 0; k < request.inputs.at("b").size(); ++k) sum += " + b[" + std::to_string(k) + "]";
  detail::FoundCode found{std::make_shared<detail::CodeOf<AddAll, void>>(),
                          {"AddAll", {{"headrace/stage.hpp", nullptr}}, "", ""}};
  found.source.generated =
      "struct AddAll { static constexpr u32 room = " +
      std::to_string(request.capacity().shared_bytes) +
      "; template <class Team> void run(Team team, In<u32> a, In<u8> b, Out<u32> out) const {"
      "for (const u32 i : team.indices(a.size())) out[i] = " +
      sum + "; } };";
  return found;
}

Pipeline adding_all(u32 terms) {
  [[maybe_unused]] static const bool added = [] {
    detail::add_node_type({{"add_all", "", {}, {}, {}}, {}, generate_add_all, {}});
    return true;
  }();
  Pipeline pipeline;
  pipeline.add("terms", "input", {{"dtype", "uint8"}, {"shape", terms}});
  pipeline.add("in", "input", words(2));
  pipeline.add("sum", "add_all");
  pipeline.add("out", "output");
  pipeline.connect({"terms", "out"}, {"sum", "b"});
  pipeline.connect({"in", "out"}, {"sum", "a"});
  pipeline.connect({"sum", "out"}, {"out", "in"});
  return pipeline;
}

using GeneratedStage = OnEveryBackend;
HEADRACE_ON_EVERY_BACKEND(GeneratedStage);

TEST_P(GeneratedStage, takes_two_inputs_of_unlike_formats) {
  const Stream stream(adding_all(3), options());
  const Writer<u8> terms = stream.run.writer<u8>("terms");
  ASSERT_EQ(terms.push(std::vector<u8>{1, 2, 4}, {}, wait_limit), Status::ok);
  EXPECT_EQ(stream.answer({10, 20}), (Words{17, 27}));
}

TEST(GeneratedKernels, are_sized_for_the_card_and_cached_by_their_text) {
  const std::filesystem::path folder =
      testing::TempDir() + "headrace-generated-" + std::to_string(getpid());
  const detail::KernelCache cache(folder);
  for (const u32 terms : {3, 4, 3}) {
    const detail::Plan plan = plan_for_gpu(adding_all(terms));
    EXPECT_THAT(std::ranges::find(plan.checked.nodes, "sum", &detail::CheckedNode::name)
                    ->stage.source.generated,
                testing::ContainsRegex("room = [1-9]"));
    EXPECT_THAT(detail::cached_kernel(plan, 90, cache).cubin, testing::HasSubstr("ELF"));
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 2);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace headrace::test
