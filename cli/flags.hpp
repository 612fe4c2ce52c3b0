// Flags that several commands share.
#pragma once

#include <CLI/CLI.hpp>
#include <array>
#include <functional>
#include <headrace/headrace.hpp>
#include <headrace/outputs.hpp>
#include <optional>
#include <string>

namespace headrace::cli {

// The settings of a `file` node that only a run has a use for: they do not say how to read the
// file.
inline constexpr std::array<std::string_view, 4> playing_settings{"period", "unpaced", "repeat",
                                                                  "full_scale"};

// Takes back a flag of `add_node_flags`.
void remove_flag(CLI::App& command, std::string_view setting);

// Throws `InputError` if any of a `udp` node's own flags was given.
void refuse_packet_flags(const Settings& packets);

// The rest of `place` if it starts with `prefix`: NAME for "shm:NAME".
std::optional<std::string> after_prefix(std::string_view prefix, const std::string& place);

// A flag that takes one value, which the help shows as `form`.
CLI::Option* add_flag(CLI::App& command, const std::string& name, const std::string& form,
                      const std::string& help, const std::function<void(const std::string&)>& set);

// A flag for each parameter of a type of node, except those that a command sets itself, such as
// `path`. The node checks the values.
void add_node_flags(CLI::App& command, const std::string& type, const std::string& group,
                    Settings& settings);

// Both collect the settings that `run_options_from` takes.
void add_run_flags(CLI::App& command, Settings& settings);
void add_process_flags(CLI::App& command, Settings& settings);

void add_report_flag(CLI::App& command, std::string& path);
// Locks the report's file, from before the run until the page is written. Empty if `path` is.
std::optional<OutputLock> lock_report(const std::string& path);

void add_overwrite_flag(CLI::App& command, bool& overwrite);

}  // namespace headrace::cli
