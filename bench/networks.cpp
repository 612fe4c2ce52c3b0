// Networks through the `onnx` node: five standard ones, and any model that the user names.
#include <filesystem>
#include <memory>
#include <numeric>

#include "baselines/baselines.hpp"
#include "network_file.hpp"
#include "temporary_folder.hpp"
#include "workloads.hpp"

namespace headrace::bench {
namespace {

using RecordBytes = std::vector<std::byte>;
using ModelAnswer = std::vector<RecordBytes>;  // by output

struct FedInput {
  std::string port;
  Settings settings;
  std::vector<RecordBytes> records;
};

struct TimedModel {
  std::string workload;
  std::string path;
  std::string state;
  std::vector<FedInput> inputs;
  std::vector<std::string> outputs;
};

void write_file(const std::string& path, std::span<const std::byte> bytes,
                std::ios::openmode mode = std::ios::trunc) {
  std::ofstream file(path, std::ios::binary | mode);
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  file.close();
  if (!file) throw Error("cannot write \"" + path + "\"");
}

// The folder of `--save`, or one that is removed with its last owner.
std::shared_ptr<const std::string> folder_for(const Request& request) {
  std::error_code ignored;
  if (!request.save_folder.empty()) {
    std::filesystem::create_directories(request.save_folder, ignored);
    return std::make_shared<const std::string>(request.save_folder);
  }
  const auto folder = std::make_shared<const TemporaryFolder>();
  return {folder, &folder->path()};
}

// Writes one port's records as float64, so that another program can check them.
template <class RecordAt>
void save_lap(const std::string& path, Dtype dtype, u64 sample_bytes, RecordAt record_at) {
  for (u32 trip = 1; trip <= rotation; ++trip) {
    const RecordBytes& record = record_at(trip);
    const std::vector<double> values =
        TypedArray{dtype, record.data(), record.size() / sample_bytes};
    write_file(path, std::as_bytes(std::span(values)), trip == 1 ? std::ios::trunc : std::ios::app);
  }
}

std::string input_node(u64 number) { return "in" + std::to_string(number); }
std::string output_node(u64 number) { return "out" + std::to_string(number); }

Pipeline pipeline_of(const TimedModel& model) {
  Pipeline pipeline;
  const Node net = pipeline.add("net", "onnx", {{"model", model.path}, {"state", model.state}});
  for (u32 i = 0; i < model.inputs.size(); ++i) {
    const FedInput& input = model.inputs[i];
    pipeline.connect(pipeline.add(input_node(i), "input", input.settings).out,
                     net.port(input.port));
  }
  for (u32 i = 0; i < model.outputs.size(); ++i)
    pipeline.connect(net.port(model.outputs[i]), pipeline.add(output_node(i), "output").in);
  return pipeline;
}

// `is_right(trip, answer, first)` also gets the answer that this record had in the first lap.
template <class IsRight>
Measurement time_model(const TimedModel& model, const Request& request, const RunOptions& options,
                       IsRight is_right) {
  const Run run(pipeline_of(model), options);
  std::vector<Writer<std::byte>> writers;
  std::vector<Reader<std::byte>> readers;
  while (writers.size() < model.inputs.size())
    writers.push_back(run.writer<std::byte>(input_node(writers.size())));
  while (readers.size() < model.outputs.size())
    readers.push_back(run.reader<std::byte>(output_node(readers.size())));

  ModelAnswer answer(readers.size());
  std::vector<ModelAnswer> first_lap;
  const Measurement measurement = time_trips(
      request.records, [](u32 /*trip*/) {},
      [&](u32 trip, Clock::time_point start) {
        for (u32 i = 0; i < writers.size(); ++i) {
          const RecordBytes& record = model.inputs[i].records[trip % rotation];
          require(writers[i].push(record, {.timestamp = start}) == Status::ok,
                  "a record was refused");
        }
        for (u32 i = 0; i < readers.size(); ++i) {
          const Result<std::byte> result = readers[i].take(wait_limit);
          if (!result) run.throw_if_failed();
          require(bool(result), "a record was not answered");
          answer[i].assign(result.values.begin(), result.values.end());
        }
      },
      [&](u32 trip) {
        if (trip <= rotation) first_lap.push_back(answer);
        return is_right(trip, answer, first_lap[(trip - 1) % rotation]);
      });

  if (request.save_folder.empty()) return measurement;
  const auto save = [&](const std::string& node, const auto& record_at) {
    const Element element = run.type_of(node).element;
    save_lap(request.save_folder + "/" + model.workload + "." + node + ".f64",
             element.columns[0].dtype, element.bytes, record_at);
  };
  for (u32 i = 0; i < writers.size(); ++i)
    save(input_node(i), [&](u32 trip) { return model.inputs[i].records[trip % rotation]; });
  for (u32 i = 0; i < readers.size(); ++i)
    save(output_node(i), [&](u32 trip) { return first_lap[trip - 1][i]; });
  return measurement;
}

// `measure(options)` as the variant `headrace`, the baselines, and then as `cpu`.
template <class Measure>
std::vector<Variant> around(const std::vector<Variant>& baselines, const Request& request,
                            bool on_gpu, const Measure& measure) {
  const RunOptions options = request.on_one_core ? one_core : RunOptions{};
  std::vector<Variant> variants{{"headrace", [=] { return measure(options); }}};
  if (!on_gpu) return variants;
  variants.insert(variants.end(), baselines.begin(), baselines.end());
  variants.push_back({"cpu", [=] { return measure(one_core); }});
  return variants;
}

std::vector<Variant> standard_network(const std::string& workload, const NetworkShape& shape,
                                      const Request& request, bool on_gpu) {
  const auto network = std::make_shared<const NetworkRecords>(shape);
  const auto folder = folder_for(request);
  Settings input{{"dtype", "float32"}, {"shape", network->samples}};
  if (!shape.filters.empty()) {
    constexpr u32 side = NetworkRecords::frame_side;
    input = {{"dtype", "uint16"}, {"shape", Value::List{side, side}}};
  }
  const TimedModel model{workload,
                         *folder + "/" + workload + ".onnx",
                         shape.lstm.empty() ? "" : lstm_state,
                         {{"x", input, network->records}},
                         {"y"}};
  const std::string file = onnx_file_of(*network);
  write_file(model.path, std::as_bytes(std::span(file)));

  std::vector<Variant> baselines;
  if constexpr (has_baselines) {
    const u32 count = request.records;
    const auto in_bytes = u32(network->records[0].size());
    const auto out_bytes = u32(shape.dense.back() * sizeof(float));
    baselines = {{"floor", [=] { return echo_floor(in_bytes, out_bytes, count); }},
                 {"graph", [=] { return network_by_graph(*network, count); }}};
  }
  return around(baselines, request, on_gpu, [=, kept = folder](const RunOptions& options) {
    return time_model(model, request, options,
                      [&](u32 trip, const ModelAnswer& answer, const ModelAnswer& /*first*/) {
                        return network->is_right(trip,
                                                 {reinterpret_cast<const float*>(answer[0].data()),
                                                  answer[0].size() / sizeof(float)});
                      });
  });
}

// An input of integers may hold indices, so it gets only 0 and 1.
FedInput random_input(const ModelTensor& tensor, const std::string& shape, u32 seed) {
  const std::optional<u64> samples = tensor.samples();
  if (!samples && shape.empty()) {
    throw InputError("the model does not fix the size of its input \"" + tensor.name +
                     "\"; give a record's with `shape`");
  }
  FedInput input{tensor.name, {{"dtype", "float32"}}, {}};
  input.settings.emplace("shape", samples ? Value(*samples) : Value(shape));
  const StreamType type = Run(row(input.settings, {}), one_core).type_of("in");
  std::vector<float> values(
      std::reduce(type.shape.begin(), type.shape.end(), u64{1}, std::multiplies()));
  const bool is_real = tensor.dtype.starts_with("float");
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  while (input.records.size() < rotation) {
    std::ranges::generate(values, [&] { return is_real ? normal(random) : float(random() % 2); });
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    input.records.emplace_back(bytes.begin(), bytes.end());
  }
  return input;
}

}  // namespace

std::vector<Variant> net_control(const Request& request, bool on_gpu) {
  return standard_network("net-control", {{}, {}, {92, 256, 256, 256, 256, 20}}, request, on_gpu);
}

std::vector<Variant> net_deep(const Request& request, bool on_gpu) {
  return standard_network("net-deep", {{}, {}, {64, 256, 256, 256, 256, 256, 256, 256, 256, 16}},
                          request, on_gpu);
}

std::vector<Variant> net_readout(const Request& request, bool on_gpu) {
  return standard_network("net-readout", {{}, {}, {1000, 500, 252, 32}}, request, on_gpu);
}

std::vector<Variant> net_recurrent(const Request& request, bool on_gpu) {
  return standard_network("net-recurrent", {{}, {128, 96, 96}, {96, 1}}, request, on_gpu);
}

std::vector<Variant> net_conv(const Request& request, bool on_gpu) {
  return standard_network("net-conv", {{16, 16, 24}, {}, {96, 42, 64, 2}}, request, on_gpu);
}

// There is no reference for such a model. Without state, a record must always get the same answer.
std::vector<Variant> own_network(const Request& request, bool on_gpu) {
  const ModelInfo info = model_info(request.model, request.state);
  TimedModel model{"net", request.model, request.state, {}, {}};
  for (const ModelTensor& input : info.inputs)
    model.inputs.push_back(random_input(input, request.shape, u32(model.inputs.size())));
  for (const ModelTensor& output : info.outputs) model.outputs.push_back(output.name);
  if (!request.save_folder.empty()) folder_for(request);
  return around({}, request, on_gpu, [=](const RunOptions& options) {
    return time_model(model, request, options,
                      [&](u32 /*trip*/, const ModelAnswer& answer, const ModelAnswer& first) {
                        return !model.state.empty() || answer == first;
                      });
  });
}

}  // namespace headrace::bench
