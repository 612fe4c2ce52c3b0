// The loop that `iterate` runs on each block. It uses these words of launch_state.hpp:
//
//   word                                               writer      readers
//   HostReport::steps, converged                       the leader  the host
//   HostReport::cancel                                 the host    the leader
//   HostReport::live, then live_version                the host    the leader
//   HostReport::applied_at_step, then applied_version  the leader  the host
//   GridState::position, live                          the leader  every block, after a barrier
//   GridState::ended_after                             each block  long waits
//   a block's posts                                    that block  any other
//
// Blocks meet at checkpoints, 500 us apart on a GPU. Only there does the leader, which is the
// grid's first thread, read the host's words. So all blocks exit, or change parameters, before the
// same step, and the steps between need no barrier.
//
// A post is a value that one block passes to others. Its word holds four bytes under the number of
// the step that may fetch it, so it needs no fence. Each post has four buffers, used in rotation;
// blocks that fetch from one another need three.
#pragma once

#include <headrace/grid.hpp>

namespace headrace {

// One of a block's posts. A number past the last block stands for none.
struct Post {
  u32 block;
  u32 index;
};

namespace detail {

struct Nothing {};

template <class T>
using TypeTag = std::type_identity<T>;

// The `State` and `Shared` types that a step declares, or else `Nothing`.
template <class Step, u32 Threads>
struct StepTypes {
  HEADRACE_FN static auto state() {
    if constexpr (requires { typename Step::template State<Threads>; }) {
      return TypeTag<typename Step::template State<Threads>>{};
    } else if constexpr (requires { sizeof(typename Step::State); }) {
      return TypeTag<typename Step::State>{};
    } else {
      return TypeTag<Nothing>{};
    }
  }

  HEADRACE_FN static auto shared() {
    if constexpr (requires { typename Step::template Shared<Threads>; }) {
      return TypeTag<typename Step::template Shared<Threads>>{};
    } else if constexpr (requires { sizeof(typename Step::Shared); }) {
      return TypeTag<typename Step::Shared>{};
    } else {
      return TypeTag<Nothing>{};
    }
  }
};

template <class Step>
inline constexpr u32 threads_of = 256;
template <class Step>
  requires requires { Step::threads; }
inline constexpr u32 threads_of<Step> = Step::threads;

inline constexpr u32 post_buffers = 4;

template <class Step>
HEADRACE_FN u32 posts_of([[maybe_unused]] const Step& step) {
  if constexpr (requires { step.posts; }) {
    return step.posts;
  } else {
    return 0;
  }
}

// Offsets in a block's global memory, which holds its posts, then its `Shared`, then each thread's
// `State`.
template <class Step, u32 Threads>
struct LoopMemory {
  using State = typename decltype(StepTypes<Step, Threads>::state())::type;
  using Shared = typename decltype(StepTypes<Step, Threads>::shared())::type;
  static_assert(std::is_trivially_copyable_v<State> && std::is_trivially_copyable_v<Shared>,
                "a step's state is saved by copying its bytes");

  u64 shared_at;
  u64 state_at;
  u64 bytes;

  HEADRACE_FN explicit LoopMemory(const Step& step)
      : shared_at(round_up<u64>(u64{posts_of(step)} * post_buffers * sizeof(u64), line_bytes)),
        state_at(shared_at + round_up<u64>(sizeof(Shared), line_bytes)),
        bytes(state_at + round_up<u64>(sizeof(State) * Threads, line_bytes)) {}
};

// What a step's functions are given.
template <class Step, u32 Threads>
class Loop : public Grid {
  using Memory = LoopMemory<Step, Threads>;

 public:
  using State = typename Memory::State;
  using Shared = typename Memory::Shared;
  static constexpr u32 threads = Threads;

  HEADRACE_FN Loop(const LaunchState& launch_state, u32 block, const Step& step, State& state,
                   Shared& shared)
      : Grid(launch_state, {0, launch_state.blocks, block}),
        memory_(step),
        posts_(posts_of(step)),
        state_(state),
        shared_(shared) {}

  // How many steps came before this one.
  HEADRACE_FN u64 steps() const { return waiter_.step; }
  HEADRACE_FN State& state() const { return state_; }
  HEADRACE_FN Shared& shared() const { return shared_; }

  // Any one thread may call these two. Others fetch the value in the next step. A value of 8 bytes
  // takes two indices.
  template <class T>
  HEADRACE_FN void post(u32 index, T value) const {
    const auto halves = bit_cast<Halves<T>>(value);
    const u32 stamp = u32(steps()) + 2;
    if (!post_fits(index, halves.count)) return;
    u64* words = post_at({block_index(), index}, stamp);
    HEADRACE_UNROLL
    for (u32 i = 0; i < halves.count; ++i) {
      store_relaxed<Scope::gpu>(words + i, u64{stamp} << 32 | halves.bits[i]);
    }
  }

  // Waits for all of `values` at once. `where(i)` gives the `Post` of each.
  template <class T, u32 Count, class Where>
  HEADRACE_FN void fetch(T (&values)[Count], Where where) const {
    constexpr u32 each = Halves<T>::count;
    const u32 stamp = u32(steps()) + 1;
    u64 words[Count * each];
    const bool fetched = waiter_.spin_until(
        [&] {
          HEADRACE_UNROLL
          for (u32 i = 0; i < Count * each; ++i) {
            const Post post = where(i / each);
            words[i] = u64{stamp} << 32 | bit_cast<Halves<T>>(values[i / each]).bits[i % each];
            if (post.block >= blocks() || !post_fits(post.index, each)) continue;
            words[i] = load_relaxed<Scope::gpu>(post_at(post, stamp) + i % each);
          }
          u32 differences = 0;
          HEADRACE_UNROLL
          for (const u64 word : words) differences |= u32(word >> 32) ^ stamp;
          return differences == 0;
        },
        Solo{},
        [&] {
          HEADRACE_UNROLL
          for (const u64 word : words) {
            if (i32(u32(word >> 32) - stamp) > 0)
              return waiter_.report(Fault::overrun, block_index());
          }
        });
    if (!fetched) abandon();
    HEADRACE_UNROLL
    for (u32 i = 0; i < Count; ++i) {
      Halves<T> halves{};
      HEADRACE_UNROLL
      for (u32 k = 0; k < each; ++k) halves.bits[k] = u32(words[i * each + k]);
      values[i] = bit_cast<T>(halves);
    }
  }

  HEADRACE_FN void run(Step& step, u64 limit) {
    LoopPosition position = grid_state().position;
    save_or_restore(false);
    apply_live_parameters(step, position.version);
    unit_.sync();
    if constexpr (requires { step.begin(*this); }) {
      waiter_.step = never;
      if (waiter_.launch_state().lease.number == 1) step.begin(*this);
    }
    waiter_.step = position.step;
    bool& continues = waiter_.continues;
    for (u64 checked_ns = 0; continues;) {
      check_posts();
      const bool is_first = checked_ns == 0;
      const Decision decision =
          broadcast(rank() == 0 ? decide(position, limit, checked_ns) : Decision{});
      if (waiter_.launch_state().lease.stopped()) abandon();
      // The time that threads take to start says nothing about how long a step takes.
      if (!gpu_code && is_first) checked_ns = now_ns();
      if (decision.version != position.version)
        apply_live_parameters(step, position.version = decision.version);
      if (decision.leaves) return leave(position);
      if (decision.steps == 0) break;
      for (u32 left = decision.steps; left > 0 && continues; --left, ++waiter_.step) {
        if constexpr (is_same<decltype(step.step(*this)), void>) {
          step.step(*this);
        } else {
          continues = step.step(*this);
        }
        check_posts();
      }
    }
    if (!continues && unit_.rank() == 0)
      store_relaxed<Scope::gpu>(&grid_state().ended_after.value, steps());
    unit_.sync();
    if constexpr (requires { step.end(*this); }) step.end(*this);
    if (rank() != 0) return;
    // The host reads these two once the kernel has ended.
    store_relaxed<Scope::system>(&report().steps.value, steps());
    store_relaxed<Scope::system>(&report().converged.value, continues ? 0 : 1);
  }

 private:
  using Grid::next;
  using Grid::proceed;

  template <class T>
  struct Halves {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8, "a post has 4 or 8 bytes");
    static constexpr u32 count = sizeof(T) / 4;
    u32 bits[count];
  };

  struct Decision {
    u32 steps;  // until the next checkpoint; 0 ends the loop
    u32 version;
    bool leaves;
  };

  HEADRACE_FN GridState& grid_state() const { return *waiter_.launch_state().grid_state; }
  HEADRACE_FN HostReport& report() const { return *waiter_.launch_state().report; }
  HEADRACE_FN u8* block_data(u32 block) const {
    return waiter_.launch_state().block_data + block * memory_.bytes;
  }

  // An index out of range is reported later, by `check_posts`, which keeps these calls short.
  HEADRACE_FN bool post_fits(u32 index, u32 words) const {
    const bool fits = words <= posts_ && index <= posts_ - words;
    has_bad_post_ |= !fits;
    return fits;
  }

  HEADRACE_FN void check_posts() const {
    if (has_bad_post_) fail(Fault::bad_post, posts_);
  }

  HEADRACE_FN u64* post_at(Post post, u32 stamp) const {
    return reinterpret_cast<u64*>(block_data(post.block)) + stamp % post_buffers * posts_ +
           post.index;
  }

  // The leader's work at a checkpoint. `checked_ns` is 0 at a lease's first checkpoint, which never
  // ends the lease.
  HEADRACE_FN Decision decide(LoopPosition& position, u64 limit, u64& checked_ns) const {
    // Threads that share cores may take milliseconds just to meet.
    constexpr u64 interval_ns = gpu_code ? 500'000 : 10'000'000;
    const LaunchState& launch_state = waiter_.launch_state();
    const bool cancelled = load_relaxed<Scope::system>(&report().cancel.value) != 0;
    // Acquires the values from the host's `KernelLaunch::set`.
    const auto version = u32(load_acquire<Scope::system>(&report().live_version.value));
    const bool overdue =
        waiter_.is_overdue(launch_state.lease.poll_commands(*launch_state.commands));
    store_relaxed<Scope::system>(&report().steps.value, steps());
    if (version != position.version) {
      grid_state().live[version % 2] = report().live;
      store_relaxed<Scope::system>(&report().applied_at_step.value, steps());
      store_release(&report().applied_version.value, version);
    }
    const u64 now = now_ns();
    const bool has_stepped = checked_ns != 0;
    if (has_stepped) {
      const u64 fitting =
          position.steps_per_checkpoint * interval_ns / greater(now - checked_ns, interval_ns / 8);
      position.steps_per_checkpoint = u32(lesser<u64>(fitting, 1U << 20));
    }
    // New parameters may make a step take any time.
    if (position.steps_per_checkpoint == 0 || version != position.version)
      position.steps_per_checkpoint = 1;
    checked_ns = now;
    const auto count =
        u32(cancelled ? 0 : lesser<u64>(position.steps_per_checkpoint, limit - steps()));
    return {count, version, count != 0 && has_stepped && overdue};
  }

  HEADRACE_FN void apply_live_parameters([[maybe_unused]] Step& step,
                                         [[maybe_unused]] u32 version) const {
    if constexpr (requires { step.live; }) {
      void* live = &step.live;
      if (version != 0) copy_memory(live, &grid_state().live[version % 2], sizeof step.live);
    }
  }

  HEADRACE_FN void leave(LoopPosition position) {
    save_or_restore(true);
    position.step = steps();
    if (rank() == 0) grid_state().position = position;
    waiter_.leaving = true;
  }

  // Saves the state to global memory, or restores it, at first from zeros. On the CPU it lies in
  // the block's memory all along.
  HEADRACE_FN void save_or_restore([[maybe_unused]] bool saves) const {
    if constexpr (gpu_code) {
      State& saved =
          reinterpret_cast<State*>(block_data(block_index()) + memory_.state_at)[unit_.rank()];
      if (saves) saved = state_;
      if (!saves) state_ = saved;
      auto* global = reinterpret_cast<u32*>(block_data(block_index()) + memory_.shared_at);
      auto* shared = reinterpret_cast<u32*>(&shared_);
      for (const u32 i : unit_.indices(divide_up<u32>(sizeof(Shared), 4))) {
        (saves ? global : shared)[i] = (saves ? shared : global)[i];
      }
    }
  }

  Memory memory_;
  u32 posts_;
  mutable bool has_bad_post_ = false;
  State& state_;
  Shared& shared_;
};

template <class Step>
void iterate_on_cpu(const LaunchState& launch_state, u32 block, Step step, u64 limit) {
  using StepLoop = Loop<Step, 1>;
  const LoopMemory<Step, 1> memory(step);
  u8* block_data = launch_state.block_data + block * memory.bytes;
  StepLoop(launch_state, block, step,
           *reinterpret_cast<typename StepLoop::State*>(block_data + memory.state_at),
           *reinterpret_cast<typename StepLoop::Shared*>(block_data + memory.shared_at))
      .run(step, limit);
}

#ifdef __CUDACC__
template <class Step>
__global__ void __launch_bounds__(threads_of<Step>)
    iterate_on_gpu(LaunchState launch_state, Step step, u64 limit) {
  using StepLoop = Loop<Step, threads_of<Step>>;
  // This lets the compiler resolve the checks on a post's index at compile time.
  gpu::assume_flat_block<threads_of<Step>>();
  extern __shared__ gpu::Vector4 loop_memory[];
  typename StepLoop::State state;
  StepLoop(launch_state, gpu::block_x(), step, state,
           *reinterpret_cast<typename StepLoop::Shared*>(loop_memory))
      .run(step, limit);
}
#endif

}  // namespace detail
}  // namespace headrace
