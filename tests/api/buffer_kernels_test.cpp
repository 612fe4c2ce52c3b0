// Tests the PTX of kernels that read the user's own buffers. None of this needs a GPU.
#include "board.hpp"
#include "support/kernels.hpp"

namespace headrace::test {
namespace {

TEST(BufferKernels, a_users_memory_is_read_only_after_an_acquire) {
  expect_sound_kernel(with_user_buffers("host", 70'001, add_one), 75);
  expect_sound_kernel(with_user_buffers("gpu", 333, {}), 90);
}

}  // namespace
}  // namespace headrace::test
