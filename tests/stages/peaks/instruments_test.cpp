// Tests `peaks` on recordings of real instruments, from the folder in HEADRACE_TEST_DATA. The right
// values are SciPy's, on float64 copies.
#include <cstdlib>
#include <filesystem>
#include <string>

#include "search.hpp"

namespace headrace::test {
namespace {

using testing::AnyOf;
using testing::ElementsAre;

const char* data_folder() { return std::getenv("HEADRACE_TEST_DATA"); }

Settings photomultiplier() { return {{"path", "pmt_muon_double_pulses.npy"}}; }

Settings oscilloscope() {
  return {
      {"path", "lecroy_pulse_sequence.trc"}, {"dtype", "int16"}, {"shape", 502}, {"offset", 677}};
}

class RecordedPeaks : public PeaksTest {
 protected:
  void SetUp() override {
    if (data_folder() == nullptr) GTEST_SKIP() << "HEADRACE_TEST_DATA is not set";
    PeaksTest::SetUp();
  }

  static std::vector<Answer> search_file(Settings file, Settings stage,
                                         const RunOptions& run_options = options()) {
    file.at("path") = (std::filesystem::path(data_folder()) / file.at("path").text()).string();
    Pipeline pipeline;
    const Node source = pipeline.add("in", "file", std::move(file));
    const Node peaks = pipeline.add("stage", "peaks", std::move(stage));
    pipeline.connect(source.out, peaks.in, {max_depth});
    pipeline.connect(peaks.out, pipeline.add("out", "output").in);

    headrace::Run run(pipeline, run_options);
    const Reader<Peak> reader = run.reader<Peak>("out");
    std::vector<Answer> answers;
    Result<Peak> result;
    while ((result = reader.take(wait_limit))) answers.push_back(answer_of(result));
    EXPECT_EQ(result.status, Status::ended);
    run.stop();
    return answers;
  }

  static void expect_same_bits_as_one_cpu_thread(const Settings& file, const Settings& stage) {
    const std::vector<Answer> expected =
        search_file(file, stage, {.backend = Backend::cpu, .budget = 1});
    ASSERT_FALSE(expected.at(0).peaks.empty());
    for (Settings placed : {Settings{}, Settings{{"team", "warp"}}, Settings{{"team_size", 3}}}) {
      placed.insert(stage.begin(), stage.end());
      EXPECT_TRUE(
          identical(search_file(file, affordable(placed, !file.contains("dtype"))), expected));
    }
  }
};

TEST_P(RecordedPeaks, photomultiplier_has_131_pulses) {
  const std::vector<Answer> answers = search_file(
      photomultiplier(), {{"polarity", "negative"}, {"height", 0.035}, {"prominence", 0.03}});
  ASSERT_EQ(answers.size(), 60);
  std::size_t pulses = 0;
  for (const Answer& answer : answers) pulses += answer.peaks.size();
  EXPECT_EQ(pulses, 131);
  EXPECT_THAT(answers[0].indices(), ElementsAre(204, 791));
  EXPECT_THAT(answers[2].indices(), ElementsAre(203, 208, 3837));
}

TEST_P(RecordedPeaks, oscilloscope_sequence_has_one_pulse_in_each_record) {
  const std::vector<Answer> answers =
      search_file(oscilloscope(), {{"height", 0}, {"prominence", 5000}});
  ASSERT_EQ(answers.size(), 20);
  for (const Answer& answer : answers) EXPECT_THAT(answer.indices(), ElementsAre(AnyOf(368, 369)));
}

TEST_P(RecordedPeaks, photomultiplier_noise_gives_the_same_bits_on_every_team) {
  expect_same_bits_as_one_cpu_thread(
      photomultiplier(), {{"polarity", "negative"}, {"baseline", "first:150"}, {"rel_height", 1}});
}

TEST_P(RecordedPeaks, oscilloscope_noise_gives_the_same_bits_on_every_team) {
  expect_same_bits_as_one_cpu_thread(
      oscilloscope(), {{"baseline", "first:99"}, {"distance", 5}, {"gate", "90,200"}});
}

HEADRACE_ON(all_targets, RecordedPeaks);

}  // namespace
}  // namespace headrace::test
