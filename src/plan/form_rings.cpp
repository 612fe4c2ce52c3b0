// Gives each connection between roles a ring: its place, its encoding and its depth.
#include <algorithm>
#include <bit>

#include "base/settings.hpp"
#include "plan/plan.hpp"

namespace headrace::detail {
namespace {

using Kind = CheckedNode::Kind;

constexpr u64 mebibyte = u64{1} << 20;
constexpr u64 max_ring_bytes = 16384 * mebibyte;

// A ring of default depth has as many slots as fit in `bytes`, up to `depth`.
struct Allowance {
  u64 bytes;
  u32 depth;
};
// Holds 5 ms of records at the speed of a PCIe 5 link, or of small ones a microsecond apart.
constexpr Allowance for_hardware{256 * mebibyte, 8192};
constexpr Allowance for_buffers{1024 * mebibyte, 8192};  // of the user's memory
constexpr Allowance for_taps{64 * mebibyte, 8192};
// A launched node has a CUDA graph for each pair of slots.
constexpr Allowance for_launches{1024 * mebibyte, 4};
// A writer that can wait only needs to keep its readers busy.
constexpr Allowance for_the_host{16 * mebibyte, 2048};
constexpr Allowance between_stages{16 * mebibyte, 64};
// Another process learns only after a delay that a slot is free.
constexpr u64 slots_per_sender = 16;

// What counts as a slot of a queue. A longer result takes several.
constexpr u64 queue_slot_words = 32;
// The writer waits for the reader once in each lap, so a shallow queue grows for long results.
constexpr u64 most_laps_per_result = 16;
constexpr u64 default_queue_words = 256 * 1024 / sizeof(u64);

u32 role_with(const Plan& plan, u32 node) {
  const auto has_it = [&](const RolePlan& role) { return role.nodes.back() == node; };
  return u32(std::ranges::find_if(plan.roles, has_it) - plan.roles.begin());
}

// Between two GPUs, a ring lies with its reader, which then polls its own memory.
u32 gpu_of_ring(const Machine& machine, const RolePlan& from, const RolePlan& to) {
  if (from.gpu == to.gpu || !from.on_gpu()) return from.gpu;
  return std::ranges::count(machine.gpus[from.gpu - 1].peers, to.gpu) != 0 ? to.gpu : 0;
}

// A launched node's results lie in one place, so they stay on its GPU only if all are read there.
u32 gpu_of_bodies(const Plan& plan, const RolePlan& from, const RolePlan& to, u32 heads_gpu) {
  const auto reads_elsewhere = [&](const RolePlan& role) {
    return role.home() != from.home() &&
           std::ranges::count(plan.first_node(role).inputs, from.nodes[0], &NodeInput::node) != 0;
  };
  if (from.records_gpu != 0 && std::ranges::any_of(plan.roles, reads_elsewhere)) return heads_gpu;
  return from.home() == to.home() ? to.home() : heads_gpu;
}

// An output's readers share a ring where they can: one on each GPU, and one on the host.
void connect_reader(Plan& plan, const Machine& machine, RingPlan::Reader reader) {
  const NodeInput& input = plan.input_of(reader);
  const u32 writer = role_with(plan, input.node);
  RolePlan& from = plan.roles[writer];
  RolePlan& to = plan.roles[reader.role];
  const Format& format = plan.checked.format_of(input);
  const u32 home = gpu_of_ring(machine, from, to);
  if (plan.checked.nodes[input.node].source_spec.buffers == BufferPlace::gpu && !to.on_gpu()) {
    refuse(
        input.name,
        "is read on the CPU, but its `buffers` are in GPU memory; use the cuda back end, or host "
        "buffers",
        input.line);
  }
  if (plan.checked.nodes[input.node].source_spec.buffers == BufferPlace::gpu && to.gpu != 1) {
    refuse(input.name, "is read on another `device` than its `buffers` lie on; use the run's own",
           input.line);
  }
  const u32 body_home = gpu_of_bodies(plan, from, to, home);
  if (plan.first_node(to).takes_from_gpu && body_home != 1) {
    refuse(input.name,
           machine.gpus.empty()
               ? "is made on the CPU, but its output's `buffers` are gpu; use the cuda back end"
               : "is not made on the run's own GPU alone, but its output's `buffers` are gpu; put "
                 "a stage there before it",
           input.line);
  }
  const bool queued =
      format.varies && plan.is_staged(from) && !plan.is_staged(to) && !input.is_lossy();

  auto out_ring = std::ranges::find_if(from.out_rings, [&](const EndPlan& end) {
    const RingSpec& spec = plan.rings[end.ring].spec;
    return end.number == input.port && spec.gpu == home && spec.body_gpu == body_home && !queued &&
           !spec.mode.is_queue();
  });
  if (out_ring == from.out_rings.end()) {
    if (from.out_rings.size() == max_out_rings) {
      refuse(input.name,
             "would be ring " + number_text(max_out_rings + 1) + " of " + plan.name_of(from) +
                 "; connect fewer sinks to it",
             input.line);
    }
    out_ring = from.out_rings.insert(out_ring, {u32(plan.rings.size()), input.port});
    RingPlan& ring = plan.rings.emplace_back();
    ring.writer = writer;
    ring.format = format;
    ring.spec.gpu = home;
    ring.spec.body_gpu = body_home;
    if (queued) ring.spec.mode.kind = RingKind::queue;
    if (input.options.policy == Policy::drop) ring.spec.mode.when_full = WhenFull::drop;
    if (input.options.policy == Policy::latest) ring.spec.mode.when_full = WhenFull::keep_latest;
  }
  std::vector<RingPlan::Reader>& readers = plan.rings[out_ring->ring].readers;
  to.in_rings.push_back({out_ring->ring, u32(readers.size())});
  readers.push_back(reader);
}

bool is_read_on_gpu(const Plan& plan, const RingPlan& ring) {
  return std::ranges::any_of(
      ring.readers, [&](RingPlan::Reader reader) { return plan.roles[reader.role].on_gpu(); });
}

// Up to this many bytes, unpacking stamped words takes less time than the writer's fence. A GPU
// cannot poll as many across the bus.
u64 stamped_limit(const Plan& plan, const RingPlan& ring) {
  if (ring.spec.lies_apart()) return 0;
  if (ring.spec.on_gpu()) return 16 * 1024;
  return is_read_on_gpu(plan, ring) ? 0 : 8 * 1024;
}

void choose_encoding(const Plan& plan, RingPlan& ring) {
  RingSpec& spec = ring.spec;
  const RolePlan& writer = plan.roles[ring.writer];
  spec.element_bytes = u32(ring.format.element.bytes);
  spec.size = u32(std::min(ring.format.size(), max_samples));
  if (spec.mode.is_queue()) return;
  const u64 bytes = ring.format.bytes();
  const SourceSpec& source_spec = plan.first_node(writer).source_spec;
  spec.sent_ranges = source_spec.max_ranges;
  if (source_spec.buffers != BufferPlace::none) {
    spec.mode.kind = source_spec.untrusted ? RingKind::untrusted_buffers : RingKind::user_buffers;
  } else if (writer.ranged) {
    const CheckedNode& node = plan.checked.nodes[*writer.ranged];
    spec.mode.kind = RingKind::pieces;
    spec.pieces = node.range_limits.count;
    spec.piece_size = std::ranges::max(node.requirements.capacities);
  } else if (writer.wanted_lanes > 1) {
    const NodeInput& input = plan.input_of(ring.readers[0]);
    const u32 payload = body_payload(spec.element_bytes);
    const bool stamped = (payload == full_body_payload || !spec.on_gpu()) &&
                         bytes / payload * full_body_payload <= stamped_limit(plan, ring);
    spec.mode.kind = stamped ? RingKind::stamped_parts : RingKind::parts;
    spec.items = plan.checked.nodes[input.node].requirements.items;
    spec.planes = plan.checked.nodes[input.node].requirements.planes[input.port];
  } else {
    const bool leaves_gpu = writer.on_gpu() && !spec.on_gpu() && !ring.format.varies;
    const bool stamped = rides_in_head(bytes) || (leaves_gpu && bytes <= stamped_limit(plan, ring));
    const bool has_any_length = std::ranges::any_of(ring.readers, [&](RingPlan::Reader reader) {
      return plan.roles[reader.role].takes_any_length;
    });
    if (spec.sent_ranges != 0 || !stamped || has_any_length || spec.lies_apart())
      spec.mode.kind = RingKind::body;
  }
}

u32 default_depth(const Plan& plan, const RingPlan& ring, RingPlan::Reader reader) {
  const CheckedNode& writer = plan.first_node(plan.roles[ring.writer]);
  Allowance allowance = plan.is_staged(plan.roles[reader.role]) ? between_stages : for_the_host;
  if (ring.spec.lies_apart() && plan.is_staged(plan.roles[reader.role])) allowance = for_launches;
  if (ring.is_lossy()) allowance = for_taps;
  if (writer.kind == Kind::source)
    allowance = writer.source_spec.can_wait ? for_the_host : for_hardware;
  const bool lent = ring.spec.mode.is_indirect();
  const u64 bytes = ring.spec.slot_bytes() + (lent ? ring.format.bytes() : 0);
  if (writer.link) {
    allowance.bytes = std::clamp(slots_per_sender * writer.link->senders * bytes, allowance.bytes,
                                 for_hardware.bytes);
  } else if (lent) {
    allowance = for_buffers;
  }
  const u64 fitting = divide_up(allowance.bytes, bytes);
  const u64 depth =
      std::min({fitting, u64{allowance.depth}, writer.source_spec.records.value_or(never)});
  const u32 replicas = std::max(plan.roles[ring.writer].requested.replicas,
                                plan.roles[reader.role].requested.replicas);
  return std::max({u32(depth), replicas, 2U});
}

// A shared ring is as deep as any of its connections asks. A relay's depth counts only if all
// readers are relays. Otherwise a relay needs one slot, or two if it feeds a join, since it then
// holds a record until it sees the next.
void choose_depth(const Plan& plan, RingPlan& ring) {
  RingSpec& spec = ring.spec;
  if (spec.mode.is_queue()) return;
  const auto is_relay = [&](RingPlan::Reader reader) {
    return plan.first_node(plan.roles[reader.role]).kind == Kind::relay;
  };
  for (const RingPlan::Reader reader : ring.readers) {
    const NodeInput& input = plan.input_of(reader);
    u32 depth = input.options.depth != 0 ? input.options.depth : default_depth(plan, ring, reader);
    if (is_relay(reader) && !std::ranges::all_of(ring.readers, is_relay)) {
      depth = plan.roles[reader.role].has(Trait::feeds_join) ? 2 : 1;
    }
    if (spec.mode.keeps_latest()) depth = LatestSlots::slots;
    if (const u64 most = max_ring_bytes / spec.slot_bytes(); depth > most) {
      refuse(input.name,
             "a ring of " + number_text(depth) + " slots of " + bytes_text(spec.slot_bytes()) +
                 " is past the limit of 16 GiB; " +
                 (most > 1 ? "give a `depth` of at most " + number_text(most)
                           : "cap the count, or use fewer or shorter ranges"),
             input.line);
    }
    spec.depth = std::max(spec.depth, depth);
  }
}

void size_queue(const Plan& plan, RingPlan& ring) {
  const NodeInput& input = plan.input_of(ring.readers[0]);
  const u64 for_longest =
      ring.format.bytes() / sizeof(u64) / ring.spec.writer_lanes / most_laps_per_result;
  const u64 words = input.options.depth == 0 ? default_queue_words
                                             : std::max(input.options.depth * queue_slot_words,
                                                        std::min(for_longest, default_queue_words));
  if (words > max_ring_bytes / sizeof(u64) / ring.spec.writer_teams) {
    refuse(input.name, "a ring of this `depth` is past the limit of 16 GiB; give a smaller one",
           input.line);
  }
  ring.spec.depth = u32(std::bit_width(words - 1));
}

}  // namespace

void form_rings(Plan& plan, const Machine& machine) {
  for (u32 role = 0; role < plan.roles.size(); ++role) {
    for (u32 in_ring = 0; in_ring < plan.first_node(plan.roles[role]).inputs.size(); ++in_ring) {
      connect_reader(plan, machine, {role, in_ring});
    }
  }
  for (RingPlan& ring : plan.rings) {
    choose_encoding(plan, ring);
    choose_depth(plan, ring);
  }
  // Queues take any number of pieces, so only a ring of slots bounds what a stage's ranges may
  // become while it runs. A link leads to such a ring in the other process.
  for (const RolePlan& role : plan.roles) {
    const auto is_queue = [&](EndPlan end) {
      const RingPlan& ring = plan.rings[end.ring];
      return ring.spec.mode.is_queue() && !plan.first_node(plan.roles[ring.readers[0].role]).link;
    };
    if (!role.ranged || !std::ranges::all_of(role.out_rings, is_queue)) continue;
    CheckedNode& node = plan.checked.nodes[*role.ranged];
    node.range_limits.values = never;
    if (!node.ranges_from && node.stage.range_capacity.count == 0)
      node.range_limits.count = max_ranges;
  }
}

void lay_out_rings(Plan& plan) {
  for (RingPlan& ring : plan.rings) {
    RingSpec& spec = ring.spec;
    const RolePlan& writer = plan.roles[ring.writer];
    spec.writer_lanes = writer.lanes;
    spec.writer_teams = writer.teams();
    spec.writer_is_remote = writer.on_gpu() && !spec.on_gpu();
    for (const RingPlan::Reader reader : ring.readers) {
      const RolePlan& role = plan.roles[reader.role];
      const bool remote = role.on_gpu() && !spec.on_gpu();
      const bool takes_strips = role.has(Trait::split) && writer.in_rings.empty();
      // Only the host writes copies.
      const bool has_copies = (remote && !writer.on_gpu()) || takes_strips;
      spec.readers.push_back({role.lanes, role.teams(), remote, has_copies});
      if (role.has(Trait::sent_ranges)) spec.range_lanes = role.lanes;
    }
    if (spec.mode.is_queue()) size_queue(plan, ring);
  }
}

}  // namespace headrace::detail
