// `model_info` and `cut_for`: a model's ports, and the records of a file that fit one.
#include <algorithm>
#include <filesystem>
#include <headrace/model.hpp>
#include <utility>

#include "base/input_file.hpp"
#include "base/settings.hpp"
#include "formats/recording_reader.hpp"
#include "model/onnx/graph.hpp"
#include "nodes/file_source.hpp"

namespace headrace {
namespace detail {
namespace {

constexpr const char* model_subject = "model";
constexpr u64 max_model_bytes = u64{1} << 30;

model::OnnxGraph graph_in(const std::string& path) {
  InputFile file(model_subject, path);
  // The node reads it again.
  if (!file.remaining()) file.refuse("is a pipe or a device; give the model in a file");
  if (file.remaining() > max_model_bytes)
    file.refuse("is past the limit of " + bytes_text(max_model_bytes));
  const std::span<const u8> bytes = file.rest(max_model_bytes);
  try {
    return model::read_onnx({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                            std::filesystem::path(path).parent_path())
        .graph;
  } catch (const model::ModelError& error) {
    file.refuse(error.what());
  }
}

// The names of the state's inputs, and those of its outputs.
std::array<std::vector<std::string>, 2> state_names(const Value& state) {
  std::array<std::vector<std::string>, 2> names;
  if (state.table() != nullptr) {
    for (const auto& [input, output] : *state.table()) {
      names[0].push_back(input);
      names[1].push_back(output.text());
    }
  } else if (const std::string text = state.text(); !text.empty()) {
    for (const std::string_view pair : split(text, ",")) {
      const std::vector<std::string_view> ends = split(pair, "=");
      if (ends.size() != 2)
        refuse(model_subject, "`state` " + in_quotes(pair) + " is not INPUT=OUTPUT");
      names[0].emplace_back(ends[0]);
      names[1].emplace_back(ends[1]);
    }
  }
  return names;
}

std::vector<ModelTensor> tensors_besides(const std::vector<std::string>& state,
                                         const std::vector<model::OnnxPort>& ports,
                                         const std::string& kind) {
  std::vector<ModelTensor> tensors;
  std::vector<std::string> names;
  for (const auto& [name, type, shape, is_truth] : ports) {
    names.push_back(printable(name));
    if (std::ranges::count(state, name) == 0)
      tensors.push_back({name, type ? std::string(name_of(*type)) : "", shape});
  }
  for (const std::string& name : state) {
    if (std::ranges::count(ports, name, &model::OnnxPort::name) != 0) continue;
    refuse(model_subject, "`state` names " + in_quotes(name) + ", which is no " + kind +
                              " of the model; it has " + joined(names, ", ") +
                              suggestion(name, names));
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
  const model::OnnxGraph graph = graph_in(path);
  const auto [inputs, outputs] = state_names(state);
  ModelInfo info{tensors_besides(inputs, graph.inputs, "input"),
                 tensors_besides(outputs, graph.outputs, "output")};
  if (info.outputs.empty()) info.outputs = tensors_besides({}, graph.outputs, "output");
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
