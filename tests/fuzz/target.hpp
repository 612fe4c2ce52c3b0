// What the fuzz targets share.
//
// A parser may refuse its input only with its own type of error, in one short line. No target opens
// a socket, looks a name up, starts a compiler or reads a file that its input names.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <headrace/error.hpp>
#include <headrace/pipeline.hpp>
#include <vector>

#include "base/array_syntax.hpp"
#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "formats/array_file.hpp"
#include "graph/graph_access.hpp"
#include "nodes/camera_source.hpp"
#include "nodes/file_playback.hpp"

namespace headrace::detail::fuzzing {

using Input = std::string_view;

// A small file may unpack to far more, and no more than this is read of it.
inline constexpr u64 most_read_bytes = u64{1} << 20;
// A folder in which no file can be found.
inline constexpr const char* no_folder = "/dev/null";

inline void expect(bool holds, std::string_view what) {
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

inline void put_on_standard_input(Input bytes, Way way = Way::file) {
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

inline void read_array(Input bytes, const Parameter& parameter = {}) {
  put_on_standard_input(bytes);
  attempt([&] { read_array_file({"stage", "", {}}, parameter, "-"); });
}

inline void check_plan(Pipeline pipeline, RunOptions options) {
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

template <class... Types>
void parse_as(const Value& value) {
  const auto parse_into = [&](auto out) { attempt<Unparsable>([&] { parse(value, {}, out); }); };
  (parse_into(Types{}), ...);
}

inline void parse_every_way(const Value& value) {
  parse_as<bool, float, double, i8, u16, i32, u32, i64, u64, Duration, Limits, Baseline, Gate,
           Button, std::vector<Range>, Extents, std::optional<Dtype>, Repeat, SensorRegion>(value);
  for (const DtypeInfo& info : dtypes) {
    if (names_file(value)) break;
    attempt<Unparsable>([&] { parse_array(value, {}, info.dtype); });
    attempt<Unparsable>([&] { parse_array(value, {.min = -0.5, .max = 300}, info.dtype); });
  }
  attempt<Unparsable>([&] { parse_choice(value, {.choices = "positive|negative"}); });
}

struct Target {
  std::string_view name;
  void (*run)(Input bytes);
  std::string_view start = {};  // keeps the fuzzer to one format
};

std::vector<Target> file_targets();
std::vector<Target> pipeline_targets();
std::vector<Target> protocol_targets();

}  // namespace headrace::detail::fuzzing
