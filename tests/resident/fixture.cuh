// The fixture for tests of a user's own kernel.
#pragma once

#include <headrace/roles.hpp>

#include "support/backends.hpp"

namespace headrace::test {

using namespace std::chrono_literals;

class ResidentTest : public OnEveryBackend {
 protected:
  // Leases are short, so that tests cross many.
  static Resident open(Duration lease = 300us) { return Resident({GetParam().backend, lease}); }
  static u32 many() { return on_gpu() ? 20'000 : 1500; }

  template <class Call>
  static testing::AssertionResult throws(Call call, const std::string& part) {
    try {
      call();
    } catch (const Error& error) {
      if (std::string(error.what()).find(part) != std::string::npos)
        return testing::AssertionSuccess();
      return testing::AssertionFailure() << error.what();
    }
    return testing::AssertionFailure() << "no error";
  }
};

}  // namespace headrace::test
