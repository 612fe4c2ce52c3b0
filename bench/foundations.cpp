// The engine's own costs: one exchange among a team's blocks, a slow tap beside a loop, and a
// change of a large matrix.
#include "own_stages.hpp"
#include "workloads.hpp"

namespace headrace::bench {
namespace {

constexpr const char* own_stages = R"(
// Moves each value 37 places along and adds 1, `hops` times over.
struct Hops {
  static constexpr u32 threads = 256;
  u32 hops = 0;
  void parameters(auto& declare) { declare(hops, {.name = "hops"}); }
  static u64 exchange_bytes(u32) { return Exchange::bytes<float>(256); }
  static u32 output_size(u32) { return 8; }

  template <class Team>
  void run(Team team, In<float> in, Out<float> out, Exchange exchange) const {
    const Exchanged<float> first = exchange.begin<float>(256);
    for (auto i : team.indices(first.count)) first[first.first + i] = in[i % 8];
    const float* x = exchange.finish(team, first);
    for (u32 hop = 0; hop < hops; ++hop) {
      const Exchanged<float> y = exchange.begin<float>(256);
      for (auto i : team.indices(y.count)) y[y.first + i] = x[(y.first + i + 37) % 256] + 1;
      x = exchange.finish(team, y);
    }
    for (auto i : team.indices(8)) out[i] = x[i];
  }
};

// Keeps its block busy for 6 ms.
struct Dawdle {
  template <class Team>
  void run(Team team, In<float> in, Out<float> out) const {
    for (const u64 start = headrace::detail::now_ns(); headrace::detail::now_ns() - start < 6000000;) {}
    for (auto i : team.indices(in.size())) out[i] = in[i];
  }
};
)";

// Each trip makes `hops` more exchanges than one without any, whose median is taken off.
Measurement time_exchanges(u32 count, u32 blocks) {
  constexpr u32 hops = 64;
  const OwnStages header(own_stages);
  const Run run(row({{"dtype", "float32"}, {"shape", 8}},
                    {{"Hops", {{"header", header.path()}, {"team_size", blocks}}}}));
  const Writer<float> writer = run.writer<float>("in");
  const Reader<float> reader = run.reader<float>("out");
  const auto time = [&](u32 each) {
    run.set("Hops0", {{"hops", each}});
    std::array<float, 8> sent{};
    Result<float> result;
    return time_trips(
        count,
        [&](u32 i) {
          for (u32 k = 0; k < sent.size(); ++k) sent.at(k) = float(i % 1000 + k);
        },
        [&](u32 /*i*/, Clock::time_point /*start*/) {
          require(writer.push(sent) == Status::ok, "a record was refused");
          result = reader.take(wait_limit);
        },
        [&](u32 /*i*/) {
          return result && result.values[1] == sent.at((1 + 37 * each) % 8) + float(each);
        });
  };
  const double base_us = time(0).latency.value().p50_us;
  Measurement measurement = time(hops);
  auto& [p50, p99, p999, max] = measurement.latency.value();
  for (double* us : {&p50, &p99, &p999, &max}) *us = (*us - base_us) / hops;
  return measurement;
}

Measurement time_changes(u32 count, bool borrows) {
  constexpr u32 rows = 1500;
  constexpr u32 columns = 3000;
  std::vector<float> matrix(u64{rows} * columns);
  const Run run(row({{"dtype", "float32"}, {"shape", columns}},
                    {{"matvec", {{"matrix", Value(matrix, columns)}}}}));
  const std::vector<float> ones(columns, 1);
  return time_trips(
      count, [&](u32 i) { matrix.back() = float(i); },
      [&](u32 /*i*/, Clock::time_point /*start*/) {
        run.set("matvec0",
                {{"matrix", borrows ? Value::borrow(matrix, columns) : Value(matrix, columns)}});
      },
      [&](u32 i) {
        require(run.writer<float>("in").push(ones) == Status::ok, "a record was refused");
        const Result<float> result = run.reader<float>("out").take(wait_limit);
        return result && result.values.back() == float(i);
      });
}

}  // namespace

std::vector<Variant> exchange(const Request& request, bool on_gpu) {
  const u32 count = std::max(request.records / 10, 20U);
  std::vector<Variant> variants{
      {"headrace", [=] { return time_exchanges(count, on_gpu ? 8 : 2); }}};
  if (!on_gpu) return variants;
  // NOLINTBEGIN(concurrency-mt-unsafe): no run is going.
  variants.push_back({"stamps", [=] {
                        setenv("HEADRACE_NO_CLUSTERS", "1", 1);
                        const Measurement measurement = time_exchanges(count, 8);
                        unsetenv("HEADRACE_NO_CLUSTERS");
                        return measurement;
                      }});
  // NOLINTEND(concurrency-mt-unsafe)
  return variants;
}

std::vector<Variant> tap(const Request& request, bool /*on_gpu*/) {
  const u32 count = request.records;
  const auto add_tap = [](Pipeline& pipeline, const std::string& header) {
    const Node slow = pipeline.add("slow", "Dawdle", {{"header", header}});
    pipeline.connect({"integrator1", "out"}, slow.in, {.policy = Policy::latest});
    pipeline.connect(slow.out, pipeline.add("display", "csv", {{"path", "/dev/null"}}).in);
  };
  return {{"headrace",
           [=] {
             const OwnStages header(own_stages);
             return time_servo(count,
                               [&](Pipeline& pipeline) { add_tap(pipeline, header.path()); });
           }},
          {"alone", [=] { return time_servo(count, [](Pipeline& /*pipeline*/) {}); }}};
}

std::vector<Variant> set(const Request& request, bool /*on_gpu*/) {
  const u32 count = std::max(request.records / 1000, 5U);
  return {{"headrace", [=] { return time_changes(count, true); }},
          {"copied", [=] { return time_changes(count, false); }}};
}

}  // namespace headrace::bench
