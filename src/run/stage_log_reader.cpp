// Reads and formats the lines that stages have logged.
#include "run/stage_log_reader.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

// A number that a float holds exactly was most likely a float, so it is shown with a float's
// digits.
std::string logged(double number) {
  if (std::abs(number) < 0x1p63 && number == std::floor(number)) return number_text(i64(number));
  const bool fits = std::abs(number) < 0x1p127 && float(number) == number;
  return fits ? number_text(float(number)) : number_text(number);
}

std::string filled_in(const Plan& plan, const LogLine& line) {
  std::string text = line.text;
  std::ranges::replace_if(text, [](u8 c) { return c < ' '; }, ' ');
  for (u32 i = 0; i < line.count; ++i) {
    if (text.find("{}") == std::string::npos) text += " {}";
    text.replace(text.find("{}"), 2, logged(line.numbers[i]));
  }
  return plan.checked.nodes[line.node].name + ": record " + number_text(line.sequence) + ": " +
         text;
}

}  // namespace

void read_lines(const PlanLayout& layout, const std::function<void(const std::string&)>& log) {
  for (const PlanAddresses::BranchLog& each : layout.addresses.stage_logs) {
    StageLog* stage_log = each.view.stage_log;
    // One round at most, so that a stage that never stops logging cannot hold the caller.
    for (u32 i = 0; i < StageLog::capacity; ++i) {
      const u64 ticket = stage_log->read.value;
      const LogLine& line = stage_log->lines[ticket % StageLog::capacity];
      // Acquires the line from its writer's release.
      if (load_acquire<Scope::system>(&line.number) != ticket + 1) break;
      log(filled_in(layout.plan, line));
      if (line.filled_log != 0) log("the log was full, so lines may be missing here");
      store_release(&stage_log->read.value, ticket + 1);
    }
  }
}

std::optional<std::string> read_failure(const Plan& plan, const StageLog& stage_log) {
  if (load_acquire<Scope::system>(&stage_log.failure.number) == 0) return std::nullopt;
  return filled_in(plan, stage_log.failure);
}

}  // namespace headrace::detail
