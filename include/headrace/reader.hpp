// `Reader`: how a program takes results out of a run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <headrace/detail/stage/record.hpp>
#include <headrace/notifier.hpp>
#include <headrace/status.hpp>
#include <memory>
#include <span>
#include <utility>

namespace headrace {

// The whole answer to one record.
template <class T>
struct Result {
  Status status = Status::empty;
  std::uint32_t flags = 0;  // see `RecordFlag`
  std::uint64_t sequence = 0;
  Clock::time_point timestamp = {};
  std::uint64_t tag = 0;
  std::uint64_t version = 0;       // of the parameters that made it; see `Run::set`
  std::uint64_t omitted = 0;       // values that a cap left out
  std::span<const T> values = {};  // valid until the reader's next `take`

  explicit operator bool() const { return status == Status::ok; }
};

namespace detail {

class ReaderCore : public Watchable {
 public:
  virtual Result<std::byte> take(Duration timeout) noexcept = 0;
  virtual bool keep_results(bool /*keeps*/) noexcept { return false; }
};

}  // namespace detail

// Takes a run's results, in order and one for each record that is not filtered out. One thread at a
// time uses an output's readers. Results that were finished when the run stopped can still be
// taken.
template <class T>
class Reader {
 public:
  explicit Reader(std::shared_ptr<detail::ReaderCore> core) : core_(std::move(core)) {}

  // Spins at first, and sleeps once the stream has been silent for some milliseconds. A timeout of
  // zero never waits, for callers who spin themselves.
  [[nodiscard]] Result<T> take(Duration timeout = forever) const {
    const Result<std::byte> raw = core_->take(timeout);
    const std::span values(reinterpret_cast<const T*>(raw.values.data()),
                           raw.values.size() / sizeof(T));
    return {raw.status, raw.flags,   raw.sequence, raw.timestamp,
            raw.tag,    raw.version, raw.omitted,  values};
  }

  // For an output whose `buffers` are gpu, so that work on its results need not be waited for.
  // While this is on, their values stay valid, and their slots taken. False if that cannot be, as
  // under `Policy::latest`.
  bool keep_results(bool keeps) const { return core_->keep_results(keeps); }

  // Fires once that many records are answered and not yet taken.
  Notifier notify(NotifyOptions options = {}) const { return {core_, std::move(options)}; }

  // Whether both are ends of one stream.
  bool operator==(const Reader&) const = default;

 private:
  std::shared_ptr<detail::ReaderCore> core_;
};

}  // namespace headrace
