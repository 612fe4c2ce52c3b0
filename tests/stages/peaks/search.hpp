// Sends records through a run of the peaks stage, and keeps what comes back.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <headrace/headrace.hpp>
#include <ostream>
#include <stdexcept>
#include <utility>
#include <vector>

#include "support/backends.hpp"

namespace headrace {

void PrintTo(const Peak& peak, std::ostream* out);

namespace test {

// A result that owns its peaks.
struct Answer {
  std::uint32_t flags = 0;
  std::uint64_t omitted = 0;
  std::vector<Peak> peaks;

  template <class T>
  std::vector<T> column(T Peak::* member) const {
    std::vector<T> values;
    for (const Peak& peak : peaks) values.push_back(peak.*member);
    return values;
  }
  std::vector<u64> indices() const { return column(&Peak::index); }
  std::vector<u32> peak_flags() const { return column(&Peak::flags); }
};

Answer answer_of(const Result<Peak>& result);

// Throws unless a result comes in time.
Answer take_answer(const Reader<Peak>& reader);

template <class Sample>
const char* dtype_name() {
  constexpr std::array names{"int8",   "uint8", "int16",  "uint16",  "int32",
                             "uint32", "int64", "uint64", "float32", "float64"};
  return names.at(std::size_t(dtype_of<Sample>()));
}

template <class Sample>
using Records = std::vector<std::vector<Sample>>;

class PeaksTest : public OnEveryBackend {
 protected:
  static constexpr std::uint32_t max_depth = 4;

  // PoCL takes 20 s to compile for a team of many, so on OpenCL's CPUs only float32 has one, when
  // launched.
  static Settings affordable(Settings stage, bool is_float32);

  // One run answers all the records. `sent` is empty, or holds each record's own ranges.
  template <class Sample = double>
  static std::vector<Answer> search_all(const Records<Sample>& records, Settings stage = {},
                                        Settings input = {},
                                        const std::vector<std::vector<Range>>& sent = {},
                                        const RunOptions& run_options = options()) {
    input.emplace("dtype", dtype_name<Sample>());
    input.emplace("shape", records.front().size());
    const auto depth = std::uint32_t(std::min<std::size_t>(records.size(), max_depth));
    stage = affordable(std::move(stage), std::is_same_v<Sample, float>);
    headrace::Run run(chain(std::move(input), "peaks", std::move(stage), {depth}), run_options);
    const Writer<Sample> writer = run.writer<Sample>("in");
    const Reader<Peak> reader = run.reader<Peak>("out");

    std::vector<Answer> answers;
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (i >= depth) answers.push_back(take_answer(reader));
      Metadata metadata;
      if (!sent.empty()) metadata.ranges = sent[i];
      if (writer.push(records[i], metadata, wait_limit) != Status::ok) {
        throw std::runtime_error("the run did not take a record");
      }
    }
    while (answers.size() < records.size()) answers.push_back(take_answer(reader));
    run.stop();
    return answers;
  }

  template <class Sample = double>
  static Answer search(std::vector<Sample> record, Settings stage = {}) {
    Records<Sample> records;
    records.push_back(std::move(record));
    return std::move(search_all(records, std::move(stage)).front());
  }
};

// Whether two numbers have the same bits. NaNs all count as one, since processors differ in which
// they produce.
bool same_bits(double a, double b);

// Names the first difference.
testing::AssertionResult identical(const std::vector<Answer>& a, const std::vector<Answer>& b);

}  // namespace test
}  // namespace headrace
