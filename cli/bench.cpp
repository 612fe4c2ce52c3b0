// `headrace bench`, which times the standard workloads.
#include "bench.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <memory>

#include "commands.hpp"
#include "flags.hpp"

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
  command.add_option("--variants", request->variants, "Time only these, such as headrace,graph")
      ->type_name("NAME,...")
      ->delimiter(',')
      ->allow_extra_args(false);
  const auto add = [&](const char* flag, const char* form, const char* help, std::string& text) {
    add_flag(command, flag, form, help, [&text](const std::string& given) {
      text = given;
    })->group("Networks");
  };
  add_flag(command, "--backend", "auto|cpu", "With cpu, time Headrace alone, on one core",
           [request](const std::string& text) { request->on_one_core = text == "cpu"; })
      ->check(CLI::IsMember({"auto", "cpu"}).description(""))
      ->group("Networks");
  add("--save", "FOLDER", "Keep the models, and the first records with their results",
      request->save_folder);
  add("--model", "FILE", "The ONNX file that the workload net times", request->model);
  add("--state", "INPUT=OUTPUT,...", "Its state, as for headrace infer", request->state);
  add("--shape", "N|ROWSxCOLUMNS", "Of its records, where the model leaves that free",
      request->shape);
  command.callback([&chosen, request] {
    chosen = [request] { return bench::run(*request) ? Exit::success : Exit::failed; };
  });
}

}  // namespace headrace::cli
