// Formats records as CSV rows.
#include "nodes/csv_sink.hpp"

#include <algorithm>
#include <fstream>
#include <utility>

#include "formats/number_printing.hpp"
#include "nodes/file_writer.hpp"
#include "nodes/table_flags.hpp"

namespace headrace::detail {
namespace {

// Quotes a cell as RFC 4180 says. A spreadsheet would run some texts as formulas unless an
// apostrophe leads them, and may be set to split at semicolons or tabs.
std::string csv_cell(std::string text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && text.find_first_of("=+-@") == first) text.insert(0, 1, '\'');
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string cell = "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

// The header up to the columns for the record's flags and tag.
std::string value_headings(const Element& element) {
  std::string header = dtype_of(element) ? "record,index" : "record";
  for (const std::string& name : number_names(element)) header += "," + csv_cell(name);
  return header;
}

// Whether the file's header ends without those columns. A resumed file keeps the columns that it
// has.
bool has_only_values(const SinkFile& sink_file, const Element& element) {
  const std::string header = value_headings(element) + '\n';
  std::string start(header.size(), '\0');
  std::ifstream(sink_file.path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == header;
}

class CsvWriter final : public FileWriter {
 public:
  CsvWriter(SinkFile locked_file, const Format& format)
      : FileWriter(std::move(locked_file), format.element),
        flags_(format.element),
        numbered_(dtype_of(format.element)),
        adds_columns_(sink_file().kept_bytes == 0 || !has_only_values(sink_file(), format.element)),
        has_tags_(format.has_tags) {
    if (sink_file().kept_bytes == 0) buffer() = csv_lines(format).header;
  }

  static void prepare(SinkFile& sink_file, const Format& format, u64 resume_from) {
    const bool keeps_columns =
        resume_from != 0 && sink_file.is_occupied() && has_only_values(sink_file, format.element);
    sink_file.resume_at(resume_from, keeps_columns
                                         ? LineFormat{value_headings(format.element) + '\n', ""}
                                         : csv_lines(format));
  }

 private:
  void append(const Result<std::byte>& result) override {
    std::string& text = buffer();
    each_element(result, [&](u64 index, const std::byte* value) {
      append_number(text, result.sequence);
      if (numbered_) append_number(text += ',', index);
      each_number(flags_.row(value, result.flags), element(),
                  [&](auto number) { append_number(text += ',', number); });
      if (adds_columns_ && !flags_.are_in_rows()) append_number(text += ',', result.flags);
      if (adds_columns_ && has_tags_) append_number(text += ',', result.tag);
      text += '\n';
    });
  }

  TableFlags flags_;
  bool numbered_;  // plain numbers are told apart by their place in the record
  bool adds_columns_;
  bool has_tags_;
};

}  // namespace

LineFormat csv_lines(const Format& format) {
  std::string header = value_headings(format.element);
  const std::vector<std::string> names = number_names(format.element);
  if (!TableFlags(format.element).are_in_rows()) header += ',' + record_column("flags", names);
  if (format.has_tags) header += ',' + record_column("tag", names);
  return {header + '\n', ""};
}

Sink CsvSink::open(const std::string& node) const { return file_sink<CsvWriter>(node, *this); }

}  // namespace headrace::detail
