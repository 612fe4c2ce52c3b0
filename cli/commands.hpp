#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <string_view>

namespace CLI {
class App;
}

namespace headrace::cli {

enum class Exit : std::uint8_t { success = 0, failed = 1, bad_input = 2, interrupted = 130 };

using Command = std::function<Exit()>;

// Each adds a subcommand, which sets `chosen` if the user names it.
void add_peaks(CLI::App& app, Command& chosen);
void add_centroid(CLI::App& app, Command& chosen);
void add_windows(CLI::App& app, Command& chosen);
void add_run(CLI::App& app, Command& chosen);
void add_check(CLI::App& app, Command& chosen);
void add_feed(CLI::App& app, Command& chosen);
void add_top(CLI::App& app, Command& chosen);
void add_set(CLI::App& app, Command& chosen);
void add_doctor(CLI::App& app, Command& chosen);
void add_stages(CLI::App& app, Command& chosen);
void add_bench(CLI::App& app, Command& chosen);

// How the user has written parameters: on the command line, or in a pipeline file.
enum class Names : std::uint8_t { as_flags, as_keys };

// A message of the library's, with its parameters named as flags.
std::string with_flags(std::string_view message);

// Prints the error as one line.
Exit report(const std::exception& error, Names names);

// To standard error, for a run's threads: it never waits for long. Any thread may call it.
void log_line(const std::string& line);
// The same for text that a later call replaces, and that is left out if standard error is stalled.
void show_progress(const std::string& text);
// To standard error, after all of those. It waits as long as that takes, so a signal must be able
// to end the process meanwhile.
void say(const std::string& text);

// To standard output. Throws `Error`.
void print(const std::string& text);

}  // namespace headrace::cli
