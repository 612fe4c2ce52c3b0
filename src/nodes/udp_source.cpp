// Receives packets into a ring of slots, and lends the run each record where it lies.
#include "nodes/udp_source.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace headrace::detail {
namespace {

using namespace std::chrono_literals;

// The counters, for other threads than the source's to read.
class SharedPacketCounters {
 public:
  void set(const PacketCounters& counters) {
    for (u32 i = 0; i < members.size(); ++i) counts_[i].set(counters.*members[i]);
  }
  void add_to(PacketCounters& counters) const {
    for (u32 i = 0; i < members.size(); ++i) counters.*members[i] += counts_[i].get();
  }

 private:
  static constexpr std::array members{&PacketCounters::received, &PacketCounters::lost,
                                      &PacketCounters::late,     &PacketCounters::repeated,
                                      &PacketCounters::foreign,  &PacketCounters::overflowed,
                                      &PacketCounters::restarts};
  std::array<Count, members.size()> counts_;
};

// What is acquired before the run starts, so that a refusal comes then.
struct UdpPort {
  UdpPort(const std::string& node, const UdpSource& settings, const udp::PacketLayout& checked)
      : layout(checked),
        stride(round_up<u64>(layout.record_bytes, array_alignment)),
        depth(settings.depth != 0 ? settings.depth
                                  : u32(std::clamp<u64>((u64{256} << 20) / stride, 4, 8192))),
        slots(allocate_slots(node)),
        receiver(node, settings.address, settings.sender, layout.header) {}

  Memory allocate_slots(const std::string& node) const {
    if (depth * stride <= u64{16} << 30) return allocate_pages(depth * stride);
    refuse(node, "a `depth` of " + number_text(depth) + " takes " + bytes_text(depth * stride) +
                     "; give one that takes at most 16 GiB");
  }

  udp::PacketLayout layout;
  u64 stride;
  u32 depth;
  Memory slots;
  udp::Receiver receiver;
};

class UdpSourceLoop final : udp::RecordSlots {
 public:
  UdpSourceLoop(std::string node, const UdpSource& settings, UdpPort& port, const Buffers& buffers,
                const NodeContext& node_context, SharedPacketCounters& shared)
      : node_(std::move(node)),
        settings_(settings),
        port_(port),
        buffers_(buffers),
        node_context_(node_context),
        shared_(shared),
        memory_(reinterpret_cast<std::byte*>(port.slots.get()), port.depth * port.stride),
        records_left_(settings.records != 0 ? settings.records : never),
        reassembler_(port.layout, port.depth, settings.packet_timeout, *this) {
    for (u64 i = port.depth; i-- > 0;) free_.push_back(port.slots.get() + i * port.stride);
  }

  void run(const std::atomic<bool>& stopping) {
    begin();
    udp::Receiver& receiver = port_.receiver;
    Clock::time_point now = Clock::now();
    Clock::time_point spin_until = now;
    Clock::time_point next_look = now;
    while (!stopping && records_left_ != 0 && reclaim()) {
      reassembler_.aim(receiver.batch());
      const std::span packets = receiver.receive(now >= spin_until);
      // Silence is judged by the time before the call, since this thread may have been held up.
      const Clock::time_point before = std::exchange(now, Clock::now());
      reassembler_.take(packets, now);
      reassembler_.expire(before);
      // Waking a thread can take longer than the stages do, so it spins if it has a core to itself.
      if (!packets.empty()) spin_until = now + node_context_.spins * 100ns;
      if (now >= next_look) {
        look_for_overflow();
        next_look = now + 10ms;
      }
      share_counters();
    }
    if (records_left_ != 0) reassembler_.finish();
    look_for_overflow();
    share_counters();
  }

 private:
  void begin() {
    buffers_.register_memory(memory_, port_.slots);
    // A sender that was running while the kernel compiled has left old packets, and then a gap.
    if (port_.receiver.overflowed() != 0) {
      port_.receiver.discard_backlog();
      overflowed_before_ = port_.receiver.overflowed();
      log("more packets came during the start than the socket holds; those are passed over");
    }
    log("listening at udp:" + settings_.address.text());
  }

  void look_for_overflow() {
    const u32 count = port_.receiver.overflowed() - overflowed_before_;
    overflowed_before_ += count;
    if (overflowed_ == 0 && count != 0) {
      log("the socket's buffer has overflowed; headrace doctor says how to enlarge it");
    }
    overflowed_ += count;
  }

  void share_counters() {
    PacketCounters counters = reassembler_.counters();
    counters.overflowed = overflowed_;
    shared_.set(counters);
  }

  // Frees the slots that the run has finished with. False once it takes no more records.
  bool reclaim() {
    for (;;) {
      const auto [status, memory] = buffers_.reclaim(Duration::zero());
      if (status != Status::ok) return status == Status::empty;
      free_.push_back(reinterpret_cast<u8*>(memory.data()));
    }
  }

  u8* claim() override {
    if (free_.empty()) reclaim();
    if (free_.empty()) return nullptr;
    u8* slot = free_.back();
    free_.pop_back();
    return slot;
  }

  void deliver(u8* slot, u64 tag, bool is_complete) override {
    if (records_left_ == 0) return;
    const std::span record(reinterpret_cast<std::byte*>(slot), port_.layout.record_bytes);
    if (settings_.big_endian) swap_bytes(record);
    // Whoever sees the record's result then sees the counts that led to it.
    share_counters();
    const Metadata metadata{.tag = tag, .flags = is_complete ? 0 : RecordFlag::incomplete};
    if (buffers_.submit({.memory = record, .metadata = metadata}, Duration::zero()) != Status::ok) {
      free_.push_back(slot);
      return lose(1);
    }
    --records_left_;
  }

  void lose(u64 records) override {
    const u64 count = std::min(records, records_left_);
    buffers_.count_lost(count);
    records_left_ -= count;
  }

  void log(const std::string& line) override { node_context_.log(node_ + ": " + line); }

  void swap_bytes(std::span<std::byte> record) const {
    with_any_type(*settings_.dtype, [&]<class T>(T /*sample*/) {
      constexpr u64 width = sizeof(T) / (is_complex<T> ? 2 : 1);
      for (auto at = record.begin(); at != record.end(); at += width) std::reverse(at, at + width);
    });
  }

  std::string node_;
  const UdpSource& settings_;
  UdpPort& port_;
  const Buffers& buffers_;
  const NodeContext& node_context_;
  SharedPacketCounters& shared_;
  std::span<std::byte> memory_;
  std::vector<u8*>
      free_;  // the slot that was freed last is used first, since the cache may hold it
  u64 records_left_;
  u32 overflowed_before_ = 0;  // the socket's own count, which wraps, at the last look
  u64 overflowed_ = 0;
  udp::Reassembler reassembler_;
};

}  // namespace

bool UdpSource::describes(const Graph::Vertex& vertex) {
  if (vertex.type != "udp") return false;
  const auto header = vertex.settings.find("header");
  return header == vertex.settings.end() || vertex.settings.contains("address") ||
         to_number<double>(header->second.text());
}

Source UdpSource::open(const std::string& node, const Startup& startup) const {
  udp::require_port(address, node);
  if (!dtype || shape.extents.empty()) {
    refuse(node, "needs `dtype` and `shape`, such as int32 and 60000");
  }
  if (sender.is_set() && sender.any.sa_family != address.any.sa_family) {
    refuse(node, "`sender` " + in_quotes(sender.text()) + " cannot reach " +
                     in_quotes(address.text()) + "; give both in IPv4, or both in IPv6");
  }
  Source source;
  source.source_spec.node = node;
  source.source_spec.buffers = BufferPlace::host;
  const Format& format = source.source_spec.format =
      full_scale.applied_to({element_of(*dtype), shape}, node);
  // The graph refuses such a record, in the same words for every source.
  if (format.size() > max_samples) return source;
  const udp::PacketLayout layout = packets.for_records(format.bytes(), node);

  const auto port = std::make_shared<std::unique_ptr<UdpPort>>();
  if (!startup.is_check()) *port = std::make_unique<UdpPort>(node, *this, layout);
  const auto shared = std::make_shared<SharedPacketCounters>();
  source.count = [shared](Counters& counters) { shared->add_to(counters.packets); };
  source.lend = [node, port, shared, settings = *this](const Buffers& buffers,
                                                       const std::atomic<bool>& stopping,
                                                       const NodeContext& node_context) {
    // The address is free again as soon as the stream has ended.
    const std::unique_ptr<UdpPort> own = std::move(*port);
    UdpSourceLoop(node, settings, *own, buffers, node_context, *shared).run(stopping);
  };
  return source;
}

}  // namespace headrace::detail
