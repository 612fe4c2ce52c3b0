// libFuzzer's entry points. HEADRACE_FUZZ_TARGET names one of `targets`.
//
// A parser may refuse its input only with its own type of error, in one short line. No target opens
// a socket, looks a name up, starts a compiler or reads a file that its input names.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <headrace/file_info.hpp>
#include <headrace/stages/peaks/peak.hpp>
#include <headrace/toml.hpp>
#include <sstream>

#include "../support/packets.hpp"
#include "api/assemble.hpp"
#include "backend/cpp_outline.hpp"
#include "backend/cpu/without_cuda.hpp"
#include "backend/kernel_cache.hpp"
#include "backend/opencl/field_names.hpp"
#include "backend/source_files.hpp"
#include "base/array_syntax.hpp"
#include "control/array_settings.hpp"
#include "control/packed_graph.hpp"
#include "control/protocol.hpp"
#include "formats/array_file.hpp"
#include "formats/checksums.hpp"
#include "formats/libraries/matlab_element.hpp"
#include "formats/libraries/tiff_stack.hpp"
#include "graph/processes.hpp"
#include "model/formula/formula_node.hpp"
#include "model/fuse_steps.hpp"
#include "model/network.hpp"
#include "model/onnx/import.hpp"
#include "nodes/camera_source.hpp"
#include "nodes/csv_sink.hpp"
#include "nodes/file_playback.hpp"
#include "nodes/jsonl_sink.hpp"
#include "transport/ucx/key_handshake.hpp"
#include "transport/ucx/wire.hpp"
#include "transport/udp/socket.hpp"

namespace headrace::detail {
namespace {

using Input = std::string_view;

// A small file may unpack to far more, and no more than this is read of it.
constexpr u64 most_read_bytes = u64{1} << 20;
// A folder in which no file can be found.
constexpr const char* no_folder = "/dev/null";

void expect(bool holds, std::string_view what) {
  if (holds) return;
  std::fprintf(stderr, "not as expected: %s\n", in_quotes(what).c_str());
  std::abort();
}

// False if the step was refused.
template <class Fault = InputError, class Step>
bool attempt(Step step) {
  try {
    step();
    return true;
  } catch (const Fault& fault) {
    if constexpr (std::is_base_of_v<Error, Fault>) {
      const std::string_view line = fault.what();
      expect(line.size() < 4096 && std::ranges::none_of(line, [](u8 c) { return c < ' '; }), line);
    }
    return false;
  }
}

enum class Way : u8 { file, pipe };

void put_on_standard_input(Input bytes, Way way = Way::file) {
  std::array<int, 2> ends{};
  if (way == Way::pipe) {
    expect(pipe2(ends.data(), O_NONBLOCK) == 0, "a pipe");
  } else {
    ends[0] = memfd_create("input", 0);
    ends[1] = dup(ends[0]);
  }
  const Descriptor reader(ends[0]);
  const Descriptor writer(ends[1]);
  // A pipe that is full cuts the input off, which makes it only another input.
  expect(write(writer.number(), bytes.data(), bytes.size()) >= 0, "a write");
  lseek(reader.number(), 0, SEEK_SET);
  dup2(reader.number(), STDIN_FILENO);
}

// False if the records are too large to be read.
bool play(Input bytes, Settings settings, Way way = Way::file) {
  put_on_standard_input(bytes, way);
  settings.emplace("path", "-");
  bool is_small = true;
  attempt([&] {
    FilePlayback playback("input", bind<FileSource>({"input", "file", settings}));
    playback.max_records();
    const u64 size = playback.format().bytes();
    is_small = playback.format().size() <= most_read_bytes && size <= most_read_bytes;
    if (!is_small) return;
    const std::atomic<bool> stopping = false;
    playback.begin(stopping);
    std::vector<u8> record(size);
    for (u64 done = 0; done < most_read_bytes && playback.read(record.data());) done += size + 4096;
  });
  return is_small;
}

void read_array(Input bytes, const Parameter& parameter = {}) {
  put_on_standard_input(bytes);
  attempt([&] { read_array_file({"stage", "", {}}, parameter, "-"); });
}

void check_plan(Pipeline pipeline, RunOptions options) {
  const auto reaches_out = [](const auto& setting) {
    return setting.first == "header" || setting.second.text().find('/') != std::string::npos;
  };
  // `bad_pixels` rightly builds a table as large as a frame, which may pass the fuzzer's limit.
  const auto is_huge = [](const auto& setting) {
    return setting.first == "shape" && setting.second.text().size() > 7;
  };
  bool may_be_huge = false;
  bool builds_table = false;
  for (Graph::Vertex& vertex : GraphAccess::of(pipeline).vertices) {
    may_be_huge |= std::ranges::any_of(vertex.settings, is_huge);
    builds_table |= vertex.type == "bad_pixels";
    if (may_be_huge && builds_table) return;
    if (vertex.type.starts_with("shm") || vertex.type == "camera") return;
    if (vertex.type == "udp") return;
    if (std::ranges::any_of(vertex.settings, reaches_out)) return;
    vertex.folder = no_folder;
  }
  if (options.backend == Backend::opencl) options.backend = Backend::cpu;
  attempt([&] { pipeline.check(options); });
}

// `headrace info`, and the settings that pick a part.
void fuzz_parts(Input bytes) {
  put_on_standard_input(bytes);
  attempt([] { file_info({{"path", "-"}}); });
  play(bytes, {{"dataset", 1}, {"channel", 0}});
  play(bytes, {{"channel", 1}, {"uneven", true}});
  for (const int axis : {0, 1}) play(bytes, {{"axis", axis}, {"first_row", "header"}});
}

// In each way that a file is read.
void fuzz_file(Input bytes) {
  if (play(bytes, {{"repeat", 2}})) read_array(bytes);
  play(bytes, {{"as_frames", true}}, Way::pipe);
  play(bytes, {{"shape", "2x2"}});
  fuzz_parts(bytes);

  put_on_standard_input(bytes);
  Pipeline pipeline;
  pipeline.connect(pipeline.add("input", "file", {{"path", "-"}}).out,
                   pipeline.add("output", "output").in);
  check_plan(pipeline, {.backend = Backend::cpu});
}

void fuzz_fits(Input bytes) {
  fuzz_file(bytes);
  for (const char* hdu : {"SCI", "SCI,2"}) play(bytes, {{"hdu", hdu}});
}

void fuzz_export(Input bytes) {
  for (const char* column : {"", "2", "ch1"}) play(bytes, {{"column", column}});
  fuzz_parts(bytes);
}

void fuzz_table(Input bytes) {
  for (const char* columns : {"", "x,column|y,row"}) read_array(bytes, {.columns = columns});
  read_array(bytes, {.is_list = true});
}

void fuzz_resume(Input bytes) {
  const Element pair{8, {{"a", Dtype::int32, 0}, {"b", Dtype::int32, 4}}};
  for (const Format& format : {Format{element_of(Dtype::int16), {{2, 2}}}, {pair, {{9}}, true}}) {
    for (const LineFormat& lines : {csv_lines(format), jsonl_lines(format)}) {
      std::istringstream text{std::string(bytes)};
      attempt<Unresumable>([&] {
        const u64 kept = bytes_before(2, text, lines);
        expect(kept == 0 || bytes.at(kept - 1) == '\n', "whole lines");
      });
    }
  }
}

// Mends the checks, which hardly any mutation would pass.
void fuzz_recording(Input bytes) {
  std::string file(bytes);
  const auto word_at = [&](u64 at) {
    u32 word = 0;
    if (at < file.size()) file.copy(reinterpret_cast<char*>(&word), sizeof word, at);
    return u64{word};
  };
  const auto seal = [&](u64 first, u64 count, u64 at) {
    if (std::max(first + count, at + 4) > file.size()) return;
    file.replace(at, 4, serialized(crc32c(std::as_bytes(std::span(file).subspan(first, count)))));
  };
  u64 at = std::max<u64>(word_at(12), 4);
  seal(0, at - 4, at - 4);
  while (at < file.size()) {
    const u64 values = std::min<u64>(word_at(at + 36) * word_at(24), file.size());
    if (word_at(at + 36) != RecordedHead::end_count) seal(at + 48, values, at + 40);
    seal(at, 44, at + 44);
    at += 48 + values;
  }
  fuzz_file(file);
  play(bytes, {});
}

template <class... Types>
void parse_as(const Value& value) {
  const auto parse_into = [&](auto out) { attempt<Unparsable>([&] { parse(value, {}, out); }); };
  (parse_into(Types{}), ...);
}

void parse_every_way(const Value& value) {
  parse_as<bool, float, double, i8, u16, i32, u32, i64, u64, Duration, Limits, Baseline, Gate,
           Button, std::vector<Range>, Extents, std::optional<Dtype>, Repeat, SensorRegion>(value);
  for (const DtypeInfo& info : dtypes) {
    if (names_file(value)) break;
    attempt<Unparsable>([&] { parse_array(value, {}, info.dtype); });
    attempt<Unparsable>([&] { parse_array(value, {.min = -0.5, .max = 300}, info.dtype); });
  }
  attempt<Unparsable>([&] { parse_choice(value, {.choices = "positive|negative"}); });
}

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

void fuzz_remote(Input bytes) {
  attempt<Error>([&] {
    const std::optional<Message> message = message_in(bytes);
    if (!message) return;
    const Value value = unpacked(message->body);
    expect(packed(unpacked(packed(value))) == packed(value), "the same value, packed again");
    parse_every_way(value);
    attempt<Error>([&] { run_files_in(value); });
    attempt<Error>([&] { rewiring_in(value); });
    graph_in(value);
  });
}

void fuzz_wire(Input bytes) {
  const std::span data(reinterpret_cast<const u8*>(bytes.data()), bytes.size());
  attempt<net::Violation>([&] { net::line_in(data); });
  attempt<net::Violation>([&] {
    expect(net::encoded(net::announcement_in(data)) == bytes, "the same bytes, encoded again");
  });
  attempt<net::Violation>(
      [&] { expect(net::encoded(net::card_in(bytes)) == bytes, "the same card, encoded again"); });
}

// The bytes stand for the other end's, from the start and from after a true proof.
void fuzz_handshake(Input bytes) {
  using net::Handshake;
  const net::Key key({});
  for (const u32 true_rounds : {0, 1, 2}) {
    Handshake caller(key, Handshake::Role::caller, "card");
    Handshake listener(key, Handshake::Role::listener, "card");
    if (true_rounds > 0) listener.receive(std::exchange(caller.unsent, {}));
    if (true_rounds > 1) caller.receive(listener.unsent);
    listener.receive(caller.unsent.substr(0, true_rounds > 1 ? net::Key::proof_size : 0));
    for (Handshake* end : {&caller, &listener}) {
      end->receive(bytes);
      expect(end->state() != Handshake::State::done, "nobody admitted without the key");
    }
  }
}

// The bytes are a setting of a `udp` node. Then four of them pick a layout, and each further three
// a packet's step from the last number, its size, and what happens after it.
void fuzz_packets(Input bytes) {
  udp::PacketLayout layout;
  udp::Address address;
  attempt<Unparsable>([&] { parse(std::string(bytes), {}, layout.sequence); });
  // The C library opens a socket to find the interface that follows a '%'.
  if (bytes.find('%') == Input::npos)
    attempt<Unparsable>([&] { parse(std::string(bytes), {}, address); });
  if (bytes.size() < 4) return;
  const auto byte = [&](u64 i) -> u32 { return u8(bytes[i]); };
  constexpr u32 payload = 4;
  const bool is_stated = byte(0) >= 128;
  layout = {
      {byte(0) / 8 % 4, 1 + byte(0) % 8, byte(0) % 64 >= 32}, 0, is_stated ? payload : 0, byte(1)};
  const u32 record_bytes = (1 + byte(2) % 64) * payload + (is_stated ? byte(2) / 64 : 0);
  if (!attempt([&] { layout = layout.for_records(record_bytes, "in"); })) return;

  test::PacketHarness harness(layout, payload, 2 + byte(3));
  std::vector<test::Arrival> batch;
  u64 number = 0;
  for (u64 i = 4; i + 2 < bytes.size(); i += 3) {
    const u32 event = byte(i + 2);
    number += u64(i64(i8(bytes[i]))) << (event >= 128 ? byte(i + 1) % 64 : 0);
    // The harness checks records in parts of its own payload, so no other size may be learnt.
    const u32 size = byte(i + 1) >= 240 ? byte(i + 1) % 8 : payload;
    const bool is_learnable = !is_stated && size != 0 && layout.divides_evenly(size);
    batch.push_back({number, is_learnable ? payload : size, event % 128 == 127});
    if (event % 8 > 3 && batch.size() < test::PacketHarness::max_batch) continue;
    harness.receive(std::exchange(batch, {}));
    if (event % 8 == 1) harness.fall_silent();
    if (event % 8 >= 2) harness.hold_slots(event % 8 == 2);
  }
  harness.finish();
  const PacketCounters& counters = harness.counters();
  expect(counters.late + counters.repeated + counters.foreign <= counters.received,
         "no packet counted twice");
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

// The metadata of a TIFF's pages, in each tag that may hold it.
void fuzz_stack(Input text) {
  const InputFile file("input", "/dev/null");
  for (const PageTexts& first : {PageTexts{text}, PageTexts{"", text}, PageTexts{"", "", text}}) {
    TiffStack stack(file, true);
    attempt([&] {
      for (const PageTexts& page : {first, PageTexts{}, first, PageTexts{}}) stack.place_next(page);
    });
  }
}

// The search for a variable's bytes. matio itself allocates whatever a header claims.
void fuzz_matlab(Input bytes) {
  put_on_standard_input(bytes);
  const InputFile file("input", "-");
  libz.load_for(file);
  const std::vector<std::vector<u64>> paths{{}, {0}, {1}, {1, 1}};
  for (const MatElement& element :
       {mat_element_at(file, 0, true), mat_element_at(file, 128, false)}) {
    for (u64 i = 0; i < 2 * paths.size(); ++i) {
      MatStream stream(file, element);
      std::array<u8, 256> numbers{};
      if (stream.find({element, paths[i / 2], 15}, i % 2 != 0)) stream.read(numbers);
      stream.finish();
    }
  }
}

struct Target {
  std::string_view name;
  void (*run)(Input bytes);
  std::string_view start = {};  // keeps the fuzzer to one format
};

constexpr std::array targets{
    Target{"npy", fuzz_file, "\x93NUMPY"},
    Target{"pgm", fuzz_file, "P"},
    Target{"fits", fuzz_fits, "SIMPLE"},
    Target{"tiff", fuzz_file},
    Target{"stack", fuzz_stack},
    Target{"sigmf", fuzz_file},
    Target{"wav", fuzz_file, "R"},
    Target{"npz", fuzz_file, "PK"},
    Target{"png", fuzz_file, "\x89PNG"},
    Target{"matlab", fuzz_matlab},
    Target{"recording", fuzz_recording, "\x89HRC"},
    Target{"onnx", fuzz_onnx},
    Target{"export", fuzz_export},
    Target{"events", fuzz_file},
    Target{"lecroy", fuzz_file, "WAVEDESC"},
    Target{"isf", fuzz_file, ":WFM"},
    Target{"wfm", fuzz_file},
    Target{"keysight", fuzz_file},
    Target{"wavedump", fuzz_file},
    Target{"compass", fuzz_file},
    Target{"table", fuzz_table},
    Target{"resume", fuzz_resume},
    Target{"values", fuzz_values},
    Target{"stages", fuzz_stages},
    Target{"formula", fuzz_formula},
    Target{"pipeline", fuzz_pipeline},
    Target{"fields", fuzz_fields},
    Target{"remote", fuzz_remote},
    Target{"wire", fuzz_wire},
    Target{"handshake", fuzz_handshake},
    Target{"packets", fuzz_packets},
    Target{"cache", fuzz_cache},
    Target{"includes", fuzz_includes},
};

const Target& chosen_target() {
  const char* name = secure_getenv("HEADRACE_FUZZ_TARGET");
  const auto* found = std::ranges::find(targets, name != nullptr ? name : "", &Target::name);
  expect(found != targets.end(), "a target's name in HEADRACE_FUZZ_TARGET");
  return *found;
}

}  // namespace
}  // namespace headrace::detail

// cfitsio does not free a tile that it refuses.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:imcomp_decompress_tile"; }

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto& target = headrace::detail::chosen_target();
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (bytes.starts_with(target.start)) target.run(bytes);
  return 0;
}
