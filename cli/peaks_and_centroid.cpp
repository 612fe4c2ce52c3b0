// `headrace peaks` and `headrace centroid`.
#include <algorithm>
#include <filesystem>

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

// `hdus` are those of calibration frames, by their settings' names.
void pick_hdus(const Settings& hdus, SingleStage& job) {
  for (const auto& [name, hdu] : hdus) {
    const auto frame = job.stage.find(name);
    if (frame == job.stage.end() || frame->second.table() != nullptr) {
      throw InputError("--" + name + "-hdu is for a FITS file in --" + name + "; leave it out");
    }
    frame->second = Value::Table{{"path", frame->second}, {"hdu", hdu}};
  }
}

constexpr std::array calibration_frames{"dark", "flat"};

// --hdu applies to the input, so an error about a calibration frame's HDU is reworded to name that
// frame's own flag, such as --dark-hdu.
InputError with_own_hdu(const InputError& error) {
  if (std::ranges::count(calibration_frames, error.setting()) == 0) return error;
  std::string message = error.what();
  const std::size_t at = message.find("`hdu`");
  if (at != std::string::npos) message.insert(at + 1, error.setting() + "_");
  return {message, error.node(), error.setting()};
}

}  // namespace

void add_peaks(CLI::App& app, Command& chosen) {
  CLI::App& command = *app.add_subcommand("peaks", "Find the peaks in each record, and print CSV");
  const auto peaks = add_single_stage(
      command, "peaks", "Peaks",
      "A .npy, text, FITS or raw file, - for standard input, shm:NAME or udp:IP:PORT");
  command.callback(
      [&chosen, peaks] { chosen = [peaks] { return peaks->run("peak", std::identity()); }; });
}

void add_centroid(CLI::App& app, Command& chosen) {
  CLI::App& command = *app.add_subcommand(
      "centroid", "Measure the spot in each frame, or in each of its windows, and print CSV");
  const auto centroid = add_single_stage(
      command, "centroid", "Centroid",
      "A frame or a stack: a .npy, FITS, TIFF, PGM, text or raw file, - for standard input, "
      "shm:NAME, udp:IP:PORT or camera:ID");
  add_camera_flags(command, *centroid);
  const auto hdus = std::make_shared<Settings>();
  for (const std::string name : calibration_frames) {
    add_flag(command, "--" + name + "-hdu", "TEXT", "As --hdu, for a FITS file in --" + name,
             [hdus, name](const std::string& text) { hdus->insert_or_assign(name, text); })
        ->group("Centroid");
  }
  const Command run = [centroid, hdus] {
    for (const char* name : calibration_frames) share_layout_with(name, *centroid);
    pick_hdus(*hdus, *centroid);
    try {
      return centroid->run("centroid", as_frames);
    } catch (const InputError& error) {
      throw with_own_hdu(error);
    }
  };
  command.callback([&chosen, run] { chosen = run; });
}

}  // namespace headrace::cli
