// Tests how the planner splits frames among lanes, and what crosses the bus. None of this needs a
// GPU.
#include <algorithm>

#include "reference.hpp"
#include "support/kernels.hpp"

namespace headrace::test {
namespace {

constexpr Shape megapixel{1024, 1024};
constexpr u32 many_lanes = 8;

const detail::RolePlan& role_of(const detail::Plan& plan, const std::string& name) {
  for (const detail::RolePlan& role : plan.roles) {
    for (const u32 node : role.nodes) {
      if (plan.checked.nodes[node].name == name) return role;
    }
  }
  throw std::runtime_error("no role has " + name);
}

// The elements of a record that the source's readers fetch, each as often as it is fetched.
u64 fetched(const detail::Plan& plan) {
  const detail::RingPlan& ring = plan.rings[role_of(plan, "in").out_rings.at(0).ring];
  u64 count = 0;
  for (const detail::RingPlan::Reader reader : ring.readers) {
    const detail::RolePlan& role = plan.roles[reader.role];
    if (!role.has(detail::Trait::split)) count += ring.format.size();
    for (u32 lane = 0; role.has(detail::Trait::split) && lane < role.lanes; ++lane)
      count += role.shares_of(lane)->reads.size();
  }
  return count;
}

// Only the source's ring and the sink's are in the host's memory.
bool stays_on_gpu(const detail::Plan& plan) {
  return std::ranges::count(plan.rings, false, [](auto& ring) { return ring.spec.on_gpu(); }) == 2;
}

Step mono12p(Shape frame) {
  return {"unpack", {{"format", "Mono12p"}, {"width", frame.columns}, {"height", frame.rows}}};
}

TEST(FramePlans, a_chain_from_bytes_to_a_centroid_is_fused_and_fetches_each_byte_once) {
  const u32 bytes = megapixel.size() * 3 / 2;
  const Value ones = filled(megapixel, 1).value();
  const detail::Plan plan = plan_for_gpu(row("uint8", bytes,
                                             {mono12p(megapixel),
                                              {"correct", {{"dark", ones}, {"flat", ones}}},
                                              {"threshold", {{"threshold", 5}}},
                                              {"centroid"}}));
  EXPECT_EQ(plan.name_of(role_of(plan, "stage")), "step0 + step1 + step2 + stage");
  EXPECT_GE(role_of(plan, "stage").lanes, many_lanes);
  EXPECT_EQ(fetched(plan), bytes);
  EXPECT_TRUE(stays_on_gpu(plan));
}

TEST(FramePlans, each_stage_spreads_a_large_frame_and_fetches_it_once) {
  const std::vector<Step> steps{{"roi"},
                                {"binning", {{"width", 2}, {"height", 2}}},
                                {"correct", {{"dark", 1}}},
                                {"bad_pixels", {{"pixels", "1,1"}}},
                                {"threshold"},
                                {"convolve", {{"kernel", filled({3, 3}, 1).value()}}},
                                {"centroid"}};
  for (const Step& step : steps) {
    SCOPED_TRACE(step.type);
    const detail::Plan plan = plan_for_gpu(row("uint16", megapixel, {step}));
    EXPECT_GE(role_of(plan, "stage").lanes, many_lanes);
    EXPECT_EQ(fetched(plan), megapixel.size());
    EXPECT_TRUE(stays_on_gpu(plan));
  }
}

TEST(FramePlans, a_share_that_is_long_on_the_bus_comes_in_slices_that_fit_on_chip) {
  const detail::RolePlan role =
      role_of(plan_for_gpu(row("uint16", megapixel, {{"centroid"}})), "stage");
  EXPECT_GE(role.slices, 4);
  EXPECT_TRUE(role.has(detail::Trait::all_shared));
}

TEST(FramePlans, a_few_long_items_or_much_arithmetic_still_get_many_blocks) {
  const auto blocks = [](Shape frame, const Step& step) {
    return role_of(plan_for_gpu(row("uint16", frame, {step})), "stage").all_units();
  };
  EXPECT_GE(blocks(megapixel, {"binning", {{"width", 1024}, {"height", 256}}}), 60);
  EXPECT_GE(blocks({128, 128}, {"convolve", {{"kernel", filled({31, 31}, 1).value()}}}), 40);
  EXPECT_GE(blocks({1, 8000}, {"fir", {{"taps", Numbers(2000, 1)}}}), 60);
}

TEST(FramePlans, packed_rows_that_share_a_byte_stay_in_one_lane) {
  const Shape frame{1024, 1023};
  const detail::Plan plan = plan_for_gpu(row("uint8", frame.size() * 3 / 2, {mono12p(frame)}));
  EXPECT_GE(role_of(plan, "stage").lanes, many_lanes);
  EXPECT_EQ(fetched(plan), frame.size() * 3 / 2);
}

TEST(FramePlans, only_the_rows_of_a_region_are_fetched) {
  for (const u32 side : {2, 64, 512}) {
    const Step roi{"roi", {{"x", 300}, {"y", 400}, {"width", side}, {"height", side}}};
    EXPECT_LT(fetched(plan_for_gpu(row("uint16", megapixel, {roi, {"centroid"}}))), side * 1024);
    const u32 bytes = megapixel.size() * 3 / 2;
    EXPECT_LE(fetched(plan_for_gpu(row("uint8", bytes, {mono12p(megapixel), roi, {"centroid"}}))),
              side * 1536);
  }
}

TEST(FramePlans, only_the_rows_with_windows_are_fetched) {
  const Settings windows{{"windows", "0,100,8,8,500,100,8,8"}};
  for (const char* type : {"centroid", "slopes"}) {
    EXPECT_LT(fetched(plan_for_gpu(row("uint16", megapixel, {{type, windows}}))), 8 * 1024);
  }
}

}  // namespace
}  // namespace headrace::test
