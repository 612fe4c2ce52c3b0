// `headrace infer`, which runs an ONNX model on each record of a file or a stream.
#include <fmt/format.h>

#include <filesystem>

#include "single_stage.hpp"

namespace headrace::cli {
namespace {

// In quotes, which keep a name from being taken for a flag's.
std::string quoted_names(const std::vector<ModelTensor>& tensors) {
  std::string names;
  for (const ModelTensor& tensor : tensors)
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", tensor.name);
  return names;
}

Settings with_type_by_ending(Settings file) {
  const std::string ending = std::filesystem::path(file.at("path").text()).extension();
  if (ending == ".f16" || ending == ".f32" || ending == ".f64")
    file.emplace("dtype", "float" + ending.substr(2));
  return file;
}

Exit infer(const SingleStage& job) {
  const auto state = job.stage.find("state");
  const ModelInfo model =
      model_info(job.stage.at("model").text(), state != job.stage.end() ? state->second : "");
  if (model.inputs.empty()) throw InputError("the model has no input left for the records");
  if (model.inputs.size() > 1) {
    throw InputError(fmt::format(
        "the model has the inputs {}, but infer feeds only one; feed the others from its outputs "
        "{} with --state INPUT=OUTPUT,..., or connect each in a file for headrace run",
        quoted_names(model.inputs), quoted_names(model.outputs)));
  }
  if (model.outputs.size() > 1 && !job.output_port) {
    throw InputError(fmt::format("the model has the outputs {}; pick one with --result NAME",
                                 quoted_names(model.outputs)));
  }
  return job.run("value", [&](Settings file) {
    return cut_for(model.inputs[0], with_type_by_ending(std::move(file)));
  });
}

}  // namespace

void add_infer(CLI::App& app, Command& chosen) {
  CLI::App& command =
      *app.add_subcommand("infer", "Run an ONNX model on each record, and print CSV");
  const auto path = std::make_shared<std::string>();
  command.add_option("MODEL", *path, "An ONNX file")->type_name("")->required();
  const auto job =
      add_single_stage(command, "onnx", "Network",
                       "A file, - for standard input, shm:NAME, udp:IP:PORT or camera:ID");
  remove_flag(command, "model");
  remove_flag(command, "reset");
  add_flag(command, "--result", "NAME", "Which of the model's outputs to write, if it has several",
           [job](const std::string& name) { job->output_port = name; })
      ->group("Network");
  add_camera_flags(command, *job);
  command.callback([&chosen, path, job] {
    job->stage.insert_or_assign("model", *path);
    chosen = [job] { return infer(*job); };
  });
}

}  // namespace headrace::cli
