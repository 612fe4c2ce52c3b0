// Joins the messages in a role's queues into one result for each record.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <headrace/detail/ring/result_queue.hpp>
#include <vector>

#include "ring/record_reader.hpp"

namespace headrace::detail {
namespace {

// Address space, not memory. Only a larger result makes the hot path allocate.
constexpr u64 least_reserved_bytes = u64{16} << 20;
constexpr u64 most_reserved_bytes = u64{1} << 30;

// A typical message: a `Payload` and a few values.
constexpr u32 prefetched_rows = 3;
// For a longer message: as many cache lines as a core can have in flight.
constexpr u64 rows_ahead = 12;
// Of a later lane's message. The CPU's own prefetcher follows a longer one.
constexpr u64 most_rows_prefetched = 64;

class QueueReader final : public RecordReader {
 public:
  QueueReader(const RingSpec& spec, const RingView& view, u64 start, u64 usual_bytes)
      : view_(view),
        lanes_(spec.writer_lanes),
        read_(spec.writer_teams, first_word(start)),
        is_prefetched_(lanes_) {
    for (u32 team = 0; team < read_.size(); ++team)
      *ResultQueue(view_, team).released() = read_[team];
    reserve(std::clamp(usual_bytes, least_reserved_bytes, most_reserved_bytes));
  }

  const ReceivedRecord* poll() override {
    while ((in_message_ || begin_message()) && finish_message()) {
      if (++piece_ >= pieces_ || (result_.flags & Marker::end) != 0) {
        result_.values = {values_.get(), size_};
        piece_ = lane_ = 0;
        std::ranges::fill(is_prefetched_, 0);
        first_team_ = first_team_ + lanes_ == read_.size() ? 0 : first_team_ + lanes_;
        return &result_;
      }
      lane_ = lane_ + 1 == lanes_ ? 0 : lane_ + 1;
    }
    prefetch();
    if (has_long_messages_) prefetch_announced();
    return nullptr;
  }

  bool has_full_queue() const override {
    for (u32 team = 0; team < read_.size(); ++team) {
      const ResultQueue queue(view_, team);
      // Relaxed loads will do: the answer only wakes a reader, which then polls for itself.
      const u64 last = load_relaxed<Scope::system>(queue.released()) + queue.capacity() - 1;
      if (has_stamp(load_relaxed<Scope::system>(queue.word(last)), queue.stamp(last))) return true;
    }
    return false;
  }

  u64 words_read() const override {
    u64 words = 0;
    for (u32 team = 0; team < read_.size(); ++team)
      words += load_relaxed<Scope::system>(ResultQueue(view_, team).released());
    return words;
  }

 private:
  u32 team() const { return first_team_ + lane_; }

  // Each line that a GPU writes is a cache miss here. Time spent waiting for one lane goes to
  // pulling in those after it.
  void prefetch() const {
    for (u32 later = team(); later < first_team_ + lanes_; ++later) {
      for (u64 row = 0; row < prefetched_rows; ++row) prefetch_row(later, row);
    }
  }

  // Pulls in the whole of each later lane's message that has begun. Looking costs more than it
  // gains for short ones.
  void prefetch_announced() {
    for (u32 lane = lane_ + 1; lane < lanes_; ++lane) {
      if (is_prefetched_[lane] != 0) continue;
      const u32 later = first_team_ + lane;
      const ResultQueue queue(view_, later);
      const u64 word = load_relaxed<Scope::system>(queue.word(read_[later]));
      if (!has_stamp(word, queue.stamp(read_[later]))) continue;
      is_prefetched_[lane] = 1;
      static_assert(offsetof(Payload, count) == 0);
      const u64 rows =
          words_for(sizeof(Payload) + u64{u32(word)} * view_.element_bytes) / row_words;
      for (u64 row = 1; row < std::min(rows, most_rows_prefetched); ++row) prefetch_row(later, row);
    }
  }

  void prefetch_row(u32 of_team, u64 row) const {
    prefetch_to_read(ResultQueue(view_, of_team).word(read_[of_team] + row * row_words));
  }

  bool read_row(u8* to) {
    u64& read = read_[team()];
    const ResultQueue queue(view_, team());
    if (!receive(Solo{}, queue.word(read), row_words, queue.stamp(read), to, false)) return false;
    read += row_words;
    return true;
  }

  bool begin_message() {
    std::array<u8, row_payload + 1> row;  // NOLINT(*-member-init): `read_row` fills it.
    if (!read_row(row.data())) return false;

    u32 prefix = 0;
    if (piece_ == 0) {
      prefetch();
      result_ = {};
      std::memcpy(&result_.header, row.data(), sizeof(Header));
      size_ = 0;
      prefix = sizeof(Header);
    }
    Payload payload{};
    std::memcpy(&payload, row.data() + prefix, sizeof payload);
    prefix += sizeof payload;
    result_.flags |= payload.flags;
    result_.omitted += payload.omitted;
    pieces_ = payload.pieces;

    const u64 bytes = u64{payload.count} * view_.element_bytes;
    if (size_ + bytes > capacity_) reserve(2 * (size_ + bytes));
    std::memcpy(values_.get() + size_, row.data() + prefix, row_payload - prefix);
    write_at_ = size_ + row_payload - prefix;
    size_ += bytes;
    rows_left_ = words_for(prefix + bytes) / row_words - 1;
    for (u64 row = 0; row < std::min(rows_left_, rows_ahead); ++row) prefetch_row(team(), row);
    in_message_ = true;
    has_long_messages_ = rows_left_ >= rows_ahead;
    if (has_long_messages_) prefetch_announced();
    return true;
  }

  bool finish_message() {
    constexpr u64 rows_between_releases = 256;
    while (rows_left_ > 0 && read_row(values_.get() + write_at_)) {
      write_at_ += row_payload;
      if (rows_left_ > rows_ahead) prefetch_row(team(), rows_ahead - 1);
      if (--rows_left_ % rows_between_releases == 0) release_words();
    }
    release_words();
    in_message_ = rows_left_ > 0;
    return !in_message_;
  }

  // The team must not overwrite words before they have been read.
  void release_words() { store_release(ResultQueue(view_, team()).released(), read_[team()]); }

  void reserve(u64 bytes) {
    const Memory larger = reserve_pages(bytes + message_slack);
    if (values_) std::memcpy(larger.get(), values_.get(), size_);
    values_ = larger;
    capacity_ = bytes;
  }

  RingView view_;
  u32 lanes_;
  std::vector<u64> read_;           // words, for each team
  std::vector<u8> is_prefetched_;   // for each lane: its first message of this record
  bool has_long_messages_ = false;  // judging by the last

  Memory values_;
  u64 capacity_ = 0;
  ReceivedRecord result_{};
  u64 size_ = 0;  // of the values in the messages begun so far

  u32 first_team_ = 0;  // of the replica that has the current record
  u32 lane_ = 0;
  u32 piece_ = 0;
  u32 pieces_ = 0;
  bool in_message_ = false;
  u64 rows_left_ = 0;
  u64 write_at_ = 0;
};

}  // namespace

std::unique_ptr<RecordReader> make_queue_reader(const RingSpec& spec, const RingView& view,
                                                u64 start, u64 usual_bytes) {
  return std::make_unique<QueueReader>(spec, view, start, usual_bytes);
}

}  // namespace headrace::detail
