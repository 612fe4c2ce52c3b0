// Sends many records through a run and gathers their results, with no Python code in between.
#include <headrace/copy.hpp>

#include "ends.hpp"

namespace headrace::python {
namespace {

// Whether each record that went in has its result ready, or will get none.
bool is_settled(const Counters& counters) {
  return counters.answered + counters.dropped + counters.lost >= counters.records;
}

// For evenly spaced records, and an output that has no earlier result to give.
class Batch {
 public:
  Batch(const HeldRun& run, InputEnd& input, OutputEnd& output, nb::object owner,
        std::uintptr_t address, std::ptrdiff_t stride, std::size_t count)
      : run_(*run),
        input_(input),
        output_(output),
        owner_(std::move(owner)),
        address_(address),
        stride_(stride),
        count_(count),
        may_cut_windows_(!run_.counters().connections.empty()) {}

  // Works for about `seconds`, and puts the results' values into the array `room`, end to end. The
  // status is `full` if more room is needed, and `empty` while results are outstanding. The first
  // values may continue the last result of the previous call.
  nb::tuple advance(double seconds, nb::handle room) {
    const std::size_t first = results_ - (rest_.empty() ? 0 : 1);
    const std::size_t sent_before = sent_;
    const BufferOf buffer(room, PyBUF_WRITABLE);
    room_ = buffer.bytes();
    sizes_.clear();
    Status status = Status::empty;
    {
      Lock writing(input_.mutex(), std::defer_lock);
      Lock reading(output_.mutex(), std::defer_lock);
      {
        const WithoutGil released;
        const Clock::time_point deadline = Clock::now() + from_seconds(seconds);
        if (writing.try_lock_until(deadline) && reading.try_lock_until(deadline)) {
          status = gather(deadline, std::min(count_, sent_ + most_records_per_call));
        }
      }
      input_.hold_owner(owner_, sent_ - sent_before);
    }
    input_.release();
    return nb::make_tuple(int(status), first,
                          nb::bytes(sizes_.data(), sizes_.size() * sizeof(std::size_t)));
  }

  // The flags of all results so far, together.
  std::uint32_t flags() const { return flags_; }

 private:
  // The core lends only so many buffers before some must be reclaimed, which needs the GIL.
  static constexpr std::size_t most_records_per_call = 1 << 14;
  // A filtered record has no result to end a wait. So waits start short, and double in a silence.
  static constexpr Duration first_wait = std::chrono::microseconds(50);

  std::uintptr_t address_of(std::size_t record) const { return address_ + record * stride_; }

  Status gather(Clock::time_point deadline, std::size_t send_until) {
    if (sent_ == 0) input_.register_records(address_, address_of(count_ - 1));
    if (!rest_.empty()) hand_out();
    for (Duration wait = first_wait; rest_.empty();) {
      if (results_ == count_ && !may_cut_windows_) return Status::ok;
      const Duration left = deadline - Clock::now();
      if (left <= Duration::zero() || (sent_ == send_until && sent_ < count_)) return Status::empty;
      if (sent_ < count_) {
        const Status status = input_.put(address_of(sent_), {}, Duration::zero());
        sent_ += status == Status::ok ? 1 : 0;
        if (status == Status::ok) continue;
        if (status != Status::full) return status;
        // A slot may come free only after its result.
        if (results_ == sent_ && !may_cut_windows_) continue;
      }
      const bool is_last_look = sent_ == count_ && wait > first_wait && is_settled(run_.counters());
      const Result<std::byte> result =
          output_.reader().take(is_last_look ? Duration::zero() : std::min(wait, left));
      if (result) {
        ++results_;
        flags_ |= result.flags;
        rest_ = result.values;
        hand_out();
        wait = first_wait;
      } else if (result.status == Status::empty && !is_last_look) {
        wait *= 2;
      } else {
        return result.status == Status::empty ? Status::ok : result.status;
      }
    }
    return Status::full;
  }

  void hand_out() {
    const std::size_t bytes = std::min(rest_.size(), room_.size());
    parallel_copy(rest_.first(bytes), room_.data());
    sizes_.push_back(bytes);
    rest_ = rest_.subspan(bytes);
    room_ = room_.subspan(bytes);
  }

  const Run& run_;
  InputEnd& input_;
  OutputEnd& output_;
  nb::object owner_;
  std::uintptr_t address_;
  std::ptrdiff_t stride_;
  std::size_t count_;
  bool may_cut_windows_;  // so that there may be more results than records
  std::size_t sent_ = 0;
  std::size_t results_ = 0;
  std::uint32_t flags_ = 0;
  std::span<const std::byte> rest_;  // of the last result
  std::span<std::byte> room_;
  std::vector<std::size_t> sizes_;  // that this call has handed out, by result
};

}  // namespace

void bind_batch(nb::module_& module) {
  module.def("is_settled", [](const HeldRun& run) { return is_settled(run->counters()); });
  nb::class_<Batch>(module, "Batch")
      .def(nb::init<const HeldRun&, InputEnd&, OutputEnd&, nb::object, std::uintptr_t,
                    std::ptrdiff_t, std::size_t>(),
           nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>())
      .def("advance", &Batch::advance)
      .def("flags", &Batch::flags);
}

}  // namespace headrace::python
