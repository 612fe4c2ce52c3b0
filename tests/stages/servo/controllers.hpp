// Runs a controller on records of one number.
#pragma once

#include "support/stage_harness.hpp"

namespace headrace::test {

class ControllerTest : public StageTest {
 protected:
  static StageHarness of_one(const std::string& type, const Settings& settings) {
    return start(row("float32", 1, {{type, settings}}, 4), "float32");
  }

  static Numbers commands(const StageHarness& harness, const Numbers& errors) {
    Numbers all;
    for (const double error : errors) all.push_back(harness.answer({error}).at(0));
    return all;
  }

  static Numbers after(const StageHarness& harness, const Settings& change, const Numbers& errors) {
    harness.set(change);
    return commands(harness, errors);
  }
};

}  // namespace headrace::test
