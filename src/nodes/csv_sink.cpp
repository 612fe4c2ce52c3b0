// Formats records as CSV rows.
#include "nodes/csv_sink.hpp"

#include <utility>

#include "formats/number_printing.hpp"
#include "nodes/file_writer.hpp"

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

class CsvWriter final : public FileWriter {
 public:
  CsvWriter(SinkFile sink_file, const Format& format)
      : FileWriter(std::move(sink_file), format.element), numbered_(dtype_of(format.element)) {
    if (this->sink_file().kept_bytes == 0) buffer() = csv_lines(format).header;
  }

  static void prepare(SinkFile& sink_file, const Format& format, u64 resume_from) {
    sink_file.resume_at(resume_from, csv_lines(format));
  }

 private:
  void append(const Result<std::byte>& result) override {
    std::string& text = buffer();
    each_element(result, [&](u64 index, const std::byte* value) {
      append_number(text, result.sequence);
      if (numbered_) append_number(text += ',', index);
      each_number(value, element(), [&](auto number) { append_number(text += ',', number); });
      text += '\n';
    });
  }

  bool numbered_;  // plain numbers are told apart by their place in the record
};

}  // namespace

LineFormat csv_lines(const Format& format) {
  std::string header = dtype_of(format.element) ? "record,index" : "record";
  for (const std::string& name : number_names(format.element)) header += "," + csv_cell(name);
  return {header + '\n', ""};
}

Sink CsvSink::open(const std::string& node) const { return file_sink<CsvWriter>(node, *this); }

}  // namespace headrace::detail
