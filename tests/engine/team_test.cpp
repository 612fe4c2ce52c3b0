// Tests a team's reductions, scan and broadcast against a serial loop, for each kind of team.
#include <algorithm>
#include <numeric>
#include <random>

#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

class Teams : public OnEveryBackend {
 protected:
  static Words serial_team_calls(const Words& record) {
    const auto [least, most] = std::ranges::minmax(record);
    const u32 common = std::reduce(record.begin(), record.end()) + 3 * least + 5 * most +
                       7 * record[0] + (least == 0 ? 11 : 13);
    Words values(record.size());
    std::exclusive_scan(record.begin(), record.end(), values.begin(), common);
    return values;
  }

  static void expect_serial_results(const Settings& placement) {
    std::mt19937 random(5);
    for (const u32 size : {1, 31, 100, 1537, 30'011}) {
      const Stream stream(chain(words(size), "TeamCalls", placement, {.depth = 2}), options());
      for (u32 round = 0; round < 10; ++round) {
        Words record(size);
        std::ranges::generate(record, [&] { return random() % (2 * size); });
        ASSERT_EQ(stream.answer(record), serial_team_calls(record)) << size << " samples";
      }
    }
  }
};
HEADRACE_ON_EVERY_BACKEND(Teams);

TEST_P(Teams, the_planners_choice_agrees_with_a_serial_loop) { expect_serial_results({}); }

TEST_P(Teams, a_warp_agrees_with_a_serial_loop) { expect_serial_results({{"team", "warp"}}); }

TEST_P(Teams, one_block_agrees_with_a_serial_loop) { expect_serial_results({{"team_size", 1}}); }

TEST_P(Teams, three_blocks_agree_with_a_serial_loop) { expect_serial_results({{"team_size", 3}}); }

}  // namespace
}  // namespace headrace::test
