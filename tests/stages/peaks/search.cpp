// Implements the fixture for `peaks`, and the bit-for-bit comparison of its results.
#include "search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iomanip>
#include <string>

#include "backend/opencl/device.hpp"

namespace headrace {

void PrintTo(const Peak& peak, std::ostream* out) {
  *out << std::setprecision(17) << "{";
  auto print = [out](auto value, const char* name) { *out << " " << name << "=" << value; };
  peak.columns(print);
  *out << " }";
}

namespace test {
namespace {

bool same_peak(const Peak& a, const Peak& b) {
  constexpr std::array measures{&Peak::height, &Peak::prominence, &Peak::width,
                                &Peak::left,   &Peak::right,      &Peak::area};
  return a.range == b.range && a.index == b.index && a.flags == b.flags &&
         std::ranges::all_of(measures, [&](auto m) { return same_bits(a.*m, b.*m); });
}

}  // namespace

Settings PeaksTest::affordable(Settings stage, bool is_float32) {
  const bool is_slow =
      GetParam().backend == Backend::opencl && detail::opencl::Device::get(0).facts.is_cpu;
  if (is_slow && (!is_float32 || GetParam().mode == Mode::resident)) stage.erase("team");
  return stage;
}

Answer answer_of(const Result<Peak>& result) {
  return {result.flags, result.omitted, {result.values.begin(), result.values.end()}};
}

Answer take_answer(const Reader<Peak>& reader) {
  const Result<Peak> result = reader.take(wait_limit);
  if (!result)
    throw std::runtime_error("no result, but status " + std::to_string(int(result.status)));
  return answer_of(result);
}

bool same_bits(double a, double b) {
  return std::bit_cast<u64>(a) == std::bit_cast<u64>(b) || (std::isnan(a) && std::isnan(b));
}

testing::AssertionResult identical(const std::vector<Answer>& a, const std::vector<Answer>& b) {
  using testing::AssertionFailure;
  if (a.size() != b.size())
    return AssertionFailure() << a.size() << " records against " << b.size();
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i].flags != b[i].flags || a[i].omitted != b[i].omitted ||
        a[i].peaks.size() != b[i].peaks.size()) {
      return AssertionFailure() << "record " << i << " differs in its flags or counts";
    }
    const auto [one, other] = std::ranges::mismatch(a[i].peaks, b[i].peaks, same_peak);
    if (one != a[i].peaks.end()) {
      return AssertionFailure() << "record " << i << " has " << testing::PrintToString(*one)
                                << " against " << testing::PrintToString(*other);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace test
}  // namespace headrace
