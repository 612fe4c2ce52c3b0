// `headrace stages`, which lists the types of node.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <headrace/error.hpp>
#include <headrace/pipeline.hpp>
#include <memory>

#include "commands.hpp"

namespace headrace::cli {
namespace {

// A generated stage lists no ports, since its settings make them.
std::string ports_text(const std::vector<std::string>& names, const NodeTypeInfo& type) {
  if (names.empty()) return type.backends.empty() ? "none" : "named by its settings";
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string backends_text(const std::vector<Backend>& backends) {
  constexpr std::array all{"auto", "cuda", "cpu", "opencl"};
  std::string text;
  for (const Backend backend : backends) {
    text +=
        fmt::format("{}{}", text.empty() ? "; back ends: " : ", ", all.at(std::size_t(backend)));
  }
  return text;
}

std::string notes_on(const ParameterInfo& parameter) {
  std::vector<std::string> notes;
  if (!parameter.unit.empty()) notes.push_back(parameter.unit);
  if (!parameter.default_text.empty()) notes.push_back("default " + parameter.default_text);
  if (parameter.live) notes.emplace_back("live");
  return notes.empty() ? "" : fmt::format(" ({})", fmt::join(notes, "; "));
}

std::string describe(const NodeTypeInfo& type) {
  std::string text = fmt::format("{}: {}\n  inputs: {}; outputs: {}{}\n", type.name, type.help,
                                 ports_text(type.inputs, type), ports_text(type.outputs, type),
                                 backends_text(type.backends));
  const auto usage = [](const ParameterInfo& parameter) {
    return parameter.name + " = " + (parameter.form.empty() ? "true|false" : parameter.form);
  };
  std::size_t width = 0;
  for (const ParameterInfo& parameter : type.parameters) {
    width = std::max(width, usage(parameter).size());
  }
  for (const ParameterInfo& parameter : type.parameters) {
    text += fmt::format("  {:{}}  {}{}\n", usage(parameter), width, parameter.help,
                        notes_on(parameter));
  }
  return text;
}

Exit list_types(const std::string& wanted) {
  // For an unknown type this throws the library's error, which suggests the nearest name.
  if (!wanted.empty()) Pipeline().add("stages", wanted);
  std::vector<std::string> texts;
  for (const NodeTypeInfo& type : node_types()) {
    if (wanted.empty() || type.name == wanted) texts.push_back(describe(type));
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
