// Tests `peaks` on random records against SciPy's answers, which write_cases.py puts beside this
// program.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "search.hpp"

namespace headrace::test {
namespace {

using nlohmann::json;

// `PEAK` in reference.py.
struct Expected {
  u32 range;
  u32 index;
  double height;
  double prominence;
  double width;
  double left;
  double right;
  double area;
  double area_tolerance;  // infinite where the order of the additions decides on an overflow

  Peak as_peak() const { return {range, 0, index, height, prominence, width, left, right, area}; }
};

template <class T>
std::vector<T> read_array(std::istream& file, std::size_t count) {
  std::vector<T> values(count);
  file.read(reinterpret_cast<char*>(values.data()), std::streamsize(count * sizeof(T)));
  return values;
}

Settings settings_from(const json& object) {
  Settings settings;
  for (const auto& [name, value] : object.items()) {
    settings.emplace(name, value.is_string() ? value.get<std::string>() : value.dump());
  }
  return settings;
}

// What one run is given, and what it should answer.
template <class Sample>
struct Case {
  Case(const json& header, std::istream& file)
      : input(settings_from(header.at("input"))),
        stage(settings_from(header.at("stage"))),
        description(header.at("input").dump() + " " + header.at("stage").dump()) {
    for (const json& ranges : header.at("sent_ranges")) {
      sent.emplace_back();
      for (const json& range : ranges) sent.back().push_back({range.at(0), range.at(1)});
    }
    const json& counts = header.at("peak_counts");
    records.resize(counts.size());
    for (auto& record : records) record = read_array<Sample>(file, header.at("input").at("shape"));
    for (const json& count : counts) expected.push_back(read_array<Expected>(file, count));
  }

  Settings input;
  Settings stage;
  std::string description;
  std::vector<std::vector<Range>> sent;
  Records<Sample> records;
  std::vector<std::vector<Expected>> expected;
};

template <class Sample>
std::vector<Case<Sample>> read_cases() {
  const auto path =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("peaks_cases.bin");
  std::ifstream file(path, std::ios::binary);
  std::vector<Case<Sample>> cases;
  for (std::string line; std::getline(file, line);) {
    const json header = json::parse(line);
    if (header.at("dtype") == dtype_name<Sample>()) {
      cases.emplace_back(header, file);
    } else {
      file.ignore(header.at("bytes"));
    }
    if (!file) throw std::runtime_error(path.string() + " is cut short");
  }
  if (cases.empty())
    throw std::runtime_error("no cases in " + path.string() +
                             "; build with a Python that has SciPy");
  return cases;
}

bool agrees(const Peak& peak, const Expected& expected) {
  const auto equal = [](double a, double b) { return a == b || same_bits(a, b); };
  return peak.range == expected.range && peak.index == expected.index &&
         equal(peak.height, expected.height) && equal(peak.prominence, expected.prominence) &&
         equal(peak.width, expected.width) && equal(peak.left, expected.left) &&
         equal(peak.right, expected.right) &&
         (equal(peak.area, expected.area) || std::isinf(expected.area_tolerance) ||
          std::abs(peak.area - expected.area) <= expected.area_tolerance);
}

testing::AssertionResult all_agree(const std::vector<Peak>& peaks,
                                   const std::vector<Expected>& expected) {
  const auto [found, wanted] = std::ranges::mismatch(peaks, expected, agrees);
  if (found == peaks.end() && wanted == expected.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "found " << (found == peaks.end() ? "no more" : testing::PrintToString(*found))
         << "\nSciPy "
         << (wanted == expected.end() ? "no more" : testing::PrintToString(wanted->as_peak()));
}

class RandomPeaks : public PeaksTest {
 protected:
  template <class Sample>
  static void check_cases() {
    for (const Case<Sample>& each : read_cases<Sample>()) check(each);
  }

 private:
  template <class Sample>
  static void check(const Case<Sample>& each) {
    SCOPED_TRACE(each.description);
    const std::vector<Answer> answers = search_all(each.records, each.stage, each.input, each.sent);
    for (std::size_t i = 0; i < answers.size(); ++i) {
      ASSERT_TRUE(all_agree(answers[i].peaks, each.expected[i])) << "in record " << i;
    }

    // SciPy has no flags, and leaves the last bits of an area open. One CPU thread decides both.
    Settings unplaced = each.stage;
    for (const char* name : {"team", "team_size", "lanes", "replicas"}) unplaced.erase(name);
    const RunOptions one_thread{.backend = Backend::cpu, .budget = 1};
    EXPECT_TRUE(
        identical(answers, search_all(each.records, unplaced, each.input, each.sent, one_thread)));
  }
};

TEST_P(RandomPeaks, int8_agrees_with_scipy) { check_cases<std::int8_t>(); }
TEST_P(RandomPeaks, uint8_agrees_with_scipy) { check_cases<std::uint8_t>(); }
TEST_P(RandomPeaks, int16_agrees_with_scipy) { check_cases<std::int16_t>(); }
TEST_P(RandomPeaks, uint16_agrees_with_scipy) { check_cases<std::uint16_t>(); }
TEST_P(RandomPeaks, int32_agrees_with_scipy) { check_cases<std::int32_t>(); }
TEST_P(RandomPeaks, uint32_agrees_with_scipy) { check_cases<std::uint32_t>(); }
TEST_P(RandomPeaks, float32_agrees_with_scipy) { check_cases<float>(); }
TEST_P(RandomPeaks, float64_agrees_with_scipy) { check_cases<double>(); }

HEADRACE_ON(all_targets, RandomPeaks);

}  // namespace
}  // namespace headrace::test
