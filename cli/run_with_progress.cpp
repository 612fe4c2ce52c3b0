// The signal handlers, the progress line and the closing summary of a foreground run.
#include "run_with_progress.hpp"

#include <fmt/core.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <system_error>
#include <vector>

#include "compile_progress.hpp"

namespace headrace::cli {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> is_running = false;
std::atomic<bool> signalled = false;
std::atomic<bool> is_exit_scheduled = false;
std::atomic<int> received_signal = 0;

void exit_now(int /*number*/) { _exit(128 + received_signal); }

// Exits in half a second. The delay lets a run still print its summary if its first rows came out
// before `is_running` was set, or if it is under `timeout`, which sends each signal twice.
void exit_soon() {
  if (is_exit_scheduled.exchange(true)) return;
  const itimerval delay{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_usec = 500'000}};
  setitimer(ITIMER_REAL, &delay, nullptr);
}

// The first signal gives a run the time to stop in good order. A hang-up is never a user's second
// try: a closing terminal sends several, and systemd one after SIGTERM.
void on_signal(int number) {
  const bool repeated = signalled.exchange(true);
  if (repeated && number == SIGHUP) return;
  received_signal = number;
  if (repeated || !is_running) exit_soon();
}

// While this exists, a run's files are open, so a first signal does not end the process. Afterwards
// only the summary is left, and standard error may be stalled, so a signal does.
struct Running {
  Running() { is_running = true; }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    is_running = false;
    if (signalled) exit_soon();
  }
};

void wait_with_progress(const Run& run, std::string_view noun, bool shows_progress) {
  const Clock::time_point start = Clock::now();
  Clock::time_point next_line = start + 200ms;
  while (!signalled && !run.wait(5ms)) {
    if (!shows_progress || Clock::now() < next_line) continue;
    next_line = Clock::now() + 200ms;
    const Counters counters = run.counters();
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    const std::optional<std::uint64_t> expected = run.expected_records();
    show_progress(fmt::format(
        "\r{}{} ({:.0f}/s), {}, {} lost\x1b[K",
        expected ? fmt::format("{:.0f}%, ", 100 * double(counters.records) / double(*expected))
                 : "",
        counted(counters.records, "record"), double(counters.records) / seconds,
        counted(counters.values, noun), counters.lost));
  }
  if (shows_progress) show_progress("\r\x1b[K");
}

void summarise(const Counters& counters, std::string_view noun) {
  print_to_stderr(fmt::format("{}, {}, {} lost\n", counted(counters.records, "record"),
                              counted(counters.values, noun), counters.lost));
  if (counters.omitted != 0)
    print_to_stderr(counted(counters.omitted, noun) + " left out over the cap\n");
  if (counters.with_nan != 0)
    print_to_stderr(counted(counters.with_nan, "record") + " with NaN samples\n");
  if (counters.saturated != 0)
    print_to_stderr(counted(counters.saturated, "record") + " with saturated samples\n");
  if (counters.partial != 0) print_to_stderr(counted(counters.partial, "partial result") + "\n");
  if (counters.incomplete != 0)
    print_to_stderr(counted(counters.incomplete, "record") + " incomplete\n");
  if (const PacketCounters& packets = counters.packets; packets.received != 0) {
    print_to_stderr(fmt::format(
        "packets: {} received, {} lost, {} late, {} repeated, {} foreign, {} overflowed, {}\n",
        packets.received, packets.lost, packets.late, packets.repeated, packets.foreign,
        packets.overflowed, counted(packets.restarts, "restart")));
  }
  if (counters.filtered != 0)
    print_to_stderr(counted(counters.filtered, "record") + " filtered out\n");
  if (counters.late != 0)
    print_to_stderr(counted(counters.late, "result") + " past the deadline\n");
  for (const auto& [name, dropped, leftover] : counters.connections) {
    if (dropped != 0) print_to_stderr(name + ": " + counted(dropped, "record") + " dropped\n");
    if (leftover != 0) print_to_stderr(name + ": " + counted(leftover, "sample") + " left over\n");
  }
  if (counters.latency.max != 0ns) print_to_stderr(latency_text(counters.latency) + "\n");
}

void write_report(const Run& run, const std::string& path) {
  const std::string page = run.report();
  std::ofstream file(path, std::ios::binary);
  file << page;
  file.close();
  if (file) return;
  throw Error(fmt::format("cannot write \"{}\": {}", path, std::generic_category().message(errno)));
}

Run start(const Pipeline& pipeline, const RunOptions& options, std::string_view noun) try {
  const std::jthread progress = show_compile_progress();
  return {pipeline, options, catch_signals()};
} catch (const Error&) {
  if (signalled) summarise({}, noun);
  throw;
}

// Returns the errors of the report and of the run, in that order.
std::vector<std::exception_ptr> watch_to_the_end(Run& run, const Presentation& style) {
  const Running running;
  // Rows that scroll by are progress enough, and a progress line would break into them.
  wait_with_progress(
      run, style.noun,
      isatty(STDERR_FILENO) != 0 && !(style.to_stdout && isatty(STDOUT_FILENO) != 0));
  std::vector<std::exception_ptr> errors;
  try {
    run.stop();
  } catch (const std::exception&) {
    errors.push_back(std::current_exception());
  }
  try {
    if (!style.report_path.empty()) write_report(run, style.report_path);
  } catch (const std::exception&) {
    errors.insert(errors.begin(), std::current_exception());
  }
  return errors;
}

}  // namespace

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string time_text(Duration time) {
  const double us = std::chrono::duration<double, std::micro>(time).count();
  return us < 1000 ? fmt::format("{:.1f} us", us) : fmt::format("{:.2f} ms", us / 1000);
}

std::string latency_text(const Latency& latency) {
  return fmt::format("latency: p50 {}, p99 {}, p99.9 {}, max {}", time_text(latency.p50),
                     time_text(latency.p99), time_text(latency.p999), time_text(latency.max));
}

const std::atomic<bool>& catch_signals() {
#ifdef __SANITIZE_THREAD__
  // g++ 12's ThreadSanitizer can lose a signal that arrives as a thread first sleeps.
  usleep(1);
#endif
  std::signal(SIGALRM, exit_now);
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);
  // `nohup` asks that a hang-up be ignored.
  struct sigaction hang_up{};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) std::signal(SIGHUP, on_signal);
  return signalled;
}

Exit unless_signalled(Exit exit) {
  return received_signal != 0 ? Exit(128 + received_signal) : exit;
}

Exit run_and_watch(const Pipeline& pipeline, RunOptions options, const Presentation& style) {
  options.report = !style.report_path.empty();
  options.log = log_line;
  Run run = start(pipeline, options, style.noun);
  const std::vector<std::exception_ptr> errors = watch_to_the_end(run, style);
  const Counters counters = run.counters();
  print_to_stderr("back end: " + run.description() + "\n");
  summarise(counters, style.noun);

  Exit exit = counters.lost == 0 ? Exit::success : Exit::failed;
  for (const std::exception_ptr& each : errors) {
    try {
      std::rethrow_exception(each);
    } catch (const std::exception& error) {
      exit = report(error, style.names);
    }
  }
  return exit;
}

}  // namespace headrace::cli
