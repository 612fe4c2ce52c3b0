// Walks ahead through a role's input ring, and makes a task of each call.
#include "backend/opencl/lookahead.hpp"

namespace headrace::detail::opencl {

Lookahead::Lookahead(RuntimeConfig config)
    : config_(config),
      ring_(config.in_views[0]),
      snapshots_(config, 0, 0, no_scratch_),
      own_message_(ring_.message_bytes(ring_.mode) / sizeof(Head) + 1) {}

void Lookahead::restart(const Call& call, const u8* stage_data) {
  place_ = *call.reader_state;
  message_ = reinterpret_cast<const u8*>(call.header);
  snapshot_ = reinterpret_cast<const Snapshot*>(stage_data) - 1;
  version_ = call.header->version;
  number_ = call.number + 1;
  task_ = {call.in[0], call.lead, call.offset, call.number, stage_data + sizeof(StageHeader),
           version_,   call.flags};
}

const Task* Lookahead::next() {
  while (!task_) {
    if (message_ == nullptr && !take_record()) return nullptr;
    if (number_ < calls()) {
      task_ = task_for(number_++);
      break;
    }
    // Under `latest` only the role knows which record comes next, and only it joins pieces.
    if (ring_.mode.keeps_latest() || ring_.mode.in_pieces() ||
        (head().payload.flags & Marker::end) != 0) {
      return nullptr;
    }
    place_.at.advance(config_.role_layout.replicas, ring_.depth);
    message_ = nullptr;
  }
  return &*task_;
}

u32 Lookahead::calls() const {
  if ((head().payload.flags & Marker::any) != 0) return 0;
  if (config_.has(Trait::sent_ranges)) return head().payload.pieces;
  return config_.has(Trait::ranged) ? snapshot_->range_count : 1;
}

bool Lookahead::take_record() {
  auto* message = reinterpret_cast<u8*>(own_message_.data());
  if (!RingReader(ring_, ring_.mode, place_).poll(Solo{}, 0, message)) return false;
  message_ = message;
  number_ = 0;
  if (config_.has(Trait::live) && head().header.version > version_) {
    version_ = head().header.version;
    snapshots_.adopt(Solo{}, snapshots_.find(Solo{}, version_));
    snapshot_ = &snapshots_.current();
  }
  return true;
}

Task Lookahead::task_for(u32 number) const {
  const u32 slot = place_.at.slot;
  const u8* record = values_in(ring_, ring_.mode, message_, slot);
  const u8* stage = reinterpret_cast<const u8*>(snapshot_ + 1) + sizeof(StageHeader);
  if (!config_.has(Trait::ranged))
    return {{record, head().payload.count}, {}, 0, 0, stage, version_, head().payload.flags};
  const Range range = config_.has(Trait::sent_ranges)
                          ? reinterpret_cast<const Range*>(ring_.piece(slot, 0))[number]
                          : snapshot_->ranges[number];
  return {{record + u64{range.first} * ring_.element_bytes, range.size()},
          {record, snapshot_->lead},
          range.first,
          number,
          stage,
          version_,
          head().payload.flags};
}

}  // namespace headrace::detail::opencl
