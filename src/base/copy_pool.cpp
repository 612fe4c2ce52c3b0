// Hands the pieces of one copy at a time to whichever threads are awake. Its caller takes pieces
// too, so it never waits for a thread to start or to wake.
//
//   Word          Written by                           Read by
//   is_taken_     the caller that wins it, the owner   other callers
//   job_          the owner, while no piece is out     each thread that has claimed a piece
//   unclaimed_    the owner sets it, claims lower it   the pool's threads, which poll it
//   unfinished_   the owner sets it, pieces lower it   the owner, which polls it
#include "base/copy_pool.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <headrace/copy.hpp>
#include <headrace/detail/platform/backoff.hpp>
#include <headrace/detail/platform/host_intrinsics.hpp>
#include <mutex>

#include "base/background_thread.hpp"
#include "base/owner_process.hpp"

namespace headrace::detail {

class CopyPool {
 public:
  // A pool is never destroyed, since its threads may outlast `main`. A child of `fork` gets a new
  // one.
  static CopyPool& of_this_process() {
    static std::atomic<CopyPool*> current = nullptr;
    CopyPool* pool = current;
    if (pool != nullptr && !pool->owner_process_.is_inherited()) return *pool;
    std::unique_ptr<CopyPool> fresh(new CopyPool(pool));
    return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  // A caller that finds the pool taken works alone, and asks again after each piece.
  void share(u64 bytes, PieceWork work) {
    for (u64 first = 0; first < bytes;) {
      const u32 helpers = most_helpers_;
      const u64 left = bytes - first;
      if (helpers == 0 || left < copy_tuning::least_shared_bytes) {
        return work.call(work.function, first, left);
      }
      if (!is_taken_.exchange(true, std::memory_order_acquire)) {
        run({work, first, bytes, piece_bytes(left, helpers + 1)}, helpers);
        return is_taken_.store(false, std::memory_order_release);
      }
      const u64 count = std::min(left, copy_tuning::most_piece_bytes);
      work.call(work.function, first, count);
      first += count;
    }
  }

  void add(const ReservedCores& reserved) {
    const std::scoped_lock lock(mutex_);
    reserved_.push_back(&reserved);
    choose_cores();
  }

  void remove(const ReservedCores& reserved) {
    if (owner_process_.is_inherited()) return;
    const std::scoped_lock lock(mutex_);
    std::erase(reserved_, &reserved);
    choose_cores();
  }

 private:
  struct Job {
    PieceWork work;
    u64 first;
    u64 limit;
    u64 piece_bytes;

    u32 pieces() const { return u32(divide_up(limit - first, piece_bytes)); }
  };

  explicit CopyPool(const CopyPool* parents) : parents_(parents) { choose_cores(); }

  static u64 piece_bytes(u64 bytes, u64 threads) {
    return std::clamp(round_up(divide_up(bytes, threads), piece_alignment),
                      copy_tuning::least_piece_bytes, copy_tuning::most_piece_bytes);
  }

  // The affinity is the main thread's, since a caller may be pinned. A caller needs a core too, and
  // is one of the spinning threads if there are any.
  void choose_cores() {
    CPU_ZERO(&cores_);
    sched_getaffinity(getpid(), sizeof cores_, &cores_);
    const i64 all = CPU_COUNT(&cores_);
    i64 spinning = 0;
    for (const ReservedCores* reserved : reserved_) {
      spinning += reserved->threads_;
      for (const u32 core : reserved->pinned_) CPU_CLR(core, &cores_);
    }
    i64 helpers = std::min<i64>(
        {all - std::max<i64>(spinning, 1), CPU_COUNT(&cores_), copy_tuning::most_threads - 1});
    if (const char* chosen = std::getenv("HEADRACE_COPY_THREADS")) {
      helpers = std::clamp<i64>(std::strtol(chosen, nullptr, 10), 1, CPU_SETSIZE) - 1;
    }
    most_helpers_ = u32(std::max<i64>(helpers, 0));
    ++choices_;
  }

  void run(const Job& job, u32 helpers) {
    job_ = job;
    unfinished_.store(job.pieces(), std::memory_order_relaxed);
    unclaimed_ = job.pieces();
    const u32 wanted = std::min(helpers, job.pieces() - 1);
    if (awake_ < wanted && (job.limit - job.first >= copy_tuning::least_waking_bytes ||
                            Clock::now() - last_end_ < copy_tuning::spin_time)) {
      wake_one(wanted);
    }
    while (do_piece()) {
    }
    // Acquires what the pieces wrote, from the release in `do_piece`.
    for (Backoff backoff(copy_tuning::spins); unfinished_.load(std::memory_order_acquire) != 0;) {
      backoff.pause();
    }
    last_end_ = Clock::now();
  }

  // A claim acquires the job from the store in `run`, and keeps the owner waiting. So a thread
  // that comes late either gets nothing, or a piece of the next job together with that job.
  bool do_piece() {
    if (unclaimed_.load(std::memory_order_relaxed) <= 0) return false;
    const i64 left = unclaimed_.fetch_sub(1, std::memory_order_acquire);
    if (left <= 0) return false;
    const Job job = job_;
    const u64 first = job.first + (job.pieces() - left) * job.piece_bytes;
    job.work.call(job.work.function, first, std::min(job.piece_bytes, job.limit - first));
    unfinished_.fetch_sub(1, std::memory_order_release);
    return true;
  }

  // The owner says how many threads it wants. False if enough are awake, or no more can be had.
  bool wake_one(std::optional<u32> wanted = {}) {
    std::unique_lock lock(mutex_);
    wanted_ = wanted.value_or(wanted_);
    if (awake_ >= std::min<u32>(wanted_, most_helpers_)) return false;
    ++awake_;
    if (asleep_ != 0) {
      --asleep_;
      ++calls_;
      lock.unlock();
      called_.notify_one();
      return true;
    }
    lock.unlock();
    try {
      const BackgroundThread detached("headrace-copy", [this] { serve(); });
      return true;
    } catch (const std::exception&) {
      most_helpers_ = --awake_;
      return false;
    }
  }

  // The owner pays for waking one thread, which wakes the others.
  void serve() {
    u64 own_choice = 0;
    do {
      if (own_choice != choices_) own_choice = move_to_chosen_cores();
      while (wake_one()) {
      }
      work_until_idle(own_choice);
    } while (sleep());
  }

  u64 move_to_chosen_cores() {
    std::unique_lock lock(mutex_);
    const cpu_set_t cores = cores_;
    const u64 choice = choices_;
    lock.unlock();
    sched_setaffinity(0, sizeof cores, &cores);
    return choice;
  }

  // It also returns after a new choice of cores, which may leave none for this thread.
  void work_until_idle(u64 own_choice) {
    Backoff backoff(copy_tuning::spins);
    for (Clock::time_point last_work = Clock::now(); own_choice == choices_;) {
      if (do_piece()) {
        backoff = Backoff(copy_tuning::spins);
        last_work = Clock::now();
      } else if (Clock::now() - last_work < copy_tuning::spin_time) {
        backoff.pause();
      } else {
        return;
      }
    }
  }

  // False if nobody has called. A thread that found no work shows that no more are wanted.
  bool sleep() {
    std::unique_lock lock(mutex_);
    // Either the owner of a new job sees that this thread has gone, or this thread sees the job.
    if (--awake_ < most_helpers_ && unclaimed_ > 0) {
      ++awake_;
      return true;
    }
    wanted_ = 0;
    ++asleep_;
    const bool is_called =
        called_.wait_for(lock, copy_tuning::sleep_time, [&] { return calls_ != 0; });
    --(is_called ? calls_ : asleep_);
    return is_called;
  }

  // Each group has cache lines of its own, and a claim brings the job along.
  static constexpr std::size_t apart = 128;

  alignas(apart) std::atomic<i64> unclaimed_ = 0;
  Job job_{};

  alignas(apart) std::atomic<u32> unfinished_ = 0;

  alignas(apart) std::atomic<bool> is_taken_ = false;
  Clock::time_point last_end_;  // the owner's

  // These seldom change.
  alignas(apart) std::atomic<u32> most_helpers_ = 0;
  std::atomic<u32> awake_ = 0;  // with those that have been called
  std::atomic<u64> choices_ = 0;
  OwnerProcess owner_process_;
  [[maybe_unused]] const CopyPool* parents_;  // keeps a leak checker from reporting it

  alignas(apart) std::mutex mutex_;  // for all below
  std::condition_variable called_;
  u32 wanted_ = 0;
  u32 asleep_ = 0;  // and not yet called
  u32 calls_ = 0;
  std::vector<const ReservedCores*> reserved_;
  cpu_set_t cores_{};
};

void share_pieces(u64 bytes, PieceWork work) noexcept {
  CopyPool::of_this_process().share(bytes, work);
}

// A fence covers only its own core's streamed stores, so each piece of a shared copy has one.
void parallel_copy_streamed(u8* to, const u8* from, u64 bytes) noexcept {
  in_pieces(bytes, [=](u64 first, u64 count) {
    copy_streamed(to + first, from + first, count);
    if (count != bytes) fence_streamed_copies();
  });
}

ReservedCores::ReservedCores(u32 threads, std::vector<u32> pinned)
    : pool_(CopyPool::of_this_process()), threads_(threads), pinned_(std::move(pinned)) {
  pool_.add(*this);
}

ReservedCores::~ReservedCores() { pool_.remove(*this); }

}  // namespace headrace::detail

void headrace::parallel_copy(std::span<const std::byte> from, std::byte* to) noexcept {
  detail::in_pieces(from.size(), [=](std::size_t first, std::size_t count) {
    std::copy_n(from.data() + first, count, to + first);
  });
}
