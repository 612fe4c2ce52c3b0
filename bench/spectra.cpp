// Spectra: one of I/Q pairs at a time, and a spectrometer's at the speed of the link.
#include <future>
#include <memory>
#include <unordered_map>

#include "baselines/baselines.hpp"
#include "own_stages.hpp"
#include "workloads.hpp"

namespace headrace::bench {
namespace {

constexpr const char* strongest_bin_stage = R"(
// Gives the place of the greatest power. The bits of powers are in the same order as they are.
struct StrongestBin {
  static u32 output_size(u32) { return 1; }

  template <class Team>
  void run(Team team, In<float> in, Out<u32> out) const {
    u64 best = 0;
    for (auto i : team.indices(in.size())) best = std::max(best, u64{bit_cast<u32>(in[i])} << 32 | i);
    best = team.max(best);
    if (team.rank() == 0) out[0] = u32(best);
  }
};
)";

Measurement time_spectra(const Pipeline& pipeline, const ToneRecords& records, u32 count,
                         const RunOptions& options) {
  return time_slots<i16, u32>(
      pipeline, options, count,
      [&](u32 i, i16* slot, const Writer<i16>& /*writer*/) { records.write(i, slot); },
      [&](u32 i, const std::vector<u32>& found) {
        return found == std::vector{ToneRecords::strongest_bin(i)};
      });
}

Measurement spectrum_through(const ToneRecords& records, u32 count, const RunOptions& options) {
  const OwnStages header(strongest_bin_stage);
  return time_spectra(row({{"dtype", "int16"}, {"shape", 2 * ToneRecords::points}},
                          {{"convert", {{"pairs", true}}},
                           {"taper", {{"kind", "hann"}}},
                           {"fft", {{"output", "power"}}},
                           {"StrongestBin", {{"header", header.path()}}}}),
                      records, count, options);
}

[[maybe_unused]] Measurement spectrum_launched(const LaunchFunction& transform,
                                               const ToneRecords& records, u32 count,
                                               bool captures) {
  const OwnStages header(strongest_bin_stage);
  Pipeline pipeline;
  const std::array nodes{
      pipeline.add("in", "input", {{"dtype", "int16"}, {"shape", 2 * ToneRecords::points}}),
      pipeline.add("pairs", "convert", {{"pairs", true}}),
      pipeline.add("taper", "taper", {{"kind", "hann"}}),
      pipeline.add_launched("cufft", transform, {{"capture", captures}}),
      pipeline.add("power", "formula", {{"formula", "real(z) * real(z) + imag(z) * imag(z)"}}),
      pipeline.add("strongest", "StrongestBin", {{"header", header.path()}}),
      pipeline.add("out", "output")};
  for (u64 i = 1; i < nodes.size(); ++i) pipeline.connect(nodes.at(i - 1).out, nodes.at(i).in);
  return time_spectra(pipeline, records, count, {});
}

// As for `daq-full`, slots are filled on the first lap, which is not timed, and then published
// again.
Measurement spectra_through(const SpectraRecords& records, u32 count, const RunOptions& options) {
  constexpr u32 averaged = SpectraRecords::averaged;
  Run run(row({{"dtype", "int16"},
               {"shape", Value::List{SpectraRecords::rows, SpectraRecords::columns}}},
              {{"taper", {{"kind", "hann"}}},
               {"fft", {{"output", "power"}}},
               {"average", {{"records", averaged}}}}),
          options);
  const Writer<i16> writer = run.writer<i16>("in");
  const Reader<float> reader = run.reader<float>("out");
  count = round_up(count, averaged);
  // A record's tag is the count of slots, once that is known, and so tells what each record held.
  std::future<void> producer = std::async(std::launch::async, [&] {
    std::unordered_map<const i16*, u32> filled;
    for (u64 sent = 0; sent < round_up<u64>(filled.size() + 1, averaged) + count; ++sent) {
      const Slot<i16> slot = writer.claim();
      if (!slot) return;
      if (filled.try_emplace(slot.samples.data(), sent).second)
        records.write(sent, slot.samples.data());
      if (writer.publish({.tag = filled.size()}) != Status::ok) return;
    }
    writer.close();
  });
  std::vector<Clock::time_point> times;
  std::array<u32, averaged> numbers{};
  Result<float> result;
  while ((result = reader.take(wait_limit))) {
    for (u32 i = 0; i < averaged; ++i) numbers.at(i) = u32((result.sequence - i) % result.tag);
    times.push_back(Clock::now());
    if (!records.is_right(numbers, result.values)) break;
  }
  run.stop();
  producer.get();
  require(result.status == Status::ended && times.size() > count / averaged,
          "a result is wrong or missing");
  return from_throughput(count, SpectraRecords::bytes,
                         times.back() - times[times.size() - 1 - count / averaged]);
}

}  // namespace

std::vector<Variant> spectrum(const Request& request, bool on_gpu) {
  const auto records = std::make_shared<ToneRecords>();
  const u32 count = request.records;
  std::vector<Variant> variants{
      {"headrace", [=] { return spectrum_through(*records, count, {}); }}};
  if (!on_gpu) return variants;
  if constexpr (has_baselines) {
    constexpr u32 bytes = 2 * ToneRecords::points * sizeof(i16);
    variants.push_back({"floor", [=] { return read_floor(bytes, 4, count); }});
    if (has_cufft()) {
      variants.push_back(
          {"launch", [=] { return spectrum_by(Launching::directly, *records, count); }});
      variants.push_back(
          {"graph", [=] { return spectrum_by(Launching::by_graph, *records, count); }});
    }
  }
  variants.push_back({"cpu", [=] { return spectrum_through(*records, count, one_core); }});
  return variants;
}

std::vector<Variant> launched([[maybe_unused]] const Request& request,
                              [[maybe_unused]] bool on_gpu) {
  if constexpr (has_baselines) {
    if (!on_gpu || !has_cufft()) return {};
    const auto records = std::make_shared<ToneRecords>();
    const u32 count = request.records;
    return {
        {"headrace", [=] { return spectrum_launched(launched_cufft(), *records, count, true); }},
        {"uncaptured", [=] { return spectrum_launched(launched_cufft(), *records, count, false); }},
        {"graph", [=] { return spectrum_by(Launching::by_graph, *records, count); }}};
  }
  return {};
}

std::vector<Variant> spectra_full(const Request& request, bool on_gpu) {
  const auto records = std::make_shared<SpectraRecords>();
  const u32 count = on_gpu ? request.records : fewer(request.records);
  std::vector<Variant> variants{{"headrace", [=] { return spectra_through(*records, count, {}); }}};
  if (!on_gpu) return variants;
  if constexpr (has_baselines) {
    variants.push_back({"floor", [=] { return link_floor(SpectraRecords::bytes, count); }});
    if (has_cufft())
      variants.push_back({"graph", [=] { return spectra_by_graph(*records, count); }});
  }
  variants.push_back({"cpu", [=] { return spectra_through(*records, fewer(count), one_core); }});
  return variants;
}

}  // namespace headrace::bench
