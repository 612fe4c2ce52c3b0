// Tests where the parts of a ring lie.
#include "ring/ring_layout.hpp"

#include <gtest/gtest.h>

namespace headrace::detail {
namespace {

TEST(RingLayouts, bodies_may_lie_in_other_memory_than_the_heads) {
  const RingSpec spec{.mode = {.kind = RingKind::body},
                      .depth = 4,
                      .size = 1024,
                      .element_bytes = 4,
                      .readers = {{1, 1, false, false}}};
  const Memory for_heads = allocate_pages(4096);
  const Memory for_bodies = allocate_pages(u64{4} * 4096);
  BumpAllocator heads(for_heads);
  BumpAllocator bodies(for_bodies);
  const RingLayout layout(spec, heads, bodies);
  EXPECT_EQ(layout.reader(0).body(3), for_bodies.get() + u64{3} * 4096);
  EXPECT_EQ(bodies.size(), 4 * 4096);
  EXPECT_LT(heads.size(), 4096);
  EXPECT_EQ(layout.bytes(), heads.size() + bodies.size());
}

}  // namespace
}  // namespace headrace::detail
