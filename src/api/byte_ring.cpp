// `ByteRing`: submits the records in a driver's circular buffer as user buffers.
#include <algorithm>
#include <headrace/buffers.hpp>
#include <headrace/error.hpp>

#include "base/deadline_wait.hpp"
#include "base/text.hpp"

namespace headrace {

using namespace detail;

ByteRing::ByteRing(const Buffers& buffers, std::span<std::byte> memory, std::size_t record_header,
                   std::size_t stride)
    : core_(buffers.core_),
      memory_(memory),
      record_header_(record_header),
      stride_(stride != 0 ? stride : record_header + core_->record_bytes()) {
  if (record_header_ > stride_ || stride_ - record_header_ < core_->record_bytes() ||
      stride_ > memory.size()) {
    throw InputError("a ring of " + number_text(memory.size()) + " bytes with a stride of " +
                     number_text(stride_) + " cannot hold a header of " +
                     number_text(record_header) + " and samples of " +
                     number_text(core_->record_bytes()) + "; correct them");
  }
  if (memory.size() % stride_ == 0) return;
  if (core_->lie_on_gpu()) {
    throw InputError("a ring in GPU memory must hold whole records; make its " +
                     number_text(memory.size()) + " bytes a multiple of " + number_text(stride_));
  }
  spare_ = core_->allocate(stride_);
}

// Submits each record as a buffer of its own. One that wraps around the ring's end is first copied
// to `spare_`. One spare is enough: the next record to wrap is complete only once the driver has
// written over this one.
Status ByteRing::submit(u64 written, const Metadata& metadata, Duration timeout) {
  if (written < submitted_ || written - released_ > memory_.size()) return Status::invalid;
  DeadlineWait deadline(timeout, 0);
  while (written - submitted_ >= stride_) {
    const std::span rest = memory_.subspan(submitted_ % memory_.size());
    const bool wraps = rest.size() < stride_;
    if (wraps) {
      std::ranges::copy(memory_.first(stride_ - rest.size()),
                        std::ranges::copy(rest, spare_.begin()).out);
    }
    const Buffer record{.memory = (wraps ? spare_ : rest).first(stride_),
                        .record_header = record_header_,
                        .metadata = metadata};
    for (Status status{}; (status = core_->submit(record, Duration::zero())) != Status::ok;) {
      if (status != Status::full) return status;
      if (reclaim() == 0 && !deadline.pause()) return Status::full;
    }
    submitted_ += stride_;
  }
  return Status::ok;
}

u64 ByteRing::reclaim() {
  u64 bytes = 0;
  while (core_->reclaim(Duration::zero())) bytes += stride_;
  released_ += bytes;
  return bytes;
}

u64 ByteRing::released() {
  reclaim();
  return released_;
}

}  // namespace headrace
