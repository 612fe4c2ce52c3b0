// `headrace info`, which says what a file holds.
#include <headrace/file_info.hpp>
#include <memory>

#include "commands.hpp"
#include "flags.hpp"

namespace headrace::cli {

void add_info(CLI::App& app, Command& chosen) {
  const auto path = std::make_shared<std::string>();
  const auto file = std::make_shared<Settings>();
  CLI::App& command =
      *app.add_subcommand("info", "Say what a file holds, and the flags that select each part");
  command.add_option("FILE", *path, "An input file, or - for standard input")
      ->type_name("")
      ->required();
  add_flag(command, "--first-row", "auto|header|samples", "Text: what a first row such as 0,1,2 is",
           [file](const std::string& text) { file->insert_or_assign("first_row", text); });
  command.callback([&chosen, path, file] {
    file->insert_or_assign("path", *path);
    chosen = [file] {
      print(with_flags(file_info(*file)));
      return Exit::success;
    };
  });
}

}  // namespace headrace::cli
