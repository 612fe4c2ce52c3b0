// Finds the first error in a compiler's log, and the line of the user's that caused it.
#include "backend/compiler_text.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "base/dtype_info.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// The "FILE:LINE" that a line of g++'s or NVRTC's log starts with, unless the file is not the
// user's.
std::string users_place(std::string_view line) {
  const std::string_view start = line.substr(0, line.find(": "));
  constexpr std::array ours{"headrace/detail/", "plan.c", "/usr/include/", "/usr/lib/"};
  if (std::ranges::any_of(ours, [&](const char* part) { return has(start, part); })) return "";
  std::vector<std::string_view> parts = split(start, ":()");
  std::erase(parts, "");
  // g++ adds a column.
  if (parts.size() > 2 && to_number<u32>(parts[parts.size() - 2])) parts.pop_back();
  if (parts.size() < 2 || !to_number<u32>(parts.back())) return "";
  const auto file_size = std::size_t(parts.back().data() - start.data() - 1);
  return std::string(start.substr(0, file_size)) + ":" + std::string(parts.back());
}

}  // namespace

std::string type_name(std::optional<Dtype> dtype) {
  return std::string(dtype ? dtype_info(*dtype).cpp_type : "void");
}

std::string compile_error(std::string_view processor, std::string_view log) {
  const std::string lead = "does not compile for " + std::string(processor) + ": ";
  const std::vector<std::string_view> lines = split(log, "\n");
  const auto error = std::ranges::find_if(lines, [](std::string_view line) {
    return has(line, "error: ") || has(line, "error #") || has(line, "error   :");
  });
  if (error == lines.end()) return "a stage " + lead + std::string(lines[0]);

  // An error within Headrace's headers comes after the line of the user's that led to it.
  std::string place = users_place(*error);
  for (auto line = error; place.empty() && line != lines.begin();) {
    if (has(*--line, "required from")) place = users_place(*line);
  }
  const std::string_view problem = error->substr(error->find(": ", error->find("error")) + 2);
  return (place.empty() ? "a stage " : place + ": ") + lead + std::string(problem);
}

}  // namespace headrace::detail
