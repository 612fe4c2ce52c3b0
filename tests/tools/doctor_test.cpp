// Tests the doctor's findings on made-up facts about a machine.
#include "support/word_stream/stream.hpp"
#include "tools/doctor/machine_facts.hpp"

namespace headrace::test {
namespace {

using detail::MachineFacts;

MachineFacts healthy_machine() {
  MachineFacts seen;
  seen.gpu = {"H100",  90,      132, u64{80} << 30, u64{1} << 29, "580.65", 13000, false,
              {5, 16}, {5, 16}, 0};
  seen.link_gb_per_s = 51;
  seen.socket_buffer_bytes = 64 << 20;
  seen.cores = 16;
  seen.trip = {3us, 4us, 9us, 40us};
  return seen;
}

// "TOPIC: TEXT; ADVICE" for each finding that is not good, once `spoil` has changed the machine.
template <class Spoil>
std::string complaints_after(Spoil spoil) {
  MachineFacts seen = healthy_machine();
  spoil(seen, *seen.gpu);  // NOLINT(bugprone-unchecked-optional-access): it has a GPU.
  std::string text;
  for (const Finding& finding : findings_of(seen)) {
    EXPECT_NE(finding.advice, "");
    if (finding.verdict == Finding::Verdict::good) continue;
    text += finding.topic + ": " + finding.text + "; " + finding.advice + "\n";
  }
  return text;
}

auto is_one_line(const std::string& start, const std::string& later) {
  return testing::MatchesRegex(start + "[^\n]*" + later + "[^\n]*\n");
}

TEST(Doctor, healthy_machine_gets_no_warning_even_if_the_driver_says_little) {
  EXPECT_EQ(complaints_after([](auto&, auto&) {}), "");
  EXPECT_EQ(complaints_after([](auto&, auto& gpu) { gpu = {}; }), "");
}

TEST(Doctor, each_fault_gets_one_warning_with_its_cure) {
  EXPECT_THAT(complaints_after([](auto&, auto& gpu) { gpu.link = {5, 4}; }),
              is_one_line("link: PCIe 5 x4", "PCIe 5 x16; check its slot"));
  EXPECT_THAT(complaints_after([](auto& seen, auto&) { seen.link_gb_per_s = 12.04; }),
              is_one_line("link: PCIe 5 x16, 12 GB/s", "numactl"));
  EXPECT_THAT(complaints_after([](auto&, auto& gpu) { gpu.has_watchdog = true; }),
              is_one_line("watchdog", "`lease`"));
  EXPECT_THAT(complaints_after([](auto&, auto& gpu) { gpu.other_processes = 2; }),
              is_one_line("other users: 2", "nvidia-smi"));
  EXPECT_THAT(complaints_after([](auto& seen, auto&) { seen.why_no_compiler = "install it"; }),
              is_one_line("driver: 580.65, for CUDA 13.0, with no NVRTC", "install it"));
  EXPECT_THAT(complaints_after([](auto& seen, auto&) { seen.locked_bytes = 8 << 20; }),
              is_one_line("locked memory: up to 8", "ulimit"));
  EXPECT_THAT(complaints_after([](auto& seen, auto&) { seen.socket_buffer_bytes = 212992; }),
              is_one_line("UDP buffer: 208", "net.core.rmem_max=67108864"));
  EXPECT_THAT(complaints_after([](auto& seen, auto&) { seen.trip.p99 = 2ms; }),
              is_one_line("round trip: p50 3 us, p99 2000 us", "tail"));
}

}  // namespace
}  // namespace headrace::test
