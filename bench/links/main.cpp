// Times streams between processes beside bare UCX. docs/reference/performance.md has the method.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <array>
#include <utility>

#include "exchanges.hpp"
#include "report.hpp"

namespace {

using namespace headrace::bench;

void measure(Report& report, std::uint32_t records) {
  constexpr std::array transports{std::pair("sm", "tcp,sm,self"), std::pair("tcp", "tcp,self")};
  for (const auto& [name, list] : transports) {
    for (const std::uint32_t bytes : {240'000U, 16'000U, 256U}) {
      const std::string workload = fmt::format("{}-{}", name, bytes);
      const Exchange stream{list, bytes / 8, records * std::min(240'000 / bytes, 40U)};
      report.add(workload, "headrace", stream_by_headrace(stream));
      report.add(workload, "ucx", stream_by_ucx(stream));
      const Exchange trips{list, bytes / 8, records / 4};
      report.add(workload, "trip", trips_by_headrace(trips));
      report.add(workload, "ucx-trip", trips_by_ucx(trips));
    }
    for (const unsigned workers : {1, 2, 4}) {
      report.add(fmt::format("{}-shared", name), fmt::format("workers-{}", workers),
                 shared_out(workers, list, records / 8 * workers));
    }
  }
}

}  // namespace

int main(int count, char** words) try {
  CLI::App app("Time streams between processes on this machine, beside bare UCX");
  bool json = false;
  std::uint32_t records = 20'000;
  app.add_flag("--json", json, "Print JSON, not a table");
  app.add_option("--records", records, "Records in each stream of the longest")
      ->check(CLI::Range(16U, 10'000'000U))
      ->capture_default_str();
  CLI11_PARSE(app, count, words);
  Report report(json, false);
  measure(report, records);
  report.finish();
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputc('\n', stderr);
  return 1;
}
