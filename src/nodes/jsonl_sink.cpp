// Formats records as lines of JSON, and recognises such lines when a file is resumed.
#include "nodes/jsonl_sink.hpp"

#include <utility>

#include "formats/json.hpp"
#include "formats/number_printing.hpp"
#include "nodes/file_writer.hpp"

namespace headrace::detail {
namespace {

// JSON has no number for NaN or an infinity.
template <class T>
void append_json(std::string& text, T number) {
  if (std::isfinite(number)) return append_number(text, number);
  if (std::isnan(number)) {
    text += "null";
  } else {
    text += number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  }
}

constexpr std::string_view record_key = "{\"record\":";
constexpr std::string_view values_key = ",\"values\":[";

// The keys and brackets around the numbers of a record's values. A complex number is a list of its
// two parts.
struct JsonValues {
  explicit JsonValues(const Format& format) : count(format.varies ? 0 : format.size()) {
    const bool is_struct = !dtype_of(format.element);
    if (is_struct) tail = "{";
    const auto add_number = [&] { leads.push_back(std::exchange(tail, "")); };
    for (const Column& column : format.element.columns) {
      if (is_struct) tail += (leads.empty() ? "" : ",") + json_string(column.name) + ":";
      if (dtype_info(column.dtype).is_complex) {
        tail += '[';
        add_number();
        leads.emplace_back(",");
        tail += ']';
      } else {
        add_number();
      }
    }
    if (is_struct) tail += '}';
    Extents inner = format.shape;
    while (inner.extents.size() > 1) {
      inner.extents.erase(inner.extents.begin());
      inner_lists.push_back(inner.samples());
    }
  }

  u64 lists_starting_at(u64 index) const {
    u64 lists = 0;
    for (const u64 values : inner_lists) lists += index % values == 0;
    return lists;
  }

  // How many values the line has. Empty if it does not match this stream's format.
  std::optional<u64> count_in(std::string_view line) const {
    const auto take = [&](std::string_view text) {
      const bool is_next = line.starts_with(text);
      if (is_next) line.remove_prefix(text.size());
      return is_next;
    };
    const auto skip_to = [&](std::size_t at) { line.remove_prefix(std::min(at, line.size())); };
    skip_to(line.find(values_key));
    bool fits = take(values_key);
    u64 index = 0;
    for (; fits && line != "]}"; ++index) {
      fits = (index == 0 || take(",")) && take(std::string(lists_starting_at(index), '['));
      for (const std::string& lead : leads) {
        fits = fits && take(lead);
        skip_to(line.find_first_of(",[]{}"));
      }
      fits = fits && take(tail) && take(std::string(lists_starting_at(index + 1), ']'));
    }
    return fits && (count == 0 || index == count) ? std::optional(index) : std::nullopt;
  }

  u64 count;                       // 0 where it varies
  std::vector<std::string> leads;  // what precedes each number of a value
  std::string tail;                // what follows its last
  std::vector<u64> inner_lists;    // the values in a list, for each axis but the first
};

class JsonlWriter final : public FileWriter {
 public:
  JsonlWriter(SinkFile sink_file, const Format& format)
      : FileWriter(std::move(sink_file), format.element), values_(format) {}

  static void prepare(SinkFile& sink_file, const Format& format, u64 resume_from) {
    sink_file.resume_at(resume_from, jsonl_lines(format));
  }

 private:
  void append(const Result<std::byte>& result) override {
    std::string& text = buffer();
    append_number(text += record_key, result.sequence);
    append_number(text += ",\"timestamp_ns\":", result.timestamp.time_since_epoch().count());
    append_number(text += ",\"tag\":", result.tag);
    append_number(text += ",\"flags\":", result.flags);
    text += values_key;
    each_element(result, [&](u64 index, const std::byte* value) {
      if (index != 0) text += ',';
      text.append(values_.lists_starting_at(index), '[');
      append_value(value);
      text.append(values_.lists_starting_at(index + 1), ']');
    });
    text += "]}\n";
  }

  void append_value(const std::byte* value) {
    std::string& text = buffer();
    auto lead = values_.leads.begin();
    each_number(value, element(), [&](auto number) { append_json(text += *lead++, number); });
    text += values_.tail;
  }

  JsonValues values_;
};

}  // namespace

// Lines are checked only up to the first that has values. The rest are assumed to match it.
LineFormat jsonl_lines(const Format& format) {
  return {"", record_key,
          [values = JsonValues(format), is_known = false](std::string_view line) mutable {
            if (is_known) return true;
            const std::optional<u64> count = values.count_in(line);
            is_known = count.value_or(0) != 0;
            return count.has_value();
          }};
}

Sink JsonlSink::open(const std::string& node) const { return file_sink<JsonlWriter>(node, *this); }

}  // namespace headrace::detail
