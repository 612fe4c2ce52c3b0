// The `ping` workloads: 32 bytes go in and come out with one added to each word, through one stage
// or through a chain of eight.
#include "baselines/baselines.hpp"
#include "own_kernels.hpp"
#include "workloads.hpp"

namespace headrace::bench {
namespace {

constexpr u32 chain_stages = 8;

Measurement through_headrace(u32 stages, u32 records, const RunOptions& options) {
  const Run run(
      row({{"dtype", "uint32"}, {"shape", Ping{}.size()}}, std::vector<Step>(stages, {"add"})),
      options);
  const Writer<u32> writer = run.writer<u32>("in");
  const Reader<u32> reader = run.reader<u32>("out");
  Ping sent{};
  Result<u32> result;
  return time_trips(
      records, [&](u32 i) { sent = ping_of(i); },
      [&](u32 /*i*/, Clock::time_point start) {
        require(writer.push(sent, {.timestamp = start}) == Status::ok, "a record was refused");
        result = reader.take(wait_limit);
      },
      [&](u32 i) { return std::ranges::equal(result.values, ping_of(i, stages)); });
}

std::vector<Variant> variants_of(u32 stages, u32 records, bool on_gpu) {
  std::vector<Variant> variants{
      {"headrace", [=] { return through_headrace(stages, records, {}); }}};
  if (stages > 1) {
    variants.push_back(
        {"unfused", [=] { return through_headrace(stages, records, {.fuse = false}); }});
  }
  if (!on_gpu) return variants;
  if constexpr (has_baselines) {
    if (stages == 1) {
      variants.push_back({"doorbell", [=] { return ping_by_doorbell(records); }});
      variants.push_back({"channels", [=] { return ping_by_channels(records); }});
    }
    variants.push_back({"floor", [=] { return ping_floor(stages, records); }});
    variants.push_back({"launch", [=] { return ping_by(Launching::directly, stages, records); }});
    variants.push_back({"graph", [=] { return ping_by(Launching::by_graph, stages, records); }});
  }
  variants.push_back({"cpu", [=] { return through_headrace(stages, records, one_core); }});
  return variants;
}

}  // namespace

std::vector<Variant> ping(const Request& request, bool on_gpu) {
  return variants_of(1, request.records, on_gpu);
}

std::vector<Variant> chain_of_pings(const Request& request, bool on_gpu) {
  return variants_of(chain_stages, request.records, on_gpu);
}

}  // namespace headrace::bench
