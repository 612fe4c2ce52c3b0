// The subcommands of `headrace`, their exit codes, and the output functions that they share.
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
void add_infer(CLI::App& app, Command& chosen);
void add_windows(CLI::App& app, Command& chosen);
void add_info(CLI::App& app, Command& chosen);
void add_run(CLI::App& app, Command& chosen);
void add_check(CLI::App& app, Command& chosen);
void add_feed(CLI::App& app, Command& chosen);
void add_top(CLI::App& app, Command& chosen);
void add_set(CLI::App& app, Command& chosen);
void add_rewire(CLI::App& app, Command& chosen);
void add_doctor(CLI::App& app, Command& chosen);
void add_stages(CLI::App& app, Command& chosen);
void add_bench(CLI::App& app, Command& chosen);

// How the user has written parameters: on the command line, or in a pipeline file.
enum class Names : std::uint8_t { as_flags, as_keys };

// Rewrites a message from the library so that it names parameters as flags.
std::string with_flags(std::string_view message);

// Prints the error as one line.
Exit report(const std::exception& error, Names names);

// Writes to standard error, and never waits for long. Any of a run's threads may call it.
void log_line(const std::string& line);
// The same for text that a later call replaces, and that is left out if standard error is stalled.
void show_progress(const std::string& text);
// Writes to standard error, after all that those two have queued. It waits as long as that takes,
// so a signal must be able to end the process meanwhile.
void print_to_stderr(const std::string& text);

// Writes to standard output. Throws `Error`.
void print(const std::string& text);

}  // namespace headrace::cli
