// Takes the medians of the timeline's marks, and prints them as a table.
#include "backend/cuda/timeline.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iomanip>
#include <map>
#include <sstream>

namespace headrace::detail {
namespace {

struct Spread {
  u64 first = never;
  u64 last = 0;
};

// By sequence number.
using Spreads = std::map<u64, std::array<Spread, Timeline::moments>>;

Spreads spreads_of(const Timeline& timeline, u32 first_block, u32 blocks) {
  Spreads spreads;
  for (u32 block = first_block; block < std::min(first_block + blocks, Timeline::blocks); ++block) {
    for (const Timeline::Entry& entry : timeline.entries[block]) {
      for (u32 moment = 0; moment < Timeline::moments; ++moment) {
        if (entry.ns[moment] == 0) continue;
        Spread& spread = spreads[entry.sequence].at(moment);
        spread = {std::min(spread.first, entry.ns[moment]),
                  std::max(spread.last, entry.ns[moment])};
      }
    }
  }
  return spreads;
}

double median_us(const Spreads& spreads, const Spreads& all, u32 moment, u64 Spread::* end) {
  std::vector<u64> times;
  for (const auto& [sequence, moments] : spreads) {
    if (moments.at(moment).last == 0) continue;
    times.push_back(moments.at(moment).*end - all.at(sequence)[0].first);
  }
  std::ranges::sort(times);
  return times.empty() ? not_a_number : double(times[times.size() / 2]) / 1000;
}

}  // namespace

bool wants_timeline() { return secure_getenv("HEADRACE_TIMELINE") != nullptr; }

std::string timeline_text(const Plan& plan, u32 grid, const Timeline& timeline) {
  const Spreads all = spreads_of(timeline, 0, plan.units_on(grid));
  std::ostringstream text;
  text << std::fixed << std::setprecision(2);
  for (const char* name : {"arrived", "fetched", "first stage", "all stages", "packed", "sent"}) {
    text << std::setw(13) << name;
  }
  text << "  (us)\n";
  u32 block = 0;
  for (const u32 index : plan.roles_in(grid)) {
    const RolePlan& role = plan.roles[index];
    const Spreads spreads = spreads_of(timeline, block, role.all_units());
    block += role.all_units();
    for (u32 moment = 0; moment < Timeline::moments; ++moment) {
      text << std::setw(7) << median_us(spreads, all, moment, &Spread::first) << std::setw(6)
           << median_us(spreads, all, moment, &Spread::last);
    }
    text << "  " << plan.name_of(role) << " (" << role.all_units() << " blocks)\n";
  }
  return text.str();
}

}  // namespace headrace::detail
