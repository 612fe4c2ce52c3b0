// Takes the marked numbers out of each call, and gives a case to each text that is left.
#include "model/gpu_calls.hpp"

#include "base/text.hpp"

namespace headrace::detail::model {
namespace {

struct Unmarked {
  std::string text;  // with `row[n]` for its nth number, from 1
  std::vector<double> numbers;
};

Unmarked without_numbers(std::string_view marked) {
  Unmarked call;
  for (u64 start = 0; (start = marked.find(place_mark)) != std::string_view::npos;) {
    const u64 end = marked.find(place_mark, start + 1);
    call.numbers.push_back(
        to_number<double>(marked.substr(start + 1, end - start - 1)).value_or(0));
    call.text +=
        std::string(marked.substr(0, start)) + "row[" + number_text(call.numbers.size()) + "]";
    marked.remove_prefix(end + 1);
  }
  call.text += marked;
  return call;
}

}  // namespace

bool needs_table(u64 steps) { return steps > 40; }

std::string in_a_row(const std::vector<std::string>& calls) {
  std::string text = joined(calls, "");
  std::erase(text, place_mark);
  return text;
}

// The next row's case is loaded a step ahead, which also brings its numbers into the cache.
std::string in_a_loop(const std::vector<std::string>& calls, GpuWeights& weights) {
  std::map<std::string, u32> cases;
  std::string text;
  std::vector<double> table;
  for (const std::string& marked : calls) {
    const auto [call, numbers] = without_numbers(marked);
    const auto [entry, is_new] = cases.try_emplace(call, u32(cases.size() + 1));
    table.push_back(entry->second);
    table.insert(table.end(), numbers.begin(), numbers.end());
    if (!is_new) continue;
    const std::string length = number_text(numbers.size() + 1);
    text += "case " + number_text(entry->second) + ": next = row[" + length + "];\n" + call +
            "row += " + length + "; break;\n";
  }
  table.push_back(0);
  const std::string address = weights.add({{~0U}, {}}, Dtype::int32, false,
                                          [&] { return std::vector<std::vector<double>>{table}; });
  return in_a_row({"const int* row = " + address +
                   ";\nHEADRACE_ROLLED\nfor (int next = row[0]; next != 0;) switch (next) {\n" +
                   text + "}\n"});
}

}  // namespace headrace::detail::model
