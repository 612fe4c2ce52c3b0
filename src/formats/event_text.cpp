// Parses events one at a time, so that memory does not grow with the file.
#include "formats/event_text.hpp"

#include <algorithm>
#include <headrace/error.hpp>
#include <map>
#include <utility>

#include "formats/found_channels.hpp"
#include "formats/text_cells.hpp"

namespace headrace::detail {
namespace {

constexpr std::string_view samples_names = "samples|sample|waveform|wave|trace|data|values";
constexpr std::string_view tag_names =
    "timetag|time tag|time_tag|trigger time stamp|trigger time tag|timestamp|time stamp";

// Where a file's events start, and what they look like.
struct EventStyle {
  u64 first_line = 1;
  char separator = 0;               // 0 unless each event is a row
  std::vector<std::string> fields;  // the columns before a row's samples
};

// The two parts of "Name: value". The name is empty for any other line.
std::pair<std::string, std::string_view> field_in(std::string_view line) {
  const std::size_t colon = line.find(':');
  if (colon == nowhere || starts_numbers({trimmed(line)})) return {};
  return {column_name(line.substr(0, colon)), trimmed(line.substr(colon + 1))};
}

// Among spaces, a title such as "Scope data" would pass for such a header.
bool heads_events(const Cells& header, char separator) {
  const auto is_tag = [](auto cell) { return is_among(column_name(cell), tag_names); };
  return header.size() > 1 && is_among(column_name(header.back()), samples_names) &&
         (separator != ' ' || std::ranges::any_of(header, is_tag));
}

std::optional<EventStyle> event_style(InputFile& file) {
  TextLine above;
  bool announces_event = false;
  for (TextLines lines(without_mark(file.peek(4096))); lines.next();) {
    const std::string_view line = lines->text.substr(0, comment_in(lines->text));
    if (is_blank(line)) continue;
    if (announces_event && number_in(line) && !field_in(above.text).first.empty()) {
      return EventStyle{};
    }
    const char separator = separator_in(above.text);
    const Cells header = cells_of(above.text, separator);
    const Cells cells = cells_of(line, separator);
    if (heads_events(header, separator) && cells.size() > header.size() &&
        number_in(cells[header.size() - 1])) {
      EventStyle style{above.number + 1, separator, {}};
      std::transform(header.begin(), header.end() - 1, std::back_inserter(style.fields),
                     column_name);
      return style;
    }
    const auto [name, value] = field_in(line);
    announces_event |=
        (name == "record length" || name.starts_with("trigger time ")) && to_number<u64>(value);
    above = {line, lines->number};
  }
  return std::nullopt;
}

struct TextEvent {
  u64 line = 0;
  BoardAndChannel source;
  std::optional<u64> tag;
  std::optional<u64> stated_length;
  u64 length = 0;
};

class EventParser {
 public:
  EventParser(InputFile& file, EventStyle style)
      : file_(file), style_(std::move(style)), numbers_(file), lines_(file, {}) {}

  // Empty at the end. `samples` then has those of an event from `wanted`, and none of any other.
  std::optional<TextEvent> next(std::optional<BoardAndChannel> wanted) {
    samples_.clear();
    if (!std::exchange(has_line_, false) && !next_line()) return std::nullopt;
    TextEvent event;
    event.line = number_;
    const auto add = [&](const Cells& cells, std::size_t first) {
      event.length += cells.size() - first;
      if (event.length > max_samples) {
        refuse_line(file_, number_, "is past the limit of " + counted(max_samples, "sample"));
      }
      for (std::size_t i = first; event.source == wanted && i < cells.size(); ++i) {
        samples_.push_back(numbers_.parse_sample(cells, i, number_));
      }
    };
    if (style_.separator != 0) {
      const Cells cells = cells_of(line_, style_.separator);
      const std::size_t fields = style_.fields.size();
      for (std::size_t i = 0; i < fields; ++i) set(event, style_.fields[i], cell_at(cells, i));
      add(cells, std::min(fields, cells.size()));
      return event;
    }
    do {
      const auto [name, value] = field_in(line_);
      has_line_ = !name.empty() && event.length != 0;
      if (has_line_) break;
      if (!name.empty()) {
        set(event, name, value);
      } else if (event.length != 0 || event.stated_length || event.tag) {
        add({cell_at(cells_of(line_, ';'), 0)}, 0);
      }
    } while (next_line());
    return event;
  }

  std::span<const double> samples() const { return samples_; }

 private:
  void set(TextEvent& event, std::string_view name, std::string_view cell) const {
    const auto whole = [&] {
      const std::optional<u64> number = to_number<u64>(cell);
      if (number) return *number;
      refuse_line(file_, number_,
                  "has " + in_quotes(cell) + " for " + in_quotes(name) + "; give a whole number");
    };
    const bool is_board = name == "board" || name == "boardid";
    // Above a column of samples, a channel may have any name.
    if ((is_board || name == "channel") && (style_.separator != 0 || number_in(cell))) {
      const double number = number_in(cell).value_or(-1);
      (is_board ? event.source.first : event.source.second) =
          number >= 0 && number < 1e9 ? u64(number) : whole();
    }
    if (name == "record length") event.stated_length = whole();
    // A column of this name often has dates or seconds, which are no tags.
    if (name == "timestamp" && !to_number<u64>(cell)) return;
    if (is_among(name, tag_names)) event.tag = whole();
  }

  // Passes over blank lines and comments.
  bool next_line() {
    while (!file_.interrupted() && lines_.next()) {
      line_ = lines_->text.substr(0, comment_in(lines_->text));
      number_ = lines_->number;
      if (number_ >= style_.first_line && !is_blank(line_)) return true;
    }
    return false;
  }

  InputFile& file_;
  EventStyle style_;
  NumberParser numbers_;
  TextLines lines_;
  std::string_view line_;
  u64 number_ = 0;
  bool has_line_ = false;  // `line_` is the first of the next event
  std::vector<double> samples_;
};

class EventDecoder : public Decoder {
 public:
  EventDecoder(InputFile& file, const EventStyle& style, BoardAndChannel source, u64 length)
      : file_(file), parser_(file, style), source_(std::move(source)), length_(length) {}

  std::span<const u8> next(std::span<u8> /*room*/) override {
    std::optional<TextEvent> event = parser_.next(source_);
    while (event && event->source != source_ && event->length != 0) event = parser_.next(source_);
    if (!event || file_.interrupted()) return {};
    const u64 wanted = event->length == length_ ? event->stated_length.value_or(length_) : length_;
    if (event->length != wanted) {
      refuse_line(file_, event->line,
                  "the event has " + counted(event->length, "sample") + ", not " +
                      number_text(wanted) + "; it is cut off, or events differ in length");
    }
    tag_ = event->tag.value_or(0);
    const std::span<const double> samples = parser_.samples();
    return {reinterpret_cast<const u8*>(samples.data()), samples.size_bytes()};
  }

  u64 tag() const override { return tag_; }

 private:
  InputFile& file_;
  EventParser parser_;
  BoardAndChannel source_;
  u64 length_;
  u64 tag_ = 0;
};

}  // namespace

bool has_events(InputFile& file) { return event_style(file).has_value(); }

FileContents read_events(InputFile& file, const FileSettings& /*settings*/,
                         const ReadRequest& /*request*/) {
  const EventStyle style = event_style(file).value_or(EventStyle{});
  std::map<BoardAndChannel, std::pair<TextEvent, u64>> sources;  // the first event, and the count
  bool is_whole = true;
  try {
    EventParser parser(file, style);
    while (const std::optional<TextEvent> event = parser.next(std::nullopt)) {
      is_whole = is_whole && event->length != 0;
      if (event->length != 0) ++sources.try_emplace(event->source, *event, 0).first->second.second;
      if (sources.size() > most_found_channels) break;
    }
  } catch (const InputError&) {
    // The decoder meets the damage again, after the events before it.
    if (sources.empty()) throw;
    is_whole = false;
  }
  check_channel_count(file, sources.size());
  Dataset dataset;
  for (const auto& [source, events] : sources) {
    const bool has_boards = sources.begin()->first.first != sources.rbegin()->first.first;
    const auto open = [&file, style, first = events.first,
                       count = is_whole ? std::optional(events.second) : std::nullopt] {
      return StoredArray{
          .dtype = Dtype::float64,
          .shape = {{first.length}},
          .is_one_record = true,
          .count = count,
          .decoder = std::make_shared<EventDecoder>(file, style, first.source, first.length),
          .tag_meaning = first.tag ? "the event's time stamp" : ""};
    };
    dataset.channels.push_back({event_channel(source, has_boards), open});
  }
  return {{dataset}};
}

}  // namespace headrace::detail
