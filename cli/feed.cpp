// `headrace feed`, which plays a file or a simulator into another run.
#include <fmt/core.h>

#include <charconv>
#include <headrace/feed.hpp>
#include <memory>

#include "commands.hpp"
#include "daq_records.hpp"
#include "flags.hpp"
#include "run_with_progress.hpp"
#include "simulated_digitizer.hpp"

namespace headrace::cli {
namespace {

// Writes only a record's ranges, since one core cannot write a whole record every 30 us.
Simulator simulated_digitizer() {
  const auto records = std::make_shared<bench::DaqRecords>(digitizer::ranges());
  return {Dtype::int32, {1, records->samples()}, [records](u64 number, std::span<std::byte> slot) {
            records->write(number, reinterpret_cast<i32*>(slot.data()));
          }};
}

u64 count_in(const std::string& text) {
  u64 count = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  if (error == std::errc{} && stop == end) return count;
  throw InputError("--records \"" + text + "\" is not a count; give a whole number");
}

struct FeedCommand {
  std::vector<std::string> places;
  bool simulate = false;
  Settings input;
  Settings packets;
  FeedOptions options;

  Exit run() {
    const std::string place = places.size() == (simulate ? 1 : 2) ? places.back() : "";
    const std::optional<std::string> address = after_prefix("udp:", place);
    const std::optional<std::string> name = address ? address : after_prefix("shm:", place);
    if (!name) {
      throw InputError("give FILE shm:NAME or FILE udp:IP:PORT, or --simulate in place of FILE");
    }
    if (address) {
      if (options.keep_open) throw InputError("--keep-open is for shm:NAME; leave it out");
      options.packets = packets;
    } else {
      refuse_packet_flags(packets);
    }
    const std::atomic<bool>& stopping = catch_signals();
    if (simulate) {
      options.simulator = simulated_digitizer();
    } else {
      input.insert_or_assign("path", places[0]);
    }
    options.log = log_line;
    const Counters counters = feed(*name, input, options, stopping);
    print_to_stderr(
        fmt::format("{}, {} lost\n", counted(counters.records, "record"), counters.lost));
    return counters.lost == 0 ? Exit::success : Exit::failed;
  }
};

}  // namespace

void add_feed(CLI::App& app, Command& chosen) {
  const auto request = std::make_shared<FeedCommand>();
  CLI::App& command = *app.add_subcommand(
      "feed", "Play a file or a simulator into another run, by shared memory or UDP");
  command
      .add_option("PLACES", request->places,
                  "FILE, unless --simulate is given, then shm:NAME or udp:IP:PORT")
      ->type_name("");
  command.add_flag("--simulate", request->simulate,
                   "Play a digitizer's records: 60000 int32, with two pulses in each of 20 ranges");
  add_flag(command, "--records", "N", "Stop after this many",
           [request](const std::string& text) { request->options.records = count_in(text); });
  command.add_flag("--keep-open", request->options.keep_open,
                   "Leave the stream open for another producer");
  add_node_flags(command, "file", "Input", request->input);
  add_node_flags(command, "udp", "Packets", request->packets);
  for (const char* unused : {"full_scale", "sender", "packet_timeout"})
    remove_flag(command, unused);
  command
      .add_flag_callback(
          "--as-frames", [request] { request->input.insert_or_assign("as_frames", true); },
          "A 2-D array or a table is one frame, and not a record for each row")
      ->group("Input");
  command.callback([&chosen, request] { chosen = [request] { return request->run(); }; });
}

}  // namespace headrace::cli
