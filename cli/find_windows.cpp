// `headrace windows`, which finds the windows of a Shack-Hartmann sensor.
#include <fmt/core.h>

#include <cstdio>
#include <filesystem>
#include <memory>

#include "commands.hpp"
#include "flags.hpp"
#include "run_with_progress.hpp"

namespace headrace::cli {
namespace {

struct WindowsCommand {
  std::string path;
  Settings file;
  Settings finder;

  Exit run() {
    const std::filesystem::path input = path == "-" ? "/dev/stdin" : path;
    if (std::error_code ignored;
        is_regular_file(input, ignored) && equivalent(input, "/dev/stdout", ignored)) {
      throw InputError("standard output is also the input; write to another file");
    }
    const OutputLock output("output", "-");
    file.insert_or_assign("path", path);
    const Value windows = find_windows(Value::Table(file.begin(), file.end()), finder);
    const std::vector<double>& numbers = *windows.array();
    std::string text = "x,y,width,height\n";
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      text += fmt::format("{}{}", numbers[i], (i + 1) % windows.columns() == 0 ? '\n' : ',');
    }
    print(text);
    const std::size_t count = numbers.size() / windows.columns();
    std::fputs((counted(count, "window") + "\n").c_str(), stderr);
    return Exit::success;
  }
};

}  // namespace

void add_windows(CLI::App& app, Command& chosen) {
  const auto windows = std::make_shared<WindowsCommand>();
  CLI::App& command = *app.add_subcommand(
      "windows", "Find the windows of a Shack-Hartmann sensor, and print them for --windows");
  command.add_option("REFERENCE", windows->path, "A frame, or a stack to average, as for centroid")
      ->type_name("")
      ->required();
  const auto setter = [windows](const char* name) {
    return
        [windows, name](const std::string& text) { windows->finder.insert_or_assign(name, text); };
  };
  add_flag(command, "--min-light", "NUMBER",
           "Leave out spots with less than this part of the brightest ones' light",
           setter("min_light"))
      ->default_str("0.25");
  add_flag(command, "--size", "N", "A window's side; by default the most without overlap (pixels)",
           setter("size"));
  add_node_flags(command, "file", "Input", windows->file);
  for (const std::string_view name : playing_settings) remove_flag(command, name);
  command.callback([&chosen, windows] { chosen = [windows] { return windows->run(); }; });
}

}  // namespace headrace::cli
