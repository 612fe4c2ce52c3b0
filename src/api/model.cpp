// `model_info` and `cut_for`: a model's ports, and the records of a file that fit one.
#include <algorithm>
#include <filesystem>
#include <headrace/model.hpp>
#include <utility>

#include "base/input_file.hpp"
#include "base/settings.hpp"
#include "formats/recording.hpp"
#include "model/onnx/model_file.hpp"
#include "nodes/file_source.hpp"

namespace headrace {
namespace detail {
namespace {

template <class IsState>
std::vector<ModelTensor> tensors_of(const std::vector<model::OnnxPort>& ports, IsState is_state) {
  std::vector<ModelTensor> tensors;
  for (const model::OnnxPort& port : ports) {
    if (!is_state(port.name))
      tensors.push_back({port.name, port.type ? std::string(name_of(*port.type)) : "", port.shape});
  }
  return tensors;
}

// The shape of a file's array. Empty for a pipe, which can be read only once, and for a file at
// fault, which its node will refuse.
Extents array_in(const FileSource& source) try {
  if (std::error_code ignored; !std::filesystem::is_regular_file(source.path.c_str(), ignored))
    return {};
  InputFile file("", source.path);
  if (is_recording(file)) return {};
  return read_layout(file, source, {.record_kind = RecordKind::whole, .shows_note = true}).record;
} catch (const InputError&) {
  return {};
}

// One long trace may be cut anywhere, and any other array only between its axes.
bool divides_into(Extents array, u64 samples) {
  std::erase(array.extents, 1);
  if (array.extents.size() <= 1) return array.samples() % samples == 0;
  while (array.extents.size() > 1 && array.samples() > samples)
    array.extents.erase(array.extents.begin());
  return array.samples() == samples;
}

}  // namespace
}  // namespace detail

std::optional<std::uint64_t> ModelTensor::samples() const {
  if (!shape) return std::nullopt;
  detail::Extents record{{1}};
  for (const std::int64_t& length : *shape) {
    const bool is_batch = length < 0 && &length == shape->data() && shape->size() > 1;
    if (length <= 0 && !is_batch) return std::nullopt;
    record.extents.push_back(is_batch ? 1 : length);
  }
  return record.samples();
}

ModelInfo model_info(const std::string& path, const Value& state) {
  using namespace detail;
  const Graph::Vertex vertex{"model", "onnx", {{"state", state}}};
  model::StateLinks links;
  Binder{vertex}(links, {"state"});
  ModelInfo info;
  model::with_model(vertex.name, path, links, [&](const model::OnnxModel& model) {
    info.inputs = tensors_of(model.graph.inputs,
                             [&](const std::string& name) { return links.has_input(name); });
    info.outputs = tensors_of(model.graph.outputs,
                              [&](const std::string& name) { return links.has_output(name); });
    if (info.outputs.empty())
      info.outputs = tensors_of(model.graph.outputs, [](const std::string&) { return false; });
  });
  return info;
}

Settings cut_for(const ModelTensor& input, Settings file) {
  using namespace detail;
  // A text file is then a table, unless `column` picks a signal from it.
  const std::optional<u64> samples = input.samples();
  if (samples) file.emplace("as_frames", true);
  if (!samples || file.contains("shape")) return file;
  const auto source = bind<FileSource>({"input", "file", file});
  const Extents array = source.dtype ? Extents{} : array_in(source);
  if (!array.extents.empty() && !divides_into(array, *samples)) {
    refuse("input", in_quotes(source.path) + " holds " + array.text() +
                        " samples, but the model's input " + in_quotes(input.name) + " takes " +
                        number_text(*samples) +
                        " at a time; save a row of that many for each record");
  }
  file.emplace("shape", *samples);
  return file;
}

}  // namespace headrace
