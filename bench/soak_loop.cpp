// Streams small records through a network, a filter and a controller, while the gain changes and
// the pipeline is rewired, and checks each command against a model.
#include <array>
#include <cmath>
#include <future>

#include "dma.hpp"
#include "network_file.hpp"
#include "temporary_folder.hpp"
#include "workloads.hpp"

namespace headrace::bench {
namespace {

constexpr u32 sensors = 8;
constexpr u32 actuators = 4;
constexpr double smoothing = 0.75;
constexpr double leak = 0.125;

double gain_in(u64 version) { return double(1 + version % 4) / 8; }

// The wider one also has a stage that changes nothing, and a display that nobody reads.
Pipeline network_loop(const std::string& model, bool is_wider) {
  const Value::List low_pass{1 - smoothing, 0, 0, 1, -smoothing, 0};
  Pipeline pipeline;
  std::vector<Node> nodes{
      pipeline.add("in", "input", {{"dtype", "float32"}, {"shape", sensors}}),
      pipeline.add("net", "onnx", {{"model", model}}),
      pipeline.add("filter", "iir", {{"sos", low_pass}, {"along", "records"}}),
      pipeline.add("control", "integrator", {{"gain", gain_in(0)}, {"leak", leak}})};
  if (is_wider) {
    pipeline.connect(nodes[2].out, pipeline.add("display", "output").in, {.policy = Policy::drop});
    nodes.push_back(pipeline.add("same", "formula", {{"formula", "x"}}));
  }
  nodes.push_back(pipeline.add("out", "output"));
  for (u32 i = 1; i < nodes.size(); ++i) pipeline.connect(nodes[i - 1].out, nodes[i].in);
  return pipeline;
}

// A new gain about every millisecond, and the other pipeline after each 50.
u64 keep_changing(const Run& run, const std::array<Pipeline, 2>& pipelines) {
  u64 version = 0;
  u64 rewirings = 0;
  try {
    while (!run.wait(std::chrono::milliseconds(1))) {
      run.set("control", {{"gain", gain_in(++version)}});
      if (version % 50 == 0) run.rewire(pipelines.at(++rewirings % 2));
    }
  } catch (const Error&) {
    if (!run.wait(wait_limit)) throw;
  }
  return version + rewirings;
}

class LoopModel {
 public:
  bool agrees(const std::vector<double>& errors, const Result<float>& result) {
    bool is_right = result.values.size() == actuators;
    for (u32 i = 0; is_right && i < actuators; ++i) {
      filtered_[i] = smoothing * filtered_[i] + (1 - smoothing) * errors[i];
      commands_[i] = (1 - leak) * commands_[i] - gain_in(result.version) * filtered_[i];
      is_right = std::abs(result.values[i] - commands_[i]) < 1e-3;
    }
    return is_right;
  }

 private:
  std::array<double, actuators> filtered_{};
  std::array<double, actuators> commands_{};
};

Measurement soak_for(u64 count) {
  const NetworkRecords network({{}, {}, {sensors, 32, 32, actuators}});
  const TemporaryFolder folder;
  const std::string model = folder.path() + "/loop.onnx";
  std::ofstream(model, std::ios::binary) << onnx_file_of(network);
  const std::array pipelines{network_loop(model, false), network_loop(model, true)};

  Run run(pipelines[0]);
  // Both are compiled before the memory is first looked at.
  run.rewire(pipelines[1]);
  run.rewire(pipelines[0]);
  const Reader<float> reader = run.reader<float>("out");
  std::future<void> producer = std::async(std::launch::async, [&] {
    const Writer<std::byte> writer = run.writer<std::byte>("in");
    for (u64 trip = 1; trip <= count; ++trip) {
      if (writer.push(network.records[trip % rotation]) != Status::ok) break;
    }
    writer.close();
  });
  std::future<u64> changer =
      std::async(std::launch::async, keep_changing, std::cref(run), std::cref(pipelines));

  LoopModel loop;
  Result<float> result;
  u64 answered = 0;
  double warm_mb = 0;
  while ((result = reader.take(wait_limit)) && result.sequence == answered &&
         loop.agrees(network.answers[answered % rotation], result)) {
    if (answered++ == count / 100) warm_mb = resident_mb();
  }
  const double gained_mb = resident_mb() - warm_mb;
  run.stop();
  producer.get();
  const u64 changes = changer.get();
  require(result.status == Status::ended, "a result is wrong or missing");
  return {.records = count, .lost = count - answered, .memory_mb = gained_mb, .changes = changes};
}

}  // namespace

std::vector<Variant> soak_loop(const Request& request, bool /*on_gpu*/) {
  return {{"headrace", [=] { return soak_for(request.records); }}};
}

}  // namespace headrace::bench
