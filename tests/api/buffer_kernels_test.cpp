#include "board.hpp"
#include "support/kernels.hpp"

namespace headrace::test {
namespace {

TEST(BufferKernels, a_users_memory_is_read_only_after_an_acquire) {
  expect_sound_kernel(lent("host", 70'001, add_one), 75);
  expect_sound_kernel(lent("gpu", 333, {}), 90);
}

}  // namespace
}  // namespace headrace::test
