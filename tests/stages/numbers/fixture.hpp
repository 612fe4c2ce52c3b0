// Sends records of any type through a row of stages.
#pragma once

#include <vector>

#include "base/dtype_info.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {

class TypedTest : public StageTest {
 protected:
  template <class To, class From>
  static std::vector<To> answer(const headrace::Run& run, const std::vector<From>& record) {
    EXPECT_EQ(run.writer<From>("in").push(record, {}, wait_limit), Status::ok);
    const Result<To> result = run.reader<To>("out").take(wait_limit);
    EXPECT_EQ(result.status, Status::ok);
    return {result.values.begin(), result.values.end()};
  }

  template <class To, class From>
  static std::vector<To> answer(const std::vector<Step>& steps, const std::vector<From>& record) {
    return answer<To>(headrace::Run(row(name_of<From>(), u32(record.size()), steps), options()),
                      record);
  }

  template <class To, class From>
  static std::vector<To> converted(const std::vector<From>& record, Settings settings = {}) {
    settings.emplace("to", name_of<To>());
    return answer<To>({{"convert", settings}}, record);
  }

  template <class T>
  static std::string name_of() {
    return std::string(detail::name_of(dtype_of<T>()));
  }
};

template <class T>
Numbers as_numbers(const std::vector<T>& values) {
  return {values.begin(), values.end()};
}

}  // namespace headrace::test
