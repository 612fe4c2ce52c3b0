// Builds command-line flags from the parameters of nodes and the options of a run.
#include "flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace headrace::cli {
namespace {

constexpr std::array<std::string_view, 6> not_flags{"path", "address", "as_frames",
                                                    "id",   "depth",   "packed"};

std::string flag_of(std::string name) {
  std::ranges::replace(name, '_', '-');
  return "--" + name;
}

auto option_adder(CLI::App& command, Settings& settings, const char* group) {
  return [&, group](const char* name, const char* form, const char* usual, const char* help) {
    const auto set = [&settings, name](const std::string& text) {
      settings.insert_or_assign(name, text);
      // A bad value is refused here, where it is known to come from a flag.
      run_options_from(settings);
    };
    add_flag(command, flag_of(name), form, help, set)->default_str(usual)->group(group);
  };
}

}  // namespace

std::optional<std::string> after_prefix(std::string_view prefix, const std::string& place) {
  if (!place.starts_with(prefix)) return std::nullopt;
  return place.substr(prefix.size());
}

CLI::Option* add_flag(CLI::App& command, const std::string& name, const std::string& form,
                      const std::string& help, const std::function<void(const std::string&)>& set) {
  const auto take = [=](const CLI::results_t& given) {
    if (given.size() > 1) {
      throw InputError(fmt::format("{} is given as both \"{}\" and \"{}\"; give it once, as {}",
                                   name, given[0], given[1], form));
    }
    // CLI11 takes whatever follows a flag for its value, even the next flag.
    if (given[0].starts_with("--")) {
      throw InputError(fmt::format("{} has no value before {}; give {}", name, given[0], form));
    }
    set(given[0]);
    return true;
  };
  return command.add_option(name, CLI::callback_t(take), help)->type_name(form)->take_all();
}

void add_node_flags(CLI::App& command, const std::string& type, const std::string& group,
                    Settings& settings) {
  const std::vector<NodeTypeInfo> types = node_types();
  for (const ParameterInfo& parameter :
       std::ranges::find(types, type, &NodeTypeInfo::name)->parameters) {
    if (std::ranges::count(not_flags, parameter.name) != 0) continue;
    const auto set = [&settings, name = parameter.name](const std::string& text) {
      settings.insert_or_assign(name, text);
    };
    const std::string flag = flag_of(parameter.name);
    // Sources have some settings in common.
    if (command.get_option_no_throw(flag) != nullptr) continue;
    const std::string help =
        parameter.help + (parameter.unit.empty() ? "" : " (" + parameter.unit + ")");
    CLI::Option* option = parameter.form.empty()
                              ? command.add_flag_callback(
                                    flag, [set] { set("true"); }, help)
                              : add_flag(command, flag, parameter.form, help, set)
                                    ->default_str(parameter.default_text);
    option->group(group);
  }
}

void remove_flag(CLI::App& command, std::string_view setting) {
  command.remove_option(command.get_option(flag_of(std::string(setting))));
}

void refuse_packet_flags(const Settings& packets) {
  if (packets.empty()) return;
  throw InputError(flag_of(packets.begin()->first) + " is for udp:IP:PORT; leave it out");
}

void add_run_flags(CLI::App& command, Settings& settings) {
  const auto add = option_adder(command, settings, "Run");
  add("backend", "auto|cuda|cpu|opencl", "auto", "Where the stages run");
  add("mode", "resident|launch", "resident",
      "On a GPU: a resident kernel, or a launch for each record");
  add("budget", "N", "", "The most multiprocessors or CPU threads to take");
  add("device", "N", "", "Which GPU or OpenCL device, counted from 0");
  add("lease", "TIME|forever", "20ms", "How long one launch of the resident kernel lasts");
  add("deadline", "TIME|forever", "forever", "Count the results that take longer than this");
  add("stall_timeout", "TIME|forever", "5s", "How long a stage may stay in one record");
  add("idle_timeout", "TIME|forever", "forever", "Fail if a source is silent for this long");
  add("cores", "N,...", "", "Pin the threads of CPU stages, sinks and sources, in that order");
  add("name", "NAME", "", "Let headrace top and headrace set reach the run");
}

void add_process_flags(CLI::App& command, Settings& settings) {
  const auto add = option_adder(command, settings, "Several processes");
  add("process", "NAME", "", "Run this one of the file's processes; under mpirun, the rank says");
  add("connect_timeout", "TIME|forever", "60s", "How long to wait for the others to appear");
  add("peer_timeout", "TIME|forever", "5s", "How long another may be silent");
}

void add_report_flag(CLI::App& command, std::string& path) {
  const auto set = [&path](const std::string& text) {
    // Requiring the ending also keeps a typing mistake from overwriting an input.
    if (!text.ends_with(".html")) {
      throw InputError(fmt::format("--report \"{}\" does not end in .html; name a page", text));
    }
    path = text;
  };
  add_flag(command, "--report", "FILE.html",
           "At the end, draw the first records, the latency and the plan", set)
      ->group("Run");
}

std::optional<OutputLock> lock_report(const std::string& path) {
  if (path.empty()) return std::nullopt;
  return std::make_optional<OutputLock>("--report", path);
}

void add_overwrite_flag(CLI::App& command, bool& overwrite) {
  command.add_flag("--overwrite", overwrite,
                   "Replace a recording, or a file that would be resumed");
}

}  // namespace headrace::cli
