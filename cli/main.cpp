// The `headrace` program: parses the command line and runs the chosen subcommand.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <headrace/error.hpp>

#include "commands.hpp"
#include "run_with_progress.hpp"

namespace {

using headrace::cli::Command;
using headrace::cli::Exit;

Exit run(int argc, char** argv) {
  CLI::App app("Streams records through kernels that are already running on a GPU.", "headrace");
  app.set_version_flag("--version", "headrace " HEADRACE_VERSION);
  app.require_subcommand(0, 1);
  Command command;
  headrace::cli::add_peaks(app, command);
  headrace::cli::add_centroid(app, command);
  headrace::cli::add_infer(app, command);
  headrace::cli::add_windows(app, command);
  headrace::cli::add_info(app, command);
  headrace::cli::add_run(app, command);
  headrace::cli::add_check(app, command);
  headrace::cli::add_feed(app, command);
  headrace::cli::add_top(app, command);
  headrace::cli::add_set(app, command);
  headrace::cli::add_rewire(app, command);
  headrace::cli::add_doctor(app, command);
  headrace::cli::add_stages(app, command);
  headrace::cli::add_bench(app, command);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Exit::success;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw headrace::InputError(fmt::format("{}; see headrace {}--help", error.what(),
                                           chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  if (!command) {
    std::string names;
    for (const CLI::App* known : app.get_subcommands({})) names += known->get_name() + ", ";
    names.resize(names.size() - 2);
    throw headrace::InputError("give a command: " + names + "; see headrace --help");
  }
  return command();
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  Exit exit = Exit::success;
  try {
    exit = run(argc, argv);
  } catch (const std::exception& error) {
    exit = headrace::cli::report(error, headrace::cli::Names::as_flags);
  }
  return int(headrace::cli::unless_signalled(exit));
}
