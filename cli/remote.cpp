// `headrace top`, `set` and `rewire`, which watch and change a named run.
#include <fmt/format.h>
#include <unistd.h>

#include <headrace/toml.hpp>
#include <memory>
#include <thread>

#include "commands.hpp"
#include "dashboard.hpp"
#include "flags.hpp"

namespace headrace::cli {
namespace {

struct TopRequest {
  std::string name;
  double interval_s = 1;
  std::uint64_t count = ~std::uint64_t{0};
  bool json = false;
};

std::string only_run() {
  const std::vector<std::string> names = run_names();
  if (names.size() == 1) return names[0];
  if (names.empty()) throw InputError("no run of this user's has a name; start one with `name`");
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
  throw InputError("several runs have names; give one of " + list);
}

Exit top(const TopRequest& request) {
  const std::string name = request.name.empty() ? only_run() : request.name;
  const RemoteRun run(name);
  Dashboard dashboard;
  const bool redraws = isatty(STDOUT_FILENO) != 0 && request.count != 1;
  for (std::uint64_t shown = 0; shown < request.count; ++shown) {
    if (shown != 0) std::this_thread::sleep_for(std::chrono::duration<double>(request.interval_s));
    std::string title;
    std::string counters;
    try {
      title = name + " on " + run.description();
      counters = run.counters_json();
    } catch (const InputError&) {
      if (title.empty() && shown == 0) throw;
      print_to_stderr("the run " + name + " has ended\n");
      break;
    }
    const char* before = redraws ? "\x1b[H\x1b[J" : shown != 0 ? "\n" : "";
    print(request.json ? counters + "\n" : before + dashboard.next(title, counters));
  }
  return Exit::success;
}

struct SetRequest {
  std::string name;
  std::vector<std::string> changes;
};

Exit set(const SetRequest& request) try {
  std::map<std::string, Settings> settings_by_node;
  for (const std::string& change : request.changes) {
    const std::size_t dot = change.find('.');
    const std::size_t equals = change.find('=');
    if (equals == std::string::npos || dot >= equals) {
      throw InputError(fmt::format(
          "\"{}\" is not a change; give NODE.PARAMETER=VALUE, such as peaks.height=250", change));
    }
    const std::string key = change.substr(dot + 1, equals - dot - 1);
    if (!settings_by_node[change.substr(0, dot)].emplace(key, change.substr(equals + 1)).second) {
      throw InputError(
          fmt::format("\"{}\" is given twice; give it once", change.substr(0, equals)));
    }
  }
  print(fmt::format("version {}\n", RemoteRun(request.name).set(settings_by_node)));
  return Exit::success;
} catch (const std::exception& error) {
  return report(error, Names::as_keys);
}

struct RewireRequest {
  std::string name;
  std::string path;
  bool dry_run = false;
  bool overwrite = false;
};

Exit rewire(const RewireRequest& request) try {
  Pipeline pipeline = load_pipeline(request.path).pipeline;
  if (request.overwrite) overwrite_outputs(pipeline);
  const RemoteRun run(request.name);
  if (!request.dry_run) {
    print(fmt::format("rewired from record {}\n", run.rewire(pipeline)));
    return Exit::success;
  }
  const auto line = [](std::string_view title, const std::vector<std::string>& nodes) {
    return fmt::format("{}: {}{}\n", title, fmt::join(nodes, ", "), nodes.empty() ? "-" : "");
  };
  const auto [kept, added, removed] = run.preview_rewire(pipeline);
  print(line("kept", kept) + line("added", added) + line("removed", removed));
  return Exit::success;
} catch (const std::exception& error) {
  return report(error, Names::as_keys);
}

}  // namespace

void add_top(CLI::App& app, Command& chosen) {
  CLI::App& command = *app.add_subcommand("top", "Show where a named run's records and time go");
  const auto request = std::make_shared<TopRequest>();
  command.add_option("NAME", request->name, "The run; needed only if several have names")
      ->type_name("");
  command.add_option("--interval", request->interval_s, "From one look to the next")
      ->type_name("SECONDS")
      ->capture_default_str()
      ->check(CLI::Range(0.01, 86400.0).description(""));
  command.add_option("--count", request->count, "Stop after this many looks")
      ->type_name("N")
      ->check(CLI::Range(std::int64_t{1}, INT64_MAX).description(""));
  command.add_flag("--json", request->json, "Print each look's counters as a line of JSON");
  command.callback([&chosen, request] { chosen = [request] { return top(*request); }; });
}

void add_set(CLI::App& app, Command& chosen) {
  CLI::App& command =
      *app.add_subcommand("set", "Change a named run's live parameters, all at once");
  const auto request = std::make_shared<SetRequest>();
  command.add_option("NAME", request->name, "The run")->type_name("")->required();
  command.add_option("CHANGE", request->changes, "NODE.PARAMETER=VALUE")->type_name("")->required();
  command.callback([&chosen, request] { chosen = [request] { return set(*request); }; });
}

void add_rewire(CLI::App& app, Command& chosen) {
  CLI::App& command = *app.add_subcommand("rewire", "Give a named run a new pipeline, as it runs");
  const auto request = std::make_shared<RewireRequest>();
  command.add_option("NAME", request->name, "The run")->type_name("")->required();
  command.add_option("FILE", request->path, "The whole new pipeline, in TOML")
      ->type_name("")
      ->required();
  command.add_flag("--dry-run", request->dry_run, "Only say what would be kept, added and removed");
  add_overwrite_flag(command, request->overwrite);
  command.callback([&chosen, request] { chosen = [request] { return rewire(*request); }; });
}

}  // namespace headrace::cli
