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

  // Works for about `seconds`, and puts the results' values into `room`, end to end. The
  // status is `full` if more room is needed, and `empty` while results are outstanding. The first
  // values may continue the last result of the previous call.
  nb::tuple advance(double seconds, std::uintptr_t room, std::size_t room_bytes) {
    const std::size_t first = results_ - (rest_.empty() ? 0 : 1);
    submissions_ = 0;
    room_ = {reinterpret_cast<std::byte*>(room), room_bytes};
    sizes_.clear();
    Status status = Status::empty;
    {
      Lock writing(input_.mutex(), std::defer_lock);
      Lock reading(output_.mutex(), std::defer_lock);
      {
        const WithoutGil released;
        const Clock::time_point deadline = Clock::now() + from_seconds(seconds);
        if (writing.try_lock_until(deadline) && reading.try_lock_until(deadline)) {
          keeps_results_ = output_.reader().keep_results(true);
          status = gather(deadline, std::min(count_, sent_ + most_records_per_call));
          copy_kept(false);
        }
      }
      input_.hold_owner(owner_, submissions_);
    }
    input_.release();
    return nb::make_tuple(int(status), first,
                          nb::bytes(sizes_.data(), sizes_.size() * sizeof(std::size_t)));
  }

  std::size_t sent() const { return sent_; }
  // The flags of all results so far, together.
  std::uint32_t flags() const { return flags_; }

 private:
  // The core lends only so many buffers before some must be reclaimed, which needs the GIL.
  static constexpr std::size_t most_records_per_call = 1 << 14;
  static constexpr std::size_t burst = 64;
  static constexpr std::ptrdiff_t most_stride = 1 << 30;  // of a copy on the GPU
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
        const Status status = send(send_until);
        if (status == Status::ok) {
          take_ready();
          continue;
        }
        if (status != Status::full) return status;
        // A slot may come free only after its result.
        if (results_ == sent_ && !may_cut_windows_) continue;
      }
      if (!kept_.empty() && take(Duration::zero()) == Status::ok) continue;
      if (!kept_.empty()) copy_kept(true);
      const bool is_last_look = sent_ == count_ && wait > first_wait && is_settled(run_.counters());
      const Status status = take(is_last_look ? Duration::zero() : std::min(wait, left));
      if (status == Status::ok) {
        wait = first_wait;
      } else if (status == Status::empty && !is_last_look) {
        wait *= 2;
      } else {
        return status == Status::empty ? Status::ok : status;
      }
    }
    return Status::full;
  }

  Status send(std::size_t until) {
    std::size_t count = std::min(until - sent_, burst);
    if (!input_.lend_all(address_of(sent_), count, stride_)) {
      count = 1;
      const Status status = input_.put(address_of(sent_), {}, Duration::zero());
      if (status != Status::ok) return status;
    }
    sent_ += count;
    ++submissions_;
    return Status::ok;
  }

  // Keeps the output's ring from filling, and so the stages at work, while records go in.
  void take_ready() {
    if (sent_ < next_look_) return;
    next_look_ = sent_ + burst;
    while (rest_.empty() && take(Duration::zero()) == Status::ok) {
    }
    if (kept_.size() >= 8 * burst) copy_kept(true);
  }

  Status take(Duration timeout) {
    const Result<std::byte> result = output_.reader().take(timeout);
    if (!result) return result.status;
    ++results_;
    flags_ |= result.flags;
    rest_ = result.values;
    hand_out();
    return Status::ok;
  }

  // A copy on the GPU takes microseconds, so one serves all the results that lie evenly spaced.
  void copy_kept(bool keeps_more) {
    for (auto first = kept_.begin(), last = first; first != kept_.end(); first = last) {
      const std::ptrdiff_t stride =
          first + 1 != kept_.end() ? first[1].from.data() - first->from.data() : 0;
      for (++last; last != kept_.end() && last->from.size() == first->from.size() &&
                   stride >= std::ssize(first->from) && stride <= most_stride &&
                   last->from.data() - last[-1].from.data() == stride;)
        ++last;
      output_.gpu_pool()->copy(first->to, first->from.data(), first->from.size(), last - first,
                               stride);
    }
    kept_.clear();
    output_.reader().keep_results(false);
    if (keeps_more) output_.reader().keep_results(true);
  }

  void hand_out() {
    const std::size_t bytes = std::min(rest_.size(), room_.size());
    if (output_.gpu_pool() == nullptr) {
      parallel_copy(rest_.first(bytes), room_.data());
    } else if (bytes != 0) {
      kept_.push_back({rest_.first(bytes), room_.data()});
      if (!keeps_results_) copy_kept(false);
    }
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
  std::size_t submissions_ = 0;  // in this call
  std::size_t next_look_ = burst;
  std::size_t results_ = 0;
  std::uint32_t flags_ = 0;
  std::span<const std::byte> rest_;  // of the last result
  std::span<std::byte> room_;
  // Results on the GPU that are still to be copied.
  struct Kept {
    std::span<const std::byte> from;
    std::byte* to;
  };
  std::vector<Kept> kept_;
  bool keeps_results_ = false;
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
      .def("sent", &Batch::sent)
      .def("flags", &Batch::flags);
}

}  // namespace headrace::python
