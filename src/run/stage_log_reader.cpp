#include "run/stage_log_reader.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

// A number that a float holds is most likely one, and shows with no more digits than that has.
std::string logged(double number) {
  if (std::abs(number) < 0x1p63 && number == std::floor(number)) return number_text(i64(number));
  const bool fits = std::abs(number) < 0x1p127 && float(number) == number;
  return fits ? number_text(float(number)) : number_text(number);
}

std::string filled_in(const Plan& plan, const Line& line) {
  std::string text = line.text;
  std::ranges::replace_if(text, [](u8 c) { return c < ' '; }, ' ');
  for (u32 i = 0; i < line.count; ++i) {
    if (text.find("{}") == std::string::npos) text += " {}";
    text.replace(text.find("{}"), 2, logged(line.numbers[i]));
  }
  return plan.network.nodes[line.node].name + ": record " + number_text(line.sequence) + ": " +
         text;
}

}  // namespace

void read_lines(const Rig& rig, const std::function<void(const std::string&)>& log) {
  for (const Floorplan::Side& side : rig.floor.sides) {
    Journal* journal = side.journal.journal;
    // One round at most, so that a stage that never stops logging cannot hold the caller.
    for (u32 i = 0; journal != nullptr && i < Journal::capacity; ++i) {
      const u64 ticket = journal->read.value;
      const Line& line = journal->lines[ticket % Journal::capacity];
      // Acquires the line from its writer's release.
      if (load_acquire<Scope::system>(&line.number) != ticket + 1) break;
      log(filled_in(rig.plan, line));
      if (line.fills != 0) log("the log was full, so lines may be missing here");
      store_release(&journal->read.value, ticket + 1);
    }
  }
}

std::optional<std::string> read_failure(const Rig& rig) {
  for (const Floorplan::Side& side : rig.floor.sides) {
    const Journal* journal = side.journal.journal;
    if (journal != nullptr && load_acquire<Scope::system>(&journal->failure.number) != 0) {
      return filled_in(rig.plan, journal->failure);
    }
  }
  return std::nullopt;
}

}  // namespace headrace::detail
