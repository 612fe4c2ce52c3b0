// What the docs' fragments of C++ use without declaring it. They are compiled, and never linked.
#pragma once

#include <poll.h>

#include <cmath>
#include <cstdio>
#include <headrace/detail/engine/cpu_stage_code.hpp>
#include <headrace/headrace.hpp>
#include <headrace/roles.hpp>
#include <headrace/stage.hpp>
#include <vector>

namespace surroundings {

using namespace std::chrono_literals;

extern headrace::Pipeline pipeline;
extern headrace::Run run;
extern headrace::Writer<std::int32_t> writer;
extern headrace::Reader<headrace::Peak> reader;
extern std::uint64_t trigger_count;
extern std::vector<float> new_taps, pixels, start;
extern std::uint32_t columns;
void fill(std::span<std::int32_t> samples);
std::size_t receive_rows(std::span<std::int32_t> samples);
void use(std::uint64_t sequence, std::span<const headrace::Peak> peaks);
headrace::Status use(const headrace::Result<headrace::Peak>& result);

struct Board {
  void post(std::span<std::byte> buffer);
  std::span<std::byte> wait();
  std::uint64_t bytes_written();
  void free_up_to(std::uint64_t bytes);
};
extern Board board;
extern headrace::Buffers buffers;
extern std::span<std::byte> pool, memory;
extern std::size_t record_header;

struct Sum {
  headrace::Doorbell bell;
  float* totals;
  HEADRACE_FN void operator()(headrace::Grid& /*grid*/) const {}
};
extern headrace::Resident gpu;
extern headrace::Doorbell bell;
extern headrace::Channel<float> a, b;
extern unsigned blocks, threads, i;
extern float *in, *out, *totals, level, limit;

extern headrace::detail::HostTeam team;
extern headrace::Context context;

}  // namespace surroundings
