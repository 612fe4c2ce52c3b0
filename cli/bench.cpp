// `headrace bench`, which times the standard workloads.
#include "bench.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <memory>

#include "commands.hpp"

namespace headrace::cli {

void add_bench(CLI::App& app, Command& chosen) {
  const auto request = std::make_shared<bench::Request>();
  CLI::App& command =
      *app.add_subcommand("bench", "Time the standard workloads and their baselines");
  command
      .add_option("WORKLOAD", request->workloads,
                  fmt::format("Any of {}; by default those before file-10x",
                              fmt::join(bench::workload_names(), ", ")))
      ->type_name("");
  command.add_flag("--json", request->json, "Print JSON, not a table");
  command.add_option("--records", request->records, "Records for each variant")
      ->check(CLI::Range(100U, 100'000'000U))
      ->capture_default_str();
  command.add_option("--seconds", request->seconds, "How long a paced run lasts")
      ->check(CLI::Range(0.01, 3600.0))
      ->capture_default_str();
  command.callback([&chosen, request] {
    chosen = [request] { return bench::run(*request) ? Exit::success : Exit::failed; };
  });
}

}  // namespace headrace::cli
