// Scans an earlier run's lines, and checks that they can be continued.
#include "nodes/resume_point.hpp"

#include <optional>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

constexpr const char* other_columns = "it has other columns than these results";

std::optional<u64> record_on(std::string_view line, std::string_view lead) {
  const std::size_t comma = line.find(',');
  if (!line.starts_with(lead) || comma == std::string_view::npos) return std::nullopt;
  return to_number<u64>(line.substr(lead.size(), comma - lead.size()));
}

}  // namespace

u64 bytes_before(u64 record, std::istream& text, const LineFormat& format) {
  const std::string_view start = format.header.empty() ? format.lead : format.header;
  std::string line(start.size(), '\0');
  line.resize(text.read(line.data(), std::ssize(line)).gcount());
  if (!start.starts_with(line)) throw Unresumable{other_columns};
  if (text.eof()) return 0;

  u64 kept = format.header.size();
  u64 last = 0;
  for (text.seekg(std::streamoff(kept)); std::getline(text, line);) {
    const std::optional<u64> number = record_on(line, format.lead);
    const bool is_cut_off = text.eof();
    if (!number && (is_cut_off || last >= record)) continue;
    if (!number) throw Unresumable{"the line " + in_quotes(line) + " is no result"};
    if (*number < last) {
      throw Unresumable{"record " + number_text(*number) + " follows " + number_text(last)};
    }
    last = *number;
    if (last >= record) continue;
    if (is_cut_off) {
      throw Unresumable{"it ends in the middle of record " + number_text(last) +
                        ", so it can be resumed only from there"};
    }
    if (format.fits && !format.fits(line)) throw Unresumable{other_columns};
    kept += line.size() + 1;
  }
  if (!text.eof()) throw Unresumable{"reading it failed"};
  return kept;
}

}  // namespace headrace::detail
