// `headrace peaks` and `headrace centroid`.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "single_stage.hpp"

namespace headrace::cli {
namespace {

Settings as_frames(Settings file) {
  file.insert_or_assign("as_frames", true);
  return file;
}

// A raw calibration frame comes from the same camera as the input, so the same flags describe it.
void share_layout_with(const std::string& name, SingleStage& job) {
  const auto frame = job.stage.find(name);
  if (frame == job.stage.end() || !job.input.contains("dtype")) return;
  const std::filesystem::path path = frame->second.text();
  const std::filesystem::path ending = path.extension();
  const bool is_raw = ending == ".raw" || ending == ".bin" ||
                      ending == std::filesystem::path(job.input_path).extension();
  if (std::error_code ignored; !is_raw || !is_regular_file(path, ignored)) return;
  Value::Table table{{"path", path.string()}};
  for (const auto& setting : job.input) {
    if (std::ranges::count(playing_settings, setting.first) == 0) table.emplace_back(setting);
  }
  frame->second = table;
}

constexpr std::array calibration_frames{"dark", "flat"};
// The settings of a calibration frame's file that have flags, such as --dark-hdu.
constexpr std::array part_settings{"dataset", "channel", "hdu"};

// `parts` has those settings for each frame, by its name.
void pick_parts(const std::map<std::string, Value::Table>& parts, SingleStage& job) {
  for (auto [name, table] : parts) {
    const auto frame = job.stage.find(name);
    if (frame == job.stage.end() || frame->second.table() != nullptr) {
      throw InputError("--" + name + "-" + table[0].first + " picks a part of a file in --" + name +
                       "; leave it out");
    }
    table.emplace_back("path", frame->second);
    frame->second = table;
  }
}

// --hdu and the like apply to the input, so an error about a calibration frame is reworded to name
// that frame's own flag.
InputError with_own_flags(const InputError& error) {
  if (std::ranges::count(calibration_frames, error.setting()) == 0) return error;
  std::string message = error.what();
  for (const std::string setting : part_settings) {
    const std::size_t at = message.find("`" + setting + "`");
    if (at != std::string::npos) message.insert(at + 1, error.setting() + "_");
  }
  return {message, error.node(), error.setting()};
}

}  // namespace

void add_peaks(CLI::App& app, Command& chosen) {
  CLI::App& command = *app.add_subcommand("peaks", "Find the peaks in each record, and print CSV");
  const auto peaks = add_single_stage(
      command, "peaks", "Peaks", "A file of traces, - for standard input, shm:NAME or udp:IP:PORT");
  command.callback(
      [&chosen, peaks] { chosen = [peaks] { return peaks->run("peak", std::identity{}); }; });
}

void add_centroid(CLI::App& app, Command& chosen) {
  CLI::App& command = *app.add_subcommand(
      "centroid", "Measure the spot in each frame, or in each of its windows, and print CSV");
  const auto centroid = add_single_stage(
      command, "centroid", "Centroid",
      "A file with a frame or a stack, - for standard input, shm:NAME, udp:IP:PORT or camera:ID");
  add_camera_flags(command, *centroid);
  const auto parts = std::make_shared<std::map<std::string, Value::Table>>();
  for (const std::string name : calibration_frames) {
    for (const std::string setting : part_settings) {
      add_flag(command, fmt::format("--{}-{}", name, setting), "TEXT",
               fmt::format("As --{}, for the file in --{}", setting, name),
               [=](const std::string& text) { (*parts)[name].emplace_back(setting, text); })
          ->group("Centroid");
    }
  }
  const Command run = [centroid, parts] {
    for (const char* name : calibration_frames) share_layout_with(name, *centroid);
    pick_parts(*parts, *centroid);
    try {
      return centroid->run("centroid", as_frames);
    } catch (const InputError& error) {
      throw with_own_flags(error);
    }
  };
  command.callback([&chosen, run] { chosen = run; });
}

}  // namespace headrace::cli
