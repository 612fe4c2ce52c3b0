// Chooses the source and the sink around a single stage, and runs the three.
#include "single_stage.hpp"

#include <cctype>
#include <filesystem>

#include "run_with_progress.hpp"

namespace headrace::cli {
namespace {

// The endings of formats that no sink writes. They are refused, since other programs would mistake
// a CSV under such a name for that format.
constexpr std::string_view foreign_endings =
    " .7z .arrow .asdf .avro .bin .bmp .bz2 .db .feather .fit .fits .fts .fz .gif .gz .hdf"
    " .he5 .htm .html .jpeg .jpg .json .lz4 .mat .msgpack .nc .npz .nxs .ods .orc .parquet .pdf"
    " .pgm .pickle .pkl .png .pq .pt .pth .raw .rds .root .safetensors .sqlite .sqlite3 .svg .tar"
    " .sigmf .sigmf-data .sigmf-meta"
    " .tdms .tgz .tif .tiff .toml .tsv .wav .xls .xlsx .xml .xz .yaml .yml .zarr .zip .zst ";

std::string sink_type_for(const std::string& path) {
  std::string ending = std::filesystem::path(path).extension();
  for (char& c : ending) c = char(std::tolower(static_cast<unsigned char>(c)));
  if (ending == ".hrec") return "recording";
  if (ending == ".npy") return "npy";
  if (ending == ".h5" || ending == ".hdf5") return "hdf5";
  if (ending == ".jsonl" || ending == ".ndjson") return "jsonl";
  if (foreign_endings.find(" " + ending + " ") == std::string_view::npos) return "csv";
  throw InputError("-o \"" + path + "\": Headrace does not write " + ending +
                   " files; end the name in .csv, .jsonl, .npy, .h5 or .hrec");
}

Settings with_ring(const SingleStage& job, Settings settings, const char* key,
                   const std::string& value) {
  settings.insert_or_assign(key, value);
  settings.insert(job.ring.begin(), job.ring.end());
  return settings;
}

Node add_input(Pipeline& pipeline, const SingleStage& job,
               const std::function<Settings(Settings)>& for_file) {
  if (const auto address = after_prefix("udp:", job.input_path)) {
    Settings settings = with_ring(job, job.input, "address", *address);
    settings.insert(job.packets.begin(), job.packets.end());
    return pipeline.add("input", "udp", settings);
  }
  refuse_packet_flags(job.packets);
  if (const auto name = after_prefix("shm:", job.input_path)) {
    return pipeline.add("input", "shm", with_ring(job, job.input, "name", *name));
  }
  if (const auto id = after_prefix("camera:", job.input_path); id && job.takes_camera) {
    return pipeline.add("input", "camera", with_ring(job, job.input, "id", *id));
  }
  if (!job.ring.empty() && !after_prefix("shm:", job.output_path)) {
    throw InputError("--depth is for shm:NAME, udp:IP:PORT or a camera; leave it out");
  }
  Settings file = job.input;
  file.insert_or_assign("path", job.input_path);
  return pipeline.add("input", "file", for_file(file));
}

Node add_output(Pipeline& pipeline, const SingleStage& job) {
  if (const auto name = after_prefix("shm:", job.output_path)) {
    return pipeline.add("output", "shm_sink", with_ring(job, {}, "name", *name));
  }
  return pipeline.add("output", sink_type_for(job.output_path), {{"path", job.output_path}});
}

}  // namespace

Exit SingleStage::run(const char* noun, const std::function<Settings(Settings)>& for_file) const {
  Pipeline pipeline;
  const Node source = add_input(pipeline, *this, for_file);
  const Node middle = pipeline.add(type, type, stage);
  const Node sink = add_output(pipeline, *this);
  pipeline.connect(source.out, middle.in);
  pipeline.connect(output_port ? middle.port(*output_port) : middle.out, sink.in);
  if (overwrite) overwrite_outputs(pipeline);
  const std::optional<OutputLock> page = lock_report(report_path);
  return run_and_watch(pipeline, run_options_from(options),
                       {noun, output_path == "-", Names::as_flags, report_path});
}

std::shared_ptr<SingleStage> add_single_stage(CLI::App& command, const std::string& type,
                                              const std::string& group,
                                              const std::string& input_help) {
  auto job = std::make_shared<SingleStage>();
  job->type = type;
  command.add_option("INPUT", job->input_path, input_help)->type_name("")->required();
  add_flag(command, "-o,--output", "FILE",
           "Write here: .csv, .jsonl, .npy, .h5 or .hrec, by its ending",
           [job](const std::string& path) { job->output_path = path; });
  add_overwrite_flag(command, job->overwrite);
  add_node_flags(command, type, group, job->stage);
  add_node_flags(command, "file", "Input", job->input);
  add_flag(command, "--depth", "N",
           "Slots in the ring of each shm:NAME or udp:IP:PORT, or a camera's buffers",
           [job](const std::string& text) { job->ring.insert_or_assign("depth", text); })
      ->group("Input");
  add_node_flags(command, "udp", "Packets", job->packets);
  add_run_flags(command, job->options);
  add_report_flag(command, job->report_path);
  return job;
}

void add_camera_flags(CLI::App& command, SingleStage& job) {
  job.takes_camera = true;
  add_node_flags(command, "camera", "Camera", job.input);
}

}  // namespace headrace::cli
