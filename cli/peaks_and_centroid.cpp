// `headrace peaks` and `headrace centroid`, which put one stage between a source and a sink.
#include <algorithm>
#include <cctype>
#include <filesystem>
#include <memory>

#include "commands.hpp"
#include "flags.hpp"
#include "run_with_progress.hpp"

namespace headrace::cli {
namespace {

// The endings of formats that no sink writes. They are refused, since other programs would mistake
// a CSV under such a name for that format.
constexpr std::string_view foreign_endings =
    " .7z .arrow .asdf .avro .bin .bmp .bz2 .db .feather .fit .fits .fts .fz .gif .gz .h5 .hdf "
    ".hdf5"
    " .he5 .htm .html .jpeg .jpg .json .lz4 .mat .msgpack .nc .npz .nxs .ods .orc .parquet .pdf"
    " .pgm .pickle .pkl .png .pq .pt .pth .raw .rds .root .safetensors .sqlite .sqlite3 .svg .tar"
    " .tdms .tgz .tif .tiff .toml .tsv .wav .xls .xlsx .xml .xz .yaml .yml .zarr .zip .zst ";

std::string sink_type_for(const std::string& path) {
  std::string ending = std::filesystem::path(path).extension();
  for (char& c : ending) c = char(std::tolower(static_cast<unsigned char>(c)));
  if (ending == ".hrec") return "recording";
  if (ending == ".npy") return "npy";
  if (ending == ".jsonl" || ending == ".ndjson") return "jsonl";
  if (foreign_endings.find(" " + ending + " ") == std::string_view::npos) return "csv";
  throw InputError("-o \"" + path + "\": Headrace does not write " + ending +
                   " files; end the name in .csv, .jsonl, .npy or .hrec");
}

// The arguments of either command, and the pipeline that they describe.
struct Measurement {
  std::string input_path;
  std::string output_path = "-";
  std::string report_path;
  bool overwrite = false;
  Settings input;
  Settings stage;
  Settings options;
  Settings ring;  // of each end that is in shared memory, or a camera
  Settings hdus;  // of calibration frames, by their settings' names

  Settings with_ring(Settings settings, const char* key, const std::string& value) const {
    settings.insert_or_assign(key, value);
    settings.insert(ring.begin(), ring.end());
    return settings;
  }

  Node add_input(Pipeline& pipeline, bool as_frames) {
    if (const auto name = after_prefix("shm:", input_path)) {
      return pipeline.add("input", "shm", with_ring(input, "name", *name));
    }
    if (const auto id = after_prefix("camera:", input_path); id && as_frames) {
      return pipeline.add("input", "camera", with_ring(input, "id", *id));
    }
    if (!ring.empty() && !after_prefix("shm:", output_path)) {
      throw InputError("--depth is for shm:NAME or a camera; leave it out");
    }
    input.insert_or_assign("path", input_path);
    if (as_frames) input.insert_or_assign("as_frames", true);
    return pipeline.add("input", "file", input);
  }

  Node add_output(Pipeline& pipeline) const {
    if (const auto name = after_prefix("shm:", output_path)) {
      return pipeline.add("output", "shm_sink", with_ring({}, "name", *name));
    }
    return pipeline.add("output", sink_type_for(output_path), {{"path", output_path}});
  }

  Exit run(const std::string& type, const char* noun) {
    Pipeline pipeline;
    const Node source = add_input(pipeline, type == "centroid");
    const Node middle = pipeline.add(type, type, stage);
    const Node sink = add_output(pipeline);
    pipeline.connect(source.out, middle.in);
    pipeline.connect(middle.out, sink.in);
    if (overwrite) overwrite_outputs(pipeline);
    const std::optional<OutputLock> page = lock_report(report_path);
    return run_and_watch(pipeline, run_options_from(options),
                         {noun, output_path == "-", Names::as_flags, report_path});
  }

  // A raw calibration frame comes from the same camera as the input, so the same flags describe it.
  void share_layout_with(const std::string& name) {
    const auto frame = stage.find(name);
    if (frame == stage.end() || !input.contains("dtype")) return;
    const std::filesystem::path path = frame->second.text();
    const std::filesystem::path ending = path.extension();
    const bool is_raw = ending == ".raw" || ending == ".bin" ||
                        ending == std::filesystem::path(input_path).extension();
    if (std::error_code ignored; !is_raw || !is_regular_file(path, ignored)) return;
    Value::Table table{{"path", path.string()}};
    for (const auto& setting : input) {
      if (std::ranges::count(playing_settings, setting.first) == 0) table.emplace_back(setting);
    }
    frame->second = table;
  }

  void pick_hdus() {
    for (const auto& [name, hdu] : hdus) {
      const auto frame = stage.find(name);
      if (frame == stage.end() || frame->second.table() != nullptr) {
        throw InputError("--" + name + "-hdu is for a FITS file in --" + name + "; leave it out");
      }
      frame->second = Value::Table{{"path", frame->second}, {"hdu", hdu}};
    }
  }
};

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

// The command has the name of its stage.
std::shared_ptr<Measurement> add_measurement(CLI::App& command, const std::string& group,
                                             const std::string& input_help) {
  auto measurement = std::make_shared<Measurement>();
  command.add_option("INPUT", measurement->input_path, input_help)->type_name("")->required();
  add_flag(command, "-o,--output", "FILE", "Write here: .csv, .jsonl, .npy or .hrec, by its ending",
           [measurement](const std::string& path) { measurement->output_path = path; });
  add_overwrite_flag(command, measurement->overwrite);
  add_node_flags(command, command.get_name(), group, measurement->stage);
  add_node_flags(command, "file", "Input", measurement->input);
  add_flag(
      command, "--depth", "N", "Slots in the ring of each shm:NAME, or a camera's buffers",
      [measurement](const std::string& text) { measurement->ring.insert_or_assign("depth", text); })
      ->group("Input");
  add_run_flags(command, measurement->options);
  add_report_flag(command, measurement->report_path);
  return measurement;
}

}  // namespace

void add_peaks(CLI::App& app, Command& chosen) {
  CLI::App& command = *app.add_subcommand("peaks", "Find the peaks in each record, and print CSV");
  const auto peaks = add_measurement(
      command, "Peaks", "A .npy, text, FITS or raw file, - for standard input, or shm:NAME");
  command.callback([&chosen, peaks] { chosen = [peaks] { return peaks->run("peaks", "peak"); }; });
}

void add_centroid(CLI::App& app, Command& chosen) {
  CLI::App& command = *app.add_subcommand(
      "centroid", "Measure the spot in each frame, or in each of its windows, and print CSV");
  const auto centroid = add_measurement(
      command, "Centroid",
      "A frame or a stack: a .npy, FITS, TIFF, PGM, text or raw file, - for standard input, "
      "shm:NAME or camera:ID");
  add_node_flags(command, "camera", "Camera", centroid->input);
  for (const std::string name : calibration_frames) {
    add_flag(
        command, "--" + name + "-hdu", "TEXT", "As --hdu, for a FITS file in --" + name,
        [centroid, name](const std::string& text) { centroid->hdus.insert_or_assign(name, text); })
        ->group("Centroid");
  }
  const Command run = [centroid] {
    for (const char* name : calibration_frames) centroid->share_layout_with(name);
    centroid->pick_hdus();
    try {
      return centroid->run("centroid", "centroid");
    } catch (const InputError& error) {
      throw with_own_hdu(error);
    }
  };
  command.callback([&chosen, run] { chosen = run; });
}

}  // namespace headrace::cli
