// Finds where a resumed run continues in the CSV or JSON Lines that an earlier run has written.
#pragma once

#include <functional>
#include <headrace/detail/platform/arithmetic.hpp>
#include <istream>
#include <string>
#include <string_view>

namespace headrace::detail {

struct Unresumable {
  std::string reason;  // ends the message "FILE cannot be resumed at record N: "
};

// A text is its header, and then lines that each start with `lead`, a record's number and a comma.
struct LineFormat {
  std::string header;
  std::string_view lead;
  // Whether a line that is to stay has this stream's columns.
  std::function<bool(std::string_view line)> fits = {};
};

// The length of the header and the lines of the records before `record`. Throws `Unresumable`.
u64 bytes_before(u64 record, std::istream& text, const LineFormat& format);

}  // namespace headrace::detail
