// Control loops: a small servo, and adaptive optics from a Shack-Hartmann frame or from its slopes.
#include <memory>

#include "baselines/baselines.hpp"
#include "workloads.hpp"

namespace headrace::bench {
namespace {

Step matvec_of(const Controller& controller) {
  return {"matvec", {{"matrix", Value(controller.matrix, controller.columns)}}};
}

Step limited(Step controller) {
  controller.settings.insert({{"min", -Controller::limit}, {"max", Controller::limit}});
  return controller;
}

Step integrator() {
  return limited({"integrator", {{"gain", Controller::gain}, {"leak", Controller::leak}}});
}

Pipeline servo_pipeline(const ServoRecords& records, std::vector<Step> control = {integrator()}) {
  control.insert(control.begin(), matvec_of(records.controller));
  return row({{"dtype", "float32"}, {"shape", ServoRecords::size}}, control);
}

template <class Checker = CommandChecker>
Measurement servo_through(const ServoRecords& records, u32 count, const Run& run) {
  const Writer<float> writer = run.writer<float>("in");
  const Reader<float> reader = run.reader<float>("out");
  Checker checker(records.controller.products);
  Result<float> result;
  return time_trips(
      count, [](u32 /*i*/) {},
      [&](u32 i, Clock::time_point start) {
        require(writer.push(records.inputs[i % rotation], {.timestamp = start}) == Status::ok,
                "a record was refused");
        result = reader.take(wait_limit);
      },
      [&](u32 i) { return checker.is_right(i, result.values); });
}

Measurement notched_servo(const ServoRecords& records, u32 count) {
  using Checker = NotchedPidChecker;
  const std::vector<double> sos(Checker::notch.begin(), Checker::notch.end());
  const std::vector<Step> control{
      {"iir", {{"sos", sos}, {"along", "records"}}},
      limited({"pid", {{"kp", Checker::kp}, {"ki", Checker::ki}, {"kd", Checker::kd}}})};
  return servo_through<Checker>(records, count, Run(servo_pipeline(records, control)));
}

Measurement ao_through(const AoRecords& records, u32 count, const RunOptions& options) {
  constexpr u32 pitch = AoRecords::pitch;
  std::vector<u32> windows;
  for (u32 y = 0; y < AoRecords::side; y += pitch) {
    for (u32 x = 0; x < AoRecords::side; x += pitch)
      windows.insert(windows.end(), {x, y, pitch, pitch});
  }
  const std::vector<Step> steps{
      {"slopes", {{"windows", windows}}}, matvec_of(records.controller), integrator()};
  CommandChecker checker(records.controller.products);
  return time_slots<u16, float>(
      row({{"dtype", "uint16"}, {"shape", Value::List{AoRecords::side, AoRecords::side}}}, steps),
      options, count,
      [&](u32 i, u16* slot, const Writer<u16>& /*writer*/) { records.write(i, slot); },
      [&](u32 i, std::span<const float> commands) { return checker.is_right(i, commands); });
}

Measurement large_ao_through(const LargeAoRecords& records, u32 count, const RunOptions& options) {
  const Step matvec{"matvec",
                    {{"matrix", Value::borrow(records.matrix, LargeAoRecords::columns)},
                     {"precision", "float16"}}};
  CommandChecker checker(records.products);
  return time_slots<float, float>(
      row({{"dtype", "float32"}, {"shape", LargeAoRecords::columns}}, {matvec, integrator()}),
      options, count,
      [&](u32 i, float* slot, const Writer<float>& /*writer*/) { records.write(i, slot); },
      [&](u32 i, std::span<const float> commands) { return checker.is_right(i, commands); });
}

}  // namespace

Measurement time_servo(u32 count, const std::function<void(Pipeline&)>& extend) {
  const ServoRecords records;
  Pipeline pipeline = servo_pipeline(records);
  extend(pipeline);
  return servo_through(records, count, Run(pipeline));
}

std::vector<Variant> servo(const Request& request, bool on_gpu) {
  const auto records = std::make_shared<ServoRecords>();
  const u32 count = request.records;
  std::vector<Variant> variants{
      {"headrace", [=] { return servo_through(*records, count, Run(servo_pipeline(*records))); }},
      {"notch-pid", [=] { return notched_servo(*records, count); }}};
  if (!on_gpu) return variants;
  if constexpr (has_baselines) {
    variants.push_back({"floor", [=] { return echo_floor(384, 384, count); }});
    variants.push_back({"launch", [=] { return servo_by(Launching::directly, *records, count); }});
    variants.push_back({"graph", [=] { return servo_by(Launching::by_graph, *records, count); }});
  }
  variants.push_back(
      {"cpu",
       [=] { return servo_through(*records, count, Run(servo_pipeline(*records), one_core)); }});
  return variants;
}

std::vector<Variant> ao(const Request& request, bool on_gpu) {
  const auto records = std::make_shared<AoRecords>();
  const u32 count = request.records;
  std::vector<Variant> variants{{"headrace", [=] { return ao_through(*records, count, {}); }}};
  if (!on_gpu) return variants;
  if constexpr (has_baselines) {
    constexpr u32 bytes = AoRecords::side * AoRecords::side * sizeof(u16);
    variants.push_back({"floor", [=] { return read_floor(bytes, 29, count); }});
    if (has_cublas()) {
      variants.push_back({"launch", [=] { return ao_by(Launching::directly, *records, count); }});
      variants.push_back({"graph", [=] { return ao_by(Launching::by_graph, *records, count); }});
    }
  }
  variants.push_back({"cpu", [=] { return ao_through(*records, fewer(count), all_cores); }});
  return variants;
}

std::vector<Variant> ao_large(const Request& request, bool on_gpu) {
  const auto records = std::make_shared<LargeAoRecords>();
  const u32 on_cpu = std::max(request.records / 1000, 5U);
  const u32 count = on_gpu ? std::max(request.records / 10, 100U) : on_cpu;
  std::vector<Variant> variants{
      {"headrace", [=] { return large_ao_through(*records, count, {}); }}};
  if (!on_gpu) return variants;
  if constexpr (has_baselines) {
    const u64 bytes = records->matrix.size() * sizeof(f16);
    variants.push_back({"floor", [=] { return memory_floor(bytes, fewer(count)); }});
    if (has_cublas()) {
      variants.push_back({"launch", [=] { return ao_by(Launching::directly, *records, count); }});
      variants.push_back({"graph", [=] { return ao_by(Launching::by_graph, *records, count); }});
    }
  }
  variants.push_back({"cpu", [=] { return large_ao_through(*records, on_cpu, all_cores); }});
  return variants;
}

}  // namespace headrace::bench
