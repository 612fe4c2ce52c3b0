// Implements `StageHarness`, which converts between float64 and each type of sample.
#include "stage_harness.hpp"

#include <cmath>
#include <headrace/stages/cfd.hpp>
#include <headrace/stages/frames/spot.hpp>
#include <random>
#include <stdexcept>
#include <utility>

#include "api/assemble.hpp"
#include "base/record_type.hpp"

namespace headrace::test {
namespace {

template <class Use>
auto with_type_named(const std::string& name, Use use) {
  return detail::with_type(name == "uint64" ? Dtype::uint64 : detail::dtype_named(name).value(),
                           use);
}

void require_ok(Status status, const std::string& node) {
  if (status == Status::ok) return;
  throw std::runtime_error(node + " gave status " + std::to_string(int(status)));
}

template <class T>
Reply reply_to(const Result<T>& result, Status* status) {
  *status = result.status;
  Reply reply{result.sequence, result.flags, {}};
  auto add = [&](auto number, const char* /*name*/) { reply.values.push_back(double(number)); };
  for (const T& value : result.values) {
    if constexpr (std::is_arithmetic_v<T>) {
      add(value, "");
    } else {
      value.columns(add);
    }
  }
  return reply;
}

Pipeline row_of(const std::string& dtype, const Value& shape, const std::vector<Step>& steps,
                u32 depth) {
  Pipeline pipeline;
  Node last = pipeline.add("in", "input", {{"dtype", dtype}, {"shape", shape}});
  for (u32 i = 0; i < steps.size(); ++i) {
    const std::string name = i + 1 == steps.size() ? "stage" : "step" + std::to_string(i);
    const Node next = pipeline.add(name, steps[i].type, steps[i].settings);
    ConnectionOptions into = steps[i].into;
    if (i == 0 && depth != 0) into.depth = depth;
    pipeline.connect(last.out, next.in, into);
    last = next;
  }
  pipeline.connect(last.out, pipeline.add("out", "output").in, {.depth = depth});
  return pipeline;
}

Pipeline fan_of(const std::string& dtype, const Value& shape, const std::vector<Step>& steps) {
  Pipeline pipeline;
  const Node source = pipeline.add("in", "input", {{"dtype", dtype}, {"shape", shape}});
  for (u32 i = 0; i < steps.size(); ++i) {
    const Node step = pipeline.add("step" + std::to_string(i), steps[i].type, steps[i].settings);
    pipeline.connect(source.out, step.in);
    pipeline.connect(step.out, pipeline.add("out" + std::to_string(i), "output").in);
  }
  return pipeline;
}

std::string text_of(Shape frame) {
  return std::to_string(frame.rows) + "x" + std::to_string(frame.columns);
}

}  // namespace

Pipeline row(const std::string& dtype, u32 size, const std::vector<Step>& steps, u32 depth) {
  return row_of(dtype, size, steps, depth);
}

Pipeline row(const std::string& dtype, Shape frame, const std::vector<Step>& steps, u32 depth) {
  return row_of(dtype, text_of(frame), steps, depth);
}

Pipeline fan(const std::string& dtype, u32 size, const std::vector<Step>& steps) {
  return fan_of(dtype, size, steps);
}

Pipeline fan(const std::string& dtype, Shape frame, const std::vector<Step>& steps) {
  return fan_of(dtype, text_of(frame), steps);
}

StageHarness::StageHarness(const Pipeline& pipeline, const RunOptions& options,
                           std::string result_type)
    : run_(pipeline, options),
      sample_type_(detail::GraphAccess::of(pipeline).vertices[0].settings.at("dtype").text()),
      result_type_(std::move(result_type)) {}

void StageHarness::push(const Numbers& record) const {
  const Status status = with_type_named(sample_type_, [&]<class T>(T /*sample*/) {
    const Writer<T> writer = run_.writer<T>("in");
    const Slot<T> slot = writer.claim(wait_limit);
    if (!slot) return slot.status;
    if (slot.samples.size() != record.size()) return Status::invalid;
    for (std::size_t i = 0; i < record.size(); ++i) slot.samples[i] = T(record[i]);
    return writer.publish();
  });
  require_ok(status, "in");
}

void StageHarness::lose_record() const {
  with_type_named(sample_type_, [&]<class T>(T /*sample*/) { run_.writer<T>("in").count_lost(); });
}

Reply StageHarness::reply(const std::string& type, const std::string& sink, Status* status) const {
  if (type == "crossing") return reply_to(run_.reader<Crossing>(sink).take(wait_limit), status);
  if (type == "centroid") return reply_to(run_.reader<Centroid>(sink).take(wait_limit), status);
  return with_type_named(type, [&]<class T>(T /*number*/) {
    return reply_to(run_.reader<T>(sink).take(wait_limit), status);
  });
}

Reply StageHarness::take(const std::string& sink) const {
  Status status{};
  Reply taken = reply(result_type_, sink, &status);
  require_ok(status, sink);
  return taken;
}

Numbers StageHarness::take_as(const std::string& type, const std::string& sink) const {
  Status status{};
  const Reply taken = reply(type, sink, &status);
  require_ok(status, sink);
  return taken.values;
}

Numbers StageHarness::answer(const Numbers& record) const {
  push(record);
  return take().values;
}

std::vector<Reply> StageHarness::finish() const {
  with_type_named(sample_type_, [&]<class T>(T /*sample*/) { run_.writer<T>("in").close(); });
  std::vector<Reply> replies;
  for (Status status{};;) {
    Reply taken = reply(result_type_, "out", &status);
    if (status == Status::ended) return replies;
    require_ok(status, "out");
    replies.push_back(std::move(taken));
  }
}

std::string StageHarness::refusal(const Settings& settings) const {
  try {
    set(settings);
  } catch (const InputError& error) {
    return error.what();
  }
  return "the change was made";
}

StageHarness StageTest::start(const Pipeline& pipeline, const std::string& result_type) {
  return {pipeline, options(), result_type};
}

std::string StageTest::refusal(const Pipeline& pipeline) {
  try {
    const headrace::Run run(pipeline, options());
  } catch (const InputError& error) {
    return error.what();
  }
  return "the run started";
}

std::vector<Settings> StageTest::on_each_team(const Settings& settings) {
  std::vector<Settings> all{{{"team", "warp"}, {"team_size", 1}, {"replicas", 1}},
                            {{"team_size", 3}, {"replicas", 1}}};
  for (Settings& each : all) each.insert(settings.begin(), settings.end());
  return all;
}

Numbers noise(u32 size, double least, double most, u32 seed) {
  std::mt19937_64 random(seed);
  Numbers numbers(size);
  for (double& number : numbers) number = least + double(random() % (u64(most - least) + 1));
  return numbers;
}

Numbers as_float32(Numbers numbers) {
  for (double& number : numbers) number = float(number);
  return numbers;
}

testing::AssertionResult same(const Numbers& got, const Numbers& wanted, double tolerance) {
  if (got.size() != wanted.size()) {
    return testing::AssertionFailure()
           << got.size() << " values, not " << wanted.size() << ": " << testing::PrintToString(got);
  }
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || std::abs(got[i] - wanted[i]) <= tolerance) continue;
    if (std::isnan(got[i]) && std::isnan(wanted[i])) continue;
    return testing::AssertionFailure()
           << "value " << i << " is " << got[i] << ", not " << wanted[i];
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult says(const std::string& message, const std::string& fault,
                              const std::string& cure) {
  const auto has = [&](const std::string& part) { return message.find(part) != std::string::npos; };
  return testing::AssertionResult(message.starts_with("stage: ") && has(fault) && has(cure))
         << message;
}

}  // namespace headrace::test
