// `headrace doctor`, which checks the GPU and the machine.
#include <fmt/core.h>

#include <array>
#include <memory>

#include "commands.hpp"
#include "flags.hpp"

namespace headrace::cli {
namespace {

Exit doctor(const Settings& flags) {
  constexpr std::array verdicts{"ok", "WARNING", "FAILED"};
  Exit exit = Exit::success;
  for (const Finding& finding : diagnose(run_options_from(flags))) {
    print(fmt::format("{:8}{:15}{}\n{:23}{}\n", verdicts.at(std::size_t(finding.verdict)),
                      finding.topic, with_flags(finding.text), "", with_flags(finding.advice)));
    if (finding.verdict == Finding::Verdict::failure) exit = Exit::failed;
  }
  return exit;
}

}  // namespace

void add_doctor(CLI::App& app, Command& chosen) {
  CLI::App& command =
      *app.add_subcommand("doctor", "Check the GPU and the machine, and time a round trip");
  const auto flags = std::make_shared<Settings>();
  add_run_flags(command, *flags);
  for (const char* unused : {"--deadline", "--name"})
    command.remove_option(command.get_option(unused));
  command.callback([&chosen, flags] { chosen = [flags] { return doctor(*flags); }; });
}

}  // namespace headrace::cli
