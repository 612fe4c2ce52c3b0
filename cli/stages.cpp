// `headrace stages`, which lists the types of node.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <headrace/error.hpp>
#include <headrace/pipeline.hpp>
#include <memory>

#include "commands.hpp"

namespace headrace::cli {
namespace {

Exit list_types(const std::string& wanted) {
  // For an unknown type this throws the library's error, which suggests the nearest name.
  if (!wanted.empty()) Pipeline().add("stages", wanted);
  std::vector<std::string> texts;
  for (const NodeTypeInfo& type : node_types()) {
    if (wanted.empty() || type.name == wanted) texts.push_back(to_text(type) + "\n");
  }
  print(fmt::format("{}", fmt::join(texts, "\n")));
  return Exit::success;
}

}  // namespace

void add_stages(CLI::App& app, Command& chosen) {
  const auto wanted = std::make_shared<std::string>();
  CLI::App& command =
      *app.add_subcommand("stages", "List the types of node, with their ports and parameters");
  command.add_option("TYPE", *wanted, "Only this one")->type_name("");
  command.callback([&chosen, wanted] {
    chosen = [wanted] {
      try {
        return list_types(*wanted);
      } catch (const InputError& error) {
        return report(error, Names::as_keys);
      }
    };
  });
}

}  // namespace headrace::cli
