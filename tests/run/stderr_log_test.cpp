// Tests that `StderrLog` does not block while standard error is stalled.
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <headrace/stderr_log.hpp>
#include <thread>

namespace headrace::test {
namespace {

TEST(StalledStderr, keeps_lines_in_order_up_to_a_limit_and_counts_the_rest) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const int original = dup(STDERR_FILENO);
  dup2(ends[1], STDERR_FILENO);
  close(ends[1]);

  const StderrLog log;
  const std::string half(std::size_t{1} << 19, '.');
  for (const char* number : {"1", "2", "3", "4", "5"}) log.write(half + number + "\n");
  const bool was_flushed = log.flush(Duration::zero());
  std::string text;
  std::thread reader([&] {
    std::array<char, 4096> block{};
    for (ssize_t got = 0; (got = read(ends[0], block.data(), block.size())) > 0;) {
      text.append(block.data(), got);
    }
  });
  log.flush(forever);
  log.write("6\n");
  log.flush(forever);
  dup2(original, STDERR_FILENO);
  close(original);
  reader.join();
  close(ends[0]);

  EXPECT_FALSE(was_flushed);
  EXPECT_EQ(std::erase(text, '.'), 2 * half.size());
  EXPECT_EQ(text, "1\n2\nstandard error was stalled, so lines are missing here: 3\n6\n");
}

}  // namespace
}  // namespace headrace::test
