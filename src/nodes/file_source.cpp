// Opens a `file` node's input, and sets up the function that plays it into the run.
#include "nodes/file_source.hpp"

#include "base/settings.hpp"
#include "formats/file_formats.hpp"
#include "nodes/file_locks.hpp"
#include "nodes/file_playback.hpp"
#include "nodes/pacing.hpp"
#include "run/source_endpoint.hpp"

namespace headrace::detail {

void parse(const Value& value, const Parameter& /*parameter*/, Repeat& out) {
  try {
    out.passes = ~u64{0};
    if (value.text() != "forever") parse(value, {.min = 1}, out.passes);
  } catch (const Unparsable&) {
    throw Unparsable{value.text(), "is not a count; give a whole number from 1, or forever"};
  }
}

Syntax syntax_of(const Repeat& value, const Parameter& /*parameter*/) {
  return {"N|forever", number_text(value.passes)};
}

Source FileSource::open(const std::string& node, const Startup& startup) const {
  if (path.empty()) refuse(node, "has no path; give a file, or - for standard input");
  const auto locks = std::make_shared<std::array<ReadLock, 2>>(
      std::array{ReadLock(node, path), ReadLock(node, companion_of(path))});
  const auto playback = std::make_shared<FilePlayback>(node, *this, startup);
  Source source;
  source.path = path;
  source.source_spec.node = node;
  source.source_spec.format = full_scale.applied_to(playback->format(), node);
  source.source_spec.first_sequence = playback->first_sequence();
  source.source_spec.resume_from = first_record;
  // The ring needs one extra slot, which is claimed for the read that finds the file's end.
  if (const std::optional<u64> count = playback->max_records())
    source.source_spec.records = *count + 1;
  source.source_spec.can_wait = period == Duration::zero();
  if (repeat.passes != ~u64{0}) {
    // The size of a recording gives only a bound on its records, and their numbers may have gaps.
    const bool is_counted = !playback->has_timestamps();
    source.describe_cut = [node, path = path, skipped = is_counted ? first_record : 0,
                           total = is_counted ? playback->max_records() : std::nullopt](
                              u64 records) -> std::optional<std::string> {
      const u64 read = skipped + records;
      if (total && read >= *total) return std::nullopt;
      return node + ": the stop came after " + (total ? number_text(read) + " of " : "") +
             counted(total.value_or(read), "record") + " of " + in_quotes(path) +
             "; `wait` first to read the whole file";
    };
  }
  source.play =
      [node, locks, playback, period = period, keeps_pace = playback->has_timestamps() && !unpaced](
          SourceEndpoint& end, const std::atomic<bool>& stopping, const NodeContext& node_context) {
        const auto while_playing = std::move(*locks);
        const auto log_note = [&](const std::string& note) {
          if (!note.empty()) node_context.log(node + ": " + note);
        };
        log_note(playback->opening_note());
        playback->begin(stopping);
        play(*playback, period, keeps_pace, end, stopping);
        log_note(playback->closing_note());
      };
  return source;
}

}  // namespace headrace::detail
