// Fuzz targets for what describes a pipeline: settings, formulas, models and headers.
#include <fstream>
#include <headrace/stages/peaks/peak.hpp>
#include <headrace/toml.hpp>
#include <sstream>

#include "api/assemble.hpp"
#include "backend/cpp_outline.hpp"
#include "backend/cpu/without_cuda.hpp"
#include "backend/kernel_cache.hpp"
#include "backend/opencl/field_names.hpp"
#include "backend/source_files.hpp"
#include "base/array_syntax.hpp"
#include "graph/processes.hpp"
#include "model/formula/formula_node.hpp"
#include "model/fuse_steps.hpp"
#include "model/network.hpp"
#include "model/onnx/import.hpp"
#include "target.hpp"

namespace headrace::detail::fuzzing {
namespace {

void fuzz_values(Input bytes) {
  const std::string text(bytes);
  parse_every_way(text);
  attempt([&] { host_and_port({"front", text}); });
  for (const char* key : {"lease", "cores"}) attempt([&] { run_options_from({{key, text}}); });
}

// Two bytes pick a type of stage and of sample, and a third the back end. The lines that follow are
// the record's shape and each of the stage's settings, or empty for the default.
void fuzz_stages(Input bytes) {
  static const std::vector<NodeTypeInfo> types = node_types();
  if (bytes.size() < 3) return;
  const NodeTypeInfo& type = types[u8(bytes[0]) % types.size()];
  if (type.backends.empty()) return;
  std::vector<std::string> names;
  for (const ParameterInfo& parameter : type.parameters) names.push_back(parameter.name);
  names.insert(names.end(), {"lanes", "replicas", "team_size", "max_ranges", "max_range_length"});
  const std::vector<std::string_view> lines = split(bytes.substr(3), "\n");
  Settings settings;
  for (u64 i = 1; i < lines.size() && i <= names.size(); ++i) {
    if (!lines[i].empty()) settings.emplace(names[i - 1], std::string(lines[i]));
  }
  const Settings samples{{"dtype", std::string(name_of(Dtype(u8(bytes[1]) % dtype_count)))},
                         {"shape", std::string(lines[0])}};
  put_on_standard_input("1,2,3\n4,5,6\n7,8,9\n");
  Pipeline pipeline;
  const Node stage = pipeline.add("stage", type.name, settings);
  pipeline.connect(pipeline.add("input", "input", samples).out, stage.in);
  pipeline.connect(type.outputs.empty() ? stage.out : stage.port(type.outputs[0]),
                   pipeline.add("output", "output").in);
  check_plan(pipeline, {.backend = bytes[2] % 2 == 0 ? Backend::cpu : Backend::cuda});
}

// Two bytes pick the types of the inputs `a` and `b`, and a third the node. The rest is the
// formula.
void fuzz_formula(Input bytes) {
  if (bytes.size() < 3) return;
  CodeRequest request;
  for (const u32 port : {0, 1})
    request.inputs[port == 0 ? "in" : "b"] = {element_of(Dtype(u8(bytes[port]) % dtype_count)),
                                              {{4}}};
  model::FormulaSpec spec{std::string(bytes.substr(3)), {}, bytes[2] % 2 != 0};
  if (spec.text.find('b') == std::string::npos) request.inputs.erase("b");
  if (spec.text.find("gain") != std::string::npos) spec.with = {{"gain", 2}};
  if (bytes[2] % 4 > 1) request.inputs["in"].element = headrace::element_of<Peak>();
  attempt([&] { model::generate_from(spec, {"stage", "formula", {}}, request); });
}

void fuzz_pipeline(Input bytes) {
  put_on_standard_input(bytes);
  PipelineFile file;
  if (!attempt([&] { file = load_pipeline("/dev/stdin"); })) return;
  put_on_standard_input("0\n1\n0\n2\n0\n3\n0\n4\n");
  check_plan(file.pipeline, file.options);
}

// Takes a model to a stage for each back end. Its limits are scaled down, so that a model of any
// size is quick, and a large allocation is one that they miss.
void fuzz_onnx(Input bytes) {
  using namespace model;
  constexpr u64 most_values = u64{1} << 13;
  constexpr u64 shared_bytes = u64{48} * 1024;
  attempt<ModelError>([&] {
    const OnnxModel onnx = read_onnx(bytes, no_folder);
    std::vector<Dims> shapes;
    for (const OnnxPort& port : onnx.graph.inputs)
      std::ranges::replace(shapes.emplace_back(port.shape.value_or(Dims{})), -1, 1);
    std::vector<std::string> outputs;
    for (const OnnxPort& port : onnx.graph.outputs) outputs.push_back(port.name);
    if (shapes.empty() || outputs.empty()) return;
    Program program = import_onnx(onnx, shapes, outputs, most_values);
    u64 work = 0;
    for (const Step& step : program.steps) work += u64{step.size} * std::max(step.depth, 1U);
    if (work > 16 * most_values) return;
    fuse_steps(program);
    const Dtype real = program.has_doubles ? Dtype::float64 : Dtype::float32;
    for (const bool on_gpu : {false, true}) {
      for (const u32 blocks : {1, 3}) {
        Network network{program, {}, {real, real}, std::vector(shapes.size(), real)};
        const TeamRoom room{{blocks}, 0, shared_bytes, size_of(real), size_of(real), !on_gpu};
        network.distribution = distribute(network.program, room, on_gpu);
        on_gpu ? stage_for_gpu(network, shared_bytes) : stage_for_cpu(network);
      }
    }
  });
}

// The first line names a field, and the whole is a body.
void fuzz_fields(Input bytes) {
  opencl::FieldNames names;
  expect(names.applied_to(bytes) == bytes, "the same body, where no field is renamed");
  const std::string name(bytes.substr(0, bytes.find('\n')));
  const std::string first = names.add("In", name);
  expect(names.add("In", name) != first, "another name for a second field");
  expect(names.applied_to(bytes).size() >= bytes.size(), "all of the body");
}

void fuzz_cache(Input bytes) {
  const std::filesystem::path folder = KernelCache::default_folder();
  expect(secure_getenv("HEADRACE_CACHE_DIR") != nullptr, "an empty folder in HEADRACE_CACHE_DIR");
  const KernelCache cache(folder / "fuzz");
  cache.store("key", std::string(bytes));
  expect(cache.load("key") == bytes, "the code that was stored");
  std::ofstream(std::filesystem::directory_iterator(folder / "fuzz")->path()) << bytes;
  const std::optional<std::string> code = cache.load("key");
  expect(!code || bytes.ends_with(*code), "the entry's own code");
}

void fuzz_includes(Input text) {
  for (const std::string_view name : includes_in(text)) {
    expect(name.find_first_of("\"\n") == std::string_view::npos, "a name within its quotes");
  }
  const std::vector<std::string_view> tokens = cpp_tokens(text);
  for (const CppDeclaration& declaration : flat_declarations_in(tokens)) {
    expect(!declaration.all.empty(), "a declaration with a token");
  }
  expect(without_cuda(std::string(text)).size() == text.size(), "text that keeps its places");
}

}  // namespace

std::vector<Target> pipeline_targets() {
  return {
      {"onnx", fuzz_onnx},       {"values", fuzz_values},     {"stages", fuzz_stages},
      {"formula", fuzz_formula}, {"pipeline", fuzz_pipeline}, {"fields", fuzz_fields},
      {"cache", fuzz_cache},     {"includes", fuzz_includes},
  };
}

}  // namespace headrace::detail::fuzzing
