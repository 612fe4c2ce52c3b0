// Lays a shared ring out, and creates its sealed memfd.
#include "transport/shm/shared_ring.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/settings.hpp"

namespace headrace::detail {
namespace {

static_assert(sizeof(ShmHello) == 32 && sizeof(ShmReply) == 4704 && sizeof(ShmWords) == 384 &&
                  sizeof(ShmHead) == 64 && sizeof(ShmReceipt) == 16 &&
                  HEADRACE_AFTER_LOSS == RecordFlag::after_loss &&
                  HEADRACE_LATE == RecordFlag::late &&
                  HEADRACE_INCOMPLETE == RecordFlag::incomplete &&
                  HEADRACE_TRUNCATED == RecordFlag::truncated &&
                  HEADRACE_HAS_NAN == RecordFlag::has_nan &&
                  HEADRACE_NO_FLUX == RecordFlag::no_flux &&
                  HEADRACE_SATURATED == RecordFlag::saturated &&
                  HEADRACE_PARTIAL == RecordFlag::partial && HEADRACE_PARKED == RecordFlag::parked,
              "a change to the layout needs a new SHM_VERSION");
static_assert(std::ranges::all_of(dtypes,
                                  [](const DtypeInfo& info) {
                                    return info.name.size() < std::min(sizeof(HeadraceField::dtype),
                                                                       sizeof(ShmHello::dtype));
                                  }),
              "each type's name must fit, with its terminator");

constexpr u64 usual_bytes = u64{256} << 20;
constexpr u64 usual_depth = 8192;
constexpr u64 most_bytes = u64{16} << 30;
// Results whose count varies share the memory: this much for each slot, and room for the largest.
constexpr u64 varying_slot_bytes = u64{32} << 10;
// The newest result, the one that the consumer holds and the next need three slots. So do the
// receipts that can come between two polls.
constexpr u32 latest_depth = 4;

void describe(const std::string& node, const Element& element, ShmReply& reply) {
  for (const Column& column : element.columns) {
    if (reply.field_count == SHM_MAX_FIELDS || column.name.size() >= sizeof reply.fields[0].name) {
      refuse(node, "shared memory cannot take the column " + in_quotes(column.name) +
                       "; use up to 64 columns, with names of up to 51 bytes");
    }
    HeadraceField& field = reply.fields[reply.field_count++];
    column.name.copy(field.name, sizeof field.name);
    name_of(column.dtype).copy(field.dtype, sizeof field.dtype);
    field.offset = u32(column.offset);
  }
  reply.element_bytes = u32(element.bytes);
}

ShmReply geometry_of(const std::string& node, const Format& format, u32 depth,
                     const SharedRing::ConsumerOptions& consumer) {
  ShmReply reply{};
  describe(node, format.element, reply);
  reply.rows = format.shape.shape().rows;
  reply.columns = format.shape.shape().columns;
  reply.varies = format.varies ? 1 : 0;
  reply.deadline_ns = consumer.deadline.count();
  reply.keeps_latest = consumer.keeps_latest ? 1 : 0;
  reply.park_bytes = consumer.park.size();
  reply.first_sequence = consumer.first_sequence;
  if (consumer.keeps_latest) depth = latest_depth;

  const u64 largest = round_up(std::max<u64>(format.bytes(), 1), SharedRing::alignment);
  const u64 slot = reply.slot_bytes =
      format.varies && !consumer.keeps_latest ? varying_slot_bytes : largest;
  reply.depth = depth != 0 ? depth : u32(std::clamp<u64>(usual_bytes / slot, 2, usual_depth));
  if (reply.depth > most_bytes / slot) {
    refuse(node, "a ring of " + number_text(reply.depth) + " slots of " + bytes_text(slot) +
                     " is past the limit of 16 GiB; give a `depth` of at most " +
                     number_text(most_bytes / slot));
  }
  const u64 page = getpagesize();
  reply.values_at =
      round_up(sizeof(ShmWords) + reply.depth * (sizeof(ShmHead) + sizeof(ShmReceipt)), page);
  reply.values_bytes = round_up(std::max(reply.depth * slot, std::min(largest, usual_bytes)), page);
  return reply;
}

}  // namespace

// The seals keep a peer from cutting the memory short, which would fault the run.
SharedRing::SharedRing(const std::string& node, const Format& format, u32 depth,
                       const ConsumerOptions& consumer)
    : reply_(geometry_of(node, format, depth, consumer)),
      file_(memfd_create("headrace", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  const u64 bytes = mapped_bytes(&reply_);
  void* start = MAP_FAILED;
  if (memory() >= 0 && ftruncate(memory(), off_t(bytes)) == 0 &&
      fcntl(memory(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
    start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory(), 0);
  }
  if (start == MAP_FAILED) {
    throw Error(node + ": cannot share " + bytes_text(bytes) + ": " + last_error() +
                "; give a smaller `depth`");
  }
  start_ = {static_cast<std::byte*>(start), [bytes](std::byte* first) { munmap(first, bytes); }};
  madvise(start, bytes, MADV_HUGEPAGE);
  std::memset(start, 0, bytes);
  std::ranges::copy(std::as_bytes(consumer.park), values().data() + values().size());
}

// Relaxed, since the ticket guards no other data.
void SharedRing::revoke() { __atomic_store_n(&words().ticket, ++reply_.ticket, __ATOMIC_RELAXED); }

const ShmReply& SharedRing::invite(u64 position) {
  revoke();
  reply_.position = position;
  return reply_;
}

}  // namespace headrace::detail
