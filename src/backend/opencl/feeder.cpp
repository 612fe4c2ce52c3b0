// Makes a role's calls on a device. The role asks for one call at a time, as it would on the CPU,
// and so keeps all of its rings, counters and ways of stopping. Meanwhile the feeder sends the
// calls that it can see coming: as soon as a slot is free, and as many as are there. A lone record
// thus goes at once, and a backlog in few launches.
#include "backend/opencl/feeder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "backend/opencl/lookahead.hpp"
#include "backend/opencl/program_text.hpp"
#include "backend/opencl/transport.hpp"
#include "base/settings.hpp"

namespace headrace::detail::opencl {
namespace {

constexpr u64 mebibyte = u64{1} << 20;
// These bound how long a batch takes, and so how long a stop waits for the window, which is the
// batches in flight.
constexpr u64 usual_input_bytes = 2 * mebibyte;
constexpr u64 usual_output_bytes = 8 * mebibyte;
constexpr u64 max_jobs = 1024;
// If a call needs more than this, the window has only one slot. A slot's scratch stays below it
// too.
constexpr u64 large_bytes = 32 * mebibyte;

constexpr u64 padded(u64 bytes) { return round_up<u64>(bytes, batch_unit); }

u32 team_of(const BoundStage& stage, const DeviceFacts& device) {
  const TeamKind kind = stage.placement.team;
  if ((kind == TeamKind::automatic && device.is_cpu) || device.largest_group < 16) return 1;
  return u32(
      std::bit_floor(std::min<u64>(device.largest_group, kind == TeamKind::warp ? 32 : 256)));
}

std::string text_of(const BoundStage& stage, const LaunchConfig& launch_config) {
  const DeviceFacts& device = launch_config.device->facts;
  return program_text(stage, device, team_of(stage, device), launch_config.resident);
}

class Feeder final : public Offload {
 public:
  Feeder(const PlanLayout& layout, u32 role, const LaunchConfig& launch_config)
      : node_(layout.plan.first_node(layout.plan.roles[role])),
        stage_header_(layout.addresses.stage_headers[layout.plan.roles[role].nodes[0]]),
        in_bytes_(node_.stage.inputs[0].element.bytes),
        arrays_(arrays_of(node_.stage)),
        resident_(launch_config.resident),
        ahead_(layout.config_of(role)),
        config_(transport_config_for(layout.addresses.role_layouts[role], launch_config)) {
    reopen_transport(stage_bytes(node_.stage.values.object.data()));
  }

  void renew() override { transport_->renew(); }

  void run(Call& call, const u8* stage_data, const Lease& lease) override {
    if (in_flight_ == 0) ahead_.restart(call, stage_data);
    const bool arrived = lease.wait_unless_stopped([&] {
      while (in_flight_ < config_.slots && send_batch()) ++in_flight_;
      if (output_ == nullptr) output_ = transport_->output(oldest_);
      return output_ != nullptr;
    });
    if (!arrived) throw Stopped{};
    deliver(call);
  }

 private:
  struct Slot {
    u64 version = never;  // of the stage that it holds
    u32 jobs = 0;
  };

  TransportConfig transport_config_for(const RoleLayout& role_layout,
                                       const LaunchConfig& launch_config) const {
    const BoundStage& stage = node_.stage;
    const u64 out_bytes = stage.outputs[0].element.bytes;
    const u64 longest = stage.has_ranges ? node_.range_limits.length : stage_header_.shape.size();
    const u64 input = padded(longest * in_bytes_) + padded(node_.range_limits.lead * in_bytes_) +
                      sizeof(BatchJob);
    const u64 output = sizeof(BatchOutcome) + padded(node_.requirements.capacities[0] * out_bytes);
    const u64 scratch = padded(node_.requirements.memory.scratch);
    const u64 groups = stage.keeps_state() ? 1 : large_bytes / (scratch + 1);
    return {
        .device = launch_config.device,
        .text = text_of(stage, launch_config),
        .state = role_layout.state_bytes == 0
                     ? Object()
                     : launch_config.device->buffer(role_layout.state_bytes, role_layout.state),
        .in_order = stage.keeps_state(),
        .slots = input + output + scratch > large_bytes ? 1 : max_slots,
        .groups = u32(std::clamp<u64>(groups, 1, launch_config.groups)),
        .team = team_of(stage, launch_config.device->facts),
        .head_at = 0,
        .input_bytes = sizeof(BatchHead) + std::clamp(usual_input_bytes, input, input * max_jobs),
        .output_bytes = std::clamp(usual_output_bytes, output, output * max_jobs),
        .element_bytes = out_bytes,
        .scratch_bytes = scratch};
  }

  static Array<u8> array_in(const u8* stage, ArrayPlace place) {
    Array<u8> array;
    std::memcpy(&array, stage + place.offset, sizeof array);
    return array;
  }

  u64 stage_bytes(const u8* stage) const {
    u64 bytes = padded(node_.stage.facts.bytes);
    for (const ArrayPlace place : arrays_) {
      bytes += padded(u64{array_in(stage, place).size()} * place.element_bytes);
    }
    return bytes;
  }

  // Reopens the transport with more space for the stage and its arrays. No batch may be in flight.
  // The stage's state stays where it is.
  void reopen_transport(u64 bytes) {
    transport_.reset();
    const u64 room = std::bit_ceil(bytes);
    config_.input_bytes += room - config_.head_at;
    config_.head_at = room;
    slots_ = {};
    transport_ = resident_ ? open_resident_transport(config_) : open_launch_transport(config_);
  }

  void write_stage(u8* input, const u8* stage) const {
    std::memcpy(input, stage, node_.stage.facts.bytes);
    u64 at = padded(node_.stage.facts.bytes);
    for (const ArrayPlace place : arrays_) {
      const Array<u8> array = array_in(stage, place);
      const SentArray sent{at, array.size(), array.columns()};
      const u64 bytes = u64{array.size()} * place.element_bytes;
      std::memcpy(input + place.offset, &sent, sizeof sent);
      std::copy_n(array.data(), bytes, input + at);
      at += padded(bytes);
    }
  }

  u32 capacity_for(const Task& task) const {
    const RecordShape shape = task.in.count == stage_header_.shape.size()
                                  ? stage_header_.shape
                                  : RecordShape(Shape{1, task.in.count});
    return node_.stage.code->output_shape(task.stage, shape, 0).size();
  }

  // False if there is nothing to send yet. A batch has one version of the parameters.
  bool send_batch() {
    const Task* task = ahead_.next();
    if (task == nullptr) return false;
    if (const u64 bytes = stage_bytes(task->stage); bytes > config_.head_at) {
      if (in_flight_ != 0) return false;
      reopen_transport(bytes);
    }
    const u32 number = (oldest_ + in_flight_) % config_.slots;
    Slot& slot = slots_.at(number);
    u8* input = transport_->input(number);
    FilledBatch batch{config_.head_at, config_.head_at + sizeof(BatchHead), 0, 0};
    if (std::exchange(slot.version, task->version) != task->version) {
      write_stage(input, task->stage);
      batch.first = 0;
    }
    jobs_.clear();
    while (task != nullptr && task->version == slot.version && load(input, batch, *task)) {
      ahead_.pop();
      task = ahead_.next();
    }

    slot.jobs = batch.jobs = u32(jobs_.size());
    const BatchHead head{.jobs_at = batch.limit,
                         .scratch_bytes = config_.scratch_bytes,
                         .kept_at = stage_header_.kept_at,
                         .kept_size = stage_header_.kept_size,
                         .rows = stage_header_.shape.rows,
                         .columns = stage_header_.shape.columns,
                         .jobs = batch.jobs,
                         .units = batch.jobs,
                         .full_scale = stage_header_.full_scales[0]};
    std::memcpy(input + config_.head_at, &head, sizeof head);
    std::memcpy(input + batch.limit, jobs_.data(), jobs_.size() * sizeof(BatchJob));
    batch.limit += jobs_.size() * sizeof(BatchJob);
    transport_->send(number, batch);
    return true;
  }

  // False if the batch has no room for the task, which an empty one always has. A record's ranges
  // share its lead.
  bool load(u8* input, FilledBatch& batch, const Task& task) {
    const bool has_lead = !jobs_.empty() && task.range != 0;
    const u64 lead_bytes = has_lead ? 0 : task.lead.count * in_bytes_;
    const u64 bytes = task.in.count * in_bytes_;
    const BatchJob job{.samples_at = batch.limit + padded(lead_bytes),
                       .lead_at = has_lead ? jobs_.back().lead_at : batch.limit,
                       .size = task.in.count,
                       .offset = task.offset,
                       .range = task.range,
                       .capacity = capacity_for(task),
                       .flags = task.flags,
                       .spare = 0};
    const u64 limit = job.samples_at + padded(bytes);
    const u64 most_output =
        batch.most_output + sizeof(BatchOutcome) + padded(job.capacity * config_.element_bytes);
    if (jobs_.size() == max_jobs || most_output > config_.output_bytes ||
        limit + (jobs_.size() + 1) * sizeof(BatchJob) > config_.input_bytes) {
      if (!jobs_.empty()) return false;
      throw Error(node_.name + ": a call needs more room than its longest input does");
    }
    std::copy_n(task.lead.values, lead_bytes, input + batch.limit);
    std::copy_n(task.in.values, bytes, input + job.samples_at);
    batch.limit = limit;
    batch.most_output = most_output;
    jobs_.push_back(job);
    return true;
  }

  void deliver(Call& call) {
    const BatchOutcome outcome = reinterpret_cast<const BatchOutcome*>(output_)[delivered_];
    if ((outcome.flags & batch_overrun) != 0) throw ScratchOverrun{};
    static_assert(batch_skipped == Marker::absent);
    OutputView& out = call.out[0] = {nullptr, 0, outcome.omitted, outcome.flags, outcome.count};
    out.allocate(call.scratch, outcome.count, u32(config_.element_bytes));
    std::memcpy(out.values, output_ + u64{outcome.unit} * batch_unit,
                outcome.count * config_.element_bytes);
    if (++delivered_ < slots_.at(oldest_).jobs) return;
    output_ = nullptr;
    delivered_ = 0;
    oldest_ = (oldest_ + 1) % config_.slots;
    --in_flight_;
  }

  const CheckedNode& node_;
  StageHeader stage_header_;
  u64 in_bytes_;
  std::vector<ArrayPlace> arrays_;
  bool resident_;
  Lookahead ahead_;
  TransportConfig config_;
  std::unique_ptr<Transport> transport_;
  std::array<Slot, max_slots> slots_;
  std::vector<BatchJob> jobs_;  // of the batch that is being filled
  u32 oldest_ = 0;
  u32 in_flight_ = 0;
  const u8* output_ = nullptr;  // of the oldest batch, once it is there
  u32 delivered_ = 0;           // of its calls
};

}  // namespace

void compile(const BoundStage& stage, const LaunchConfig& launch_config) {
  const std::string text = text_of(stage, launch_config);
  try {
    launch_config.device->kernel(text, launch_config.resident);
  } catch (const BuildFailure& failure) {
    refuse(stage.vertex.name,
           "its OpenCL body does not compile:\n" + with_body_lines(failure.what(), text));
  }
}

std::unique_ptr<Offload> open_feeder(const PlanLayout& layout, u32 role,
                                     const LaunchConfig& launch_config) {
  compile(layout.plan.first_node(layout.plan.roles[role]).stage, launch_config);
  return std::make_unique<Feeder>(layout, role, launch_config);
}

}  // namespace headrace::detail::opencl
