// Runs part of a test in a process of its own, for a test whose fault leaves the process unusable.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace headrace::test {

// For a child: prints the test's failures, which GoogleTest does not there, and counts them.
inline int failures_so_far() {
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) {
    const testing::TestPartResult& part = result.GetTestPartResult(i);
    std::fprintf(stderr, "line %d: %s\n", part.line_number(), part.message());
  }
  return result.total_part_count();
}

// The child starts the program anew, with any `variable` set to 1, and repeats the test up to here.
template <class Body>
void in_child(Body body, const char* variable = nullptr) {
  constexpr unsigned deadline_s = 200;
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  if (variable != nullptr) setenv(variable, "1", 1);
  const auto child = [&] {
    alarm(deadline_s);
    body();
    _exit(failures_so_far() == 0 ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
  if (variable != nullptr) unsetenv(variable);
}

}  // namespace headrace::test
