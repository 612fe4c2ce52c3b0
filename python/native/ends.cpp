// Binds a run's inputs and outputs. The core's writers and readers are for one thread at a time, so
// each has a mutex here. A thread never waits for one while it holds the GIL.
#include <deque>
#include <mutex>

#include "native.hpp"

namespace headrace::python {
namespace {

using Lock = std::unique_lock<std::timed_mutex>;

// Calls `step(timeout)` with the mutex, which `lock` then still holds. Unless it copies many
// `bytes`, the first try keeps the GIL, since getting that back from a busy thread takes
// milliseconds.
template <class Step>
Status attempt(Lock& lock, Status not_yet, double timeout, std::size_t bytes, Step step) {
  Status status = not_yet;
  if (bytes < large_bytes) {
    if (lock.try_lock()) status = step(Duration::zero());
    if (status != not_yet || timeout <= 0) return status;
  }
  const Clock::time_point deadline = Clock::now() + from_seconds(timeout);
  const WithoutGil released;
  if (lock || lock.try_lock_until(deadline)) status = step(deadline - Clock::now());
  return status;
}

std::span<std::byte> memory_at(std::uintptr_t address, std::size_t bytes) {
  return {reinterpret_cast<std::byte*>(address), bytes};
}

nb::object copy_of(std::span<const std::byte> bytes) {
  nb::bytearray copy(nullptr, bytes.size());
  auto* start = static_cast<std::byte*>(copy.data());
  const auto released = without_gil_for(bytes.size());
  std::ranges::copy(bytes, start);
  return copy;
}

// The bytes of a contiguous object.
class BytesOf {
 public:
  explicit BytesOf(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_SIMPLE) != 0) throw nb::python_error();
  }
  BytesOf(const BytesOf&) = delete;
  BytesOf& operator=(const BytesOf&) = delete;
  ~BytesOf() { PyBuffer_Release(&view_); }

  std::span<std::byte> span() const {
    return {static_cast<std::byte*>(view_.buf), std::size_t(view_.len)};
  }

 private:
  Py_buffer view_{};
};

// The Python objects that own the records submitted without a copy, oldest first. The core shares
// the list until no stage can read those records, which for a slow stage is after the stop. So any
// thread may be the one that frees it.
using Owners = std::deque<nb::object>;

void free_owners(Owners* owners) {
  // An interpreter that is exiting frees nothing more, and unwinds a thread that asks for the GIL.
  if (Py_IsInitialized() == 0) return;
  try {
    const PyGILState_STATE state = PyGILState_Ensure();
    delete owners;
    PyGILState_Release(state);
  } catch (...) {
    for (;;) pause();
  }
}

// An input, which either copies records into its ring or reads them where they lie.
class InputEnd {
 public:
  InputEnd(const HeldRun& run, const std::string& node, bool is_zero_copy) {
    if (is_zero_copy) {
      buffers_ = run->buffers(node);
    } else {
      writer_ = run->writer<std::byte>(node);
    }
  }

  // `record` is a buffer to copy or, for a zero-copy input, the owner of the memory at `address`.
  int push(nb::handle record, std::uintptr_t address, std::size_t bytes, std::uint64_t tag,
           std::optional<double> timestamp, const std::vector<std::pair<u32, u32>>& ranges,
           std::uint32_t flags, double timeout) {
    std::vector<Range> own_ranges;
    for (const auto& [first, last] : ranges) own_ranges.push_back({first, last});
    Metadata metadata{.tag = tag, .ranges = own_ranges, .flags = flags};
    if (timestamp) metadata.timestamp = Clock::time_point(from_seconds(*timestamp));
    std::optional<BytesOf> on_host;
    const std::span memory = writer_ ? on_host.emplace(record).span() : memory_at(address, bytes);

    release();
    Lock lock(mutex_, std::defer_lock);
    const Status status =
        attempt(lock, Status::full, timeout, writer_ ? memory.size() : 0, [&](Duration left) {
          register_memory(memory);
          return put(memory, metadata, left);
        });
    if (status == Status::ok) hold_owner(record);
    return int(status);
  }

  // Lets go of the records that the stages have read. The GIL makes this one thread at a time.
  void release() {
    // A run that is over hands every buffer back, even one that a stage is still reading.
    while (!owners_->empty() && (owners_.use_count() == 1 || (reclaim() && is_open()))) {
      const nb::object owner = std::move(owners_->front());
      owners_->pop_front();
    }
  }

  void hold_owner(nb::handle owner) {
    if (buffers_) owners_->push_back(nb::borrow(owner));
  }

  bool count_lost(double timeout) {
    Lock lock(mutex_, std::defer_lock);
    return Status::ok == attempt(lock, Status::full, timeout, 0, [&](Duration /*left*/) {
             writer_ ? writer_->count_lost() : buffers_->count_lost();
             return Status::ok;
           });
  }

  // Needs no mutex, since a stream may be closed while its writer is in use, as a stop does.
  void close() const { writer_ ? writer_->close() : buffers_->close(); }

  // The core gets the list of owners once, so that it does not keep each for the whole run.
  void register_memory(std::span<std::byte> memory) const {
    if (buffers_) buffers_->register_memory(memory, owners_.use_count() == 1 ? owners_ : nullptr);
  }
  Status put(std::span<std::byte> record, const Metadata& metadata, Duration timeout) const {
    return writer_ ? writer_->push(record, metadata, timeout)
                   : buffers_->submit({.memory = record, .metadata = metadata}, timeout);
  }
  bool reclaim() const { return buffers_ && buffers_->reclaim(Duration::zero()); }

 private:
  // Probes with an empty buffer, which only an open stream gets as far as calling invalid.
  bool is_open() const { return buffers_->submit({.memory = {}, .records = 0}) == Status::invalid; }

  std::optional<Writer<std::byte>> writer_;
  std::optional<Buffers> buffers_;
  std::timed_mutex mutex_;
  std::shared_ptr<Owners> owners_{new Owners, free_owners};
};

class OutputEnd {
 public:
  OutputEnd(const HeldRun& run, const std::string& node) : reader_(run->reader<std::byte>(node)) {}

  // Appends a result's values and its other fields to `taken`, since Python drops what a call
  // returns if a signal's handler then raises. Borrowed values are an address.
  int take(double timeout, bool borrow, nb::list taken) {
    Result<std::byte> result;
    Lock lock(mutex_, std::defer_lock);
    const Status status = attempt(lock, Status::empty, timeout, 0, [&](Duration left) {
      return (result = reader_.take(left)).status;
    });
    if (status != Status::ok) return int(status);
    const nb::object values = borrow
                                  ? nb::cast(reinterpret_cast<std::uintptr_t>(result.values.data()))
                                  : copy_of(result.values);
    lock.unlock();
    const std::chrono::duration<double> timestamp = result.timestamp.time_since_epoch();
    taken.append(nb::make_tuple(values, result.sequence, timestamp.count(), result.tag,
                                result.version, result.flags, result.omitted));
    return int(status);
  }

  const Reader<std::byte>& reader() const { return reader_; }

 private:
  Reader<std::byte> reader_;
  std::timed_mutex mutex_;
};

// Sends evenly spaced records through a run that answers each one, and has no other user.
class Batch {
 public:
  Batch(InputEnd& input, OutputEnd& output, nb::handle owner, std::uintptr_t address,
        std::size_t bytes, std::size_t stride, std::size_t count)
      : input_(input),
        output_(output),
        memory_(memory_at(address, (count - 1) * stride + bytes)),
        bytes_(bytes),
        stride_(stride),
        count_(count) {
    input_.register_memory(memory_);
    input_.hold_owner(owner);
  }

  // Works for about `seconds`, or until it has `most` bytes of values. The status is `empty` while
  // results are outstanding. The first values may continue the last record of the previous call.
  nb::tuple advance(double seconds, std::size_t most) {
    const std::size_t first = answered_ - (rest_.empty() ? 0 : 1);
    std::vector<std::byte> values;
    std::vector<std::size_t> sizes;
    const Status status = gather(Clock::now() + from_seconds(seconds), most, values, sizes);
    return nb::make_tuple(int(status), first, copy_of(values),
                          nb::bytes(sizes.data(), sizes.size() * sizeof(std::size_t)));
  }

 private:
  Status gather(Clock::time_point deadline, std::size_t most, std::vector<std::byte>& values,
                std::vector<std::size_t>& sizes) {
    const WithoutGil released;
    const auto hand_out = [&] {
      const std::span part = rest_.first(std::min(rest_.size(), most - values.size()));
      values.insert(values.end(), part.begin(), part.end());
      sizes.push_back(part.size());
      rest_ = rest_.subspan(part.size());
    };
    if (!rest_.empty()) hand_out();
    while (answered_ < count_ || !rest_.empty()) {
      const Duration left = deadline - Clock::now();
      if (left <= Duration::zero() || values.size() == most) return Status::empty;
      while (input_.reclaim()) {
      }
      const Status sent = sent_ < count_
                              ? input_.put(memory_.subspan(sent_ * stride_, bytes_), {}, {})
                              : Status::full;
      if (sent == Status::ok) {
        ++sent_;
        continue;
      }
      if (sent != Status::full) return sent;
      // A slot may come free only after its result.
      if (answered_ == sent_) continue;
      const Result<std::byte> result = output_.reader().take(left);
      if (!result) return result.status;
      if (result.omitted != 0) throw Error("a cap left some of a record's values out");
      rest_ = result.values;
      hand_out();
      ++answered_;
    }
    return Status::ok;
  }

  InputEnd& input_;
  OutputEnd& output_;
  std::span<std::byte> memory_;
  std::size_t bytes_;
  std::size_t stride_;
  std::size_t count_;
  std::size_t sent_ = 0;
  std::size_t answered_ = 0;
  std::span<const std::byte> rest_;  // of the last result
};

}  // namespace

void bind_ends(nb::module_& module) {
  nb::class_<InputEnd>(module, "InputEnd")
      .def(nb::init<const HeldRun&, const std::string&, bool>(), nb::keep_alive<1, 2>())
      .def("push", &InputEnd::push)
      .def("release", &InputEnd::release)
      .def("count_lost", &InputEnd::count_lost)
      .def("close", &InputEnd::close);
  nb::class_<OutputEnd>(module, "OutputEnd")
      .def(nb::init<const HeldRun&, const std::string&>(), nb::keep_alive<1, 2>())
      .def("take", &OutputEnd::take);
  nb::class_<Batch>(module, "Batch")
      .def(nb::init<InputEnd&, OutputEnd&, nb::handle, std::uintptr_t, std::size_t, std::size_t,
                    std::size_t>(),
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def("advance", &Batch::advance);
}

}  // namespace headrace::python
