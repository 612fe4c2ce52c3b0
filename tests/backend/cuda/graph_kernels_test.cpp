// Tests that NVRTC compiles every kind of ring end and team. None of this needs a GPU.
#include "api/assemble.hpp"
#include "backend/backend_selection.hpp"
#include "backend/cuda/compiler.hpp"
#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

// `team` is the setting of each stage on the GPU.
Pipeline with_every_end(u32 size, const Settings& team) {
  const auto on_team = [&](Settings settings) {
    settings.insert(team.begin(), team.end());
    return settings;
  };
  return graph({input("in", size),
                {"loop", "Mix", team},
                {"guard", "Guard"},
                {"total", "Total"},
                {"cut", "Cut", on_team({{"ranges", "0-1,1-2"}, {"lanes", 2}})},
                {"both", "Append", team},
                {"route", "Route"},
                {"host", "Prefix", {{"backend", "cpu"}}},
                {"say", "Say", team},
                input("long", 300),
                {"split", "Affine", {{"lanes", 2}}},
                output("w"),
                output("x"),
                output("y"),
                output("z")},
               {{"in -> loop.left -> guard -> total -> cut -> both.left -> route"},
                {"total -> loop.right", {.delay = true}},
                {"total -> both.right", {.policy = Policy::drop}},
                {"route.out0 -> x"},
                {"cut -> host -> y"},
                {"in -> say", {.policy = Policy::latest, .window = size + 1}},
                {"cut -> z"},
                {"long -> split -> w"}});
}

void expect_sound_code(u32 size, const Settings& team, int architecture) {
  using namespace detail;
  using testing::HasSubstr;
  using testing::Not;
  const Plan plan = make_plan(assemble(GraphAccess::of(with_every_end(size, team))).checked,
                              {{}, {{gpu_capacity({})}}}, true);
  std::vector<RingMode> modes;
  for (const RolePlan& role : plan.roles) {
    if (!role.on_gpu()) continue;
    for (u32 i = 0; i < role.in_rings.size(); ++i) modes.push_back(plan.in_mode(role, i));
    for (u32 i = 0; i < role.out_rings.size(); ++i) modes.push_back(plan.out_mode(role, i));
  }
  // The other kinds are compiled with the users' buffers and kernels.
  for (const auto test : {&RingMode::has_body, &RingMode::in_pieces, &RingMode::in_parts,
                          &RingMode::is_queue, &RingMode::drops, &RingMode::keeps_latest}) {
    EXPECT_TRUE(std::ranges::any_of(modes, test));
  }
  EXPECT_TRUE(std::ranges::any_of(modes, [](RingMode mode) { return mode.is_remote; }));
  EXPECT_TRUE(std::ranges::any_of(modes, [](RingMode mode) { return mode.is_delayed(); }));
  EXPECT_TRUE(std::ranges::any_of(modes, [](RingMode mode) { return mode.is_narrow; }));

  const std::string ptx = ptx_of(plan, architecture);
  EXPECT_THAT(ptx, HasSubstr("ld.acquire.sys"));
  EXPECT_THAT(ptx, Not(HasSubstr(".volatile")));
  EXPECT_THAT(ptx, Not(testing::ContainsRegex("(atom|red)[a-z.]*\\.sys")));
}

TEST(GraphKernels, every_end_compiles_for_warps) { expect_sound_code(3, {{"team", "warp"}}, 75); }
TEST(GraphKernels, every_end_compiles_for_blocks) {
  expect_sound_code(1000, {{"team", "block"}}, 90);
}
TEST(GraphKernels, every_end_compiles_for_several_blocks) {
  expect_sound_code(20'000, {{"team_size", 2}}, 90);
}

TEST(GraphKernels, each_gpu_has_a_kernel_of_its_own_stages) {
  using namespace detail;
  const Pipeline pipeline = graph(
      {input("in", 3000), {"f", "Prefix"}, {"g", "Say", {{"device", 1}}}}, {{"in -> f -> g"}});
  const Machine machine{{}, {{gpu_capacity({}), 0, {2}}, {gpu_capacity({}), 1, {1}}}};
  const Plan plan = make_plan(assemble(GraphAccess::of(pipeline)).checked, machine, true);
  // What the first writes into the second's memory needs more than a fence within its own GPU.
  EXPECT_TRUE(plan.out_mode(plan.roles[1], 0).is_remote);
  EXPECT_NE(ptx_of(plan, 90, 1), ptx_of(plan, 90, 2));
}

}  // namespace
}  // namespace headrace::test
