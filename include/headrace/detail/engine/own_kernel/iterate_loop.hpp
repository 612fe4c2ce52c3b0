// The loop of `iterate`. The words of charter.hpp that it adds:
//
//   word                            writer        readers
//   HostReport::steps, converged        the leader    the host
//   HostReport::cancel                  the host      the leader
//   HostReport::live, then offered      the host      the leader
//   HostReport::taken_at, then taken    the leader    the host
//   GridState::place, live             the leader    every block, after a barrier
//   GridState::ended_after             each block    waits that drag on
//   a block's posts                 that block    any other
//
// Blocks meet at checkpoints, 500 us apart on a GPU. Only there does the leader, which is the first
// thread, listen to the host. So all leave, or change parameters, before the same step, and the
// steps between need no barrier.
//
// A post is a word of four bytes under the number of the step that may fetch it, so it needs no
// fence. Each has four places, used in turn; blocks that fetch from one another need three.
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
using Is = std::type_identity<T>;

// What a step declares, or else the default.
template <class Step, u32 Threads>
struct Declared {
  HEADRACE_FN static auto state() {
    if constexpr (requires { typename Step::template State<Threads>; }) {
      return Is<typename Step::template State<Threads>>{};
    } else if constexpr (requires { sizeof(typename Step::State); }) {
      return Is<typename Step::State>{};
    } else {
      return Is<Nothing>{};
    }
  }

  HEADRACE_FN static auto shared() {
    if constexpr (requires { typename Step::template Shared<Threads>; }) {
      return Is<typename Step::template Shared<Threads>>{};
    } else if constexpr (requires { sizeof(typename Step::Shared); }) {
      return Is<typename Step::Shared>{};
    } else {
      return Is<Nothing>{};
    }
  }
};

template <class Step>
inline constexpr u32 threads_of = 256;
template <class Step>
  requires requires { Step::threads; }
inline constexpr u32 threads_of<Step> = Step::threads;

inline constexpr u32 post_places = 4;

template <class Step>
HEADRACE_FN u32 posts_of([[maybe_unused]] const Step& step) {
  if constexpr (requires { step.posts; }) {
    return step.posts;
  } else {
    return 0;
  }
}

// A block's own memory holds its posts, then its shared state, then its threads'.
template <class Step, u32 Threads>
struct LoopMemory {
  using State = typename decltype(Declared<Step, Threads>::state())::type;
  using Shared = typename decltype(Declared<Step, Threads>::shared())::type;
  static_assert(std::is_trivially_copyable_v<State> && std::is_trivially_copyable_v<Shared>,
                "a step's state is saved by copying its bytes");

  u64 shared_at;
  u64 state_at;
  u64 bytes;

  HEADRACE_FN explicit LoopMemory(const Step& step)
      : shared_at(round_up<u64>(u64{posts_of(step)} * post_places * sizeof(u64), line_bytes)),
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
    if (!is_post(index, halves.count)) return;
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
    const bool fetched = waiter_.persist(
        [&] {
          HEADRACE_UNROLL
          for (u32 i = 0; i < Count * each; ++i) {
            const Post post = where(i / each);
            words[i] = u64{stamp} << 32 | bit_cast<Halves<T>>(values[i / each]).bits[i % each];
            if (post.block >= blocks() || !is_post(post.index, each)) continue;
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
    LoopPosition place = grid_state().place;
    carry(false);
    take_up(step, place.version);
    unit_.sync();
    if constexpr (requires { step.begin(*this); }) {
      waiter_.step = never;
      if (waiter_.launch_state().lease.number == 1) step.begin(*this);
    }
    waiter_.step = place.step;
    bool& goes_on = waiter_.goes_on;
    for (u64 checked_ns = 0; goes_on;) {
      check_posts();
      const bool is_first = checked_ns == 0;
      const Order order = broadcast(rank() == 0 ? decide(place, limit, checked_ns) : Order{});
      if (waiter_.launch_state().lease.stopped()) abandon();
      // The time that threads take to start says nothing of a step's.
      if (!gpu_code && is_first) checked_ns = now_ns();
      if (order.version != place.version) take_up(step, place.version = order.version);
      if (order.leaves) return leave(place);
      if (order.steps == 0) break;
      for (u32 left = order.steps; left > 0 && goes_on; --left, ++waiter_.step) {
        if constexpr (is_same<decltype(step.step(*this)), void>) {
          step.step(*this);
        } else {
          goes_on = step.step(*this);
        }
        check_posts();
      }
    }
    if (!goes_on && unit_.rank() == 0)
      store_relaxed<Scope::gpu>(&grid_state().ended_after.value, steps());
    unit_.sync();
    if constexpr (requires { step.end(*this); }) step.end(*this);
    if (rank() != 0) return;
    // The host reads these two once the kernel has ended.
    store_relaxed<Scope::system>(&report().steps.value, steps());
    store_relaxed<Scope::system>(&report().converged.value, goes_on ? 0 : 1);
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

  struct Order {
    u32 steps;  // until the next checkpoint; 0 ends the loop
    u32 version;
    bool leaves;
  };

  HEADRACE_FN GridState& grid_state() const { return *waiter_.launch_state().grid_state; }
  HEADRACE_FN HostReport& report() const { return *waiter_.launch_state().report; }
  HEADRACE_FN u8* own(u32 block) const {
    return waiter_.launch_state().own + block * memory_.bytes;
  }

  // A stray is reported later, which keeps these calls short.
  HEADRACE_FN bool is_post(u32 index, u32 words) const {
    const bool fits = words <= posts_ && index <= posts_ - words;
    has_strayed_ |= !fits;
    return fits;
  }

  HEADRACE_FN void check_posts() const {
    if (has_strayed_) fail(Fault::bad_post, posts_);
  }

  HEADRACE_FN u64* post_at(Post post, u32 stamp) const {
    return reinterpret_cast<u64*>(own(post.block)) + stamp % post_places * posts_ + post.index;
  }

  // For the leader. `checked_ns` is 0 at a lease's first checkpoint, which never ends it.
  HEADRACE_FN Order decide(LoopPosition& place, u64 limit, u64& checked_ns) const {
    // Threads that share cores may take milliseconds just to meet.
    constexpr u64 apart_ns = gpu_code ? 500'000 : 10'000'000;
    const LaunchState& launch_state = waiter_.launch_state();
    const bool cancelled = load_relaxed<Scope::system>(&report().cancel.value) != 0;
    // Acquires the values from the host's `KernelLaunch::set`.
    const auto version = u32(load_acquire<Scope::system>(&report().offered.value));
    const bool overdue =
        waiter_.is_overdue(launch_state.lease.poll_commands(*launch_state.commands));
    store_relaxed<Scope::system>(&report().steps.value, steps());
    if (version != place.version) {
      grid_state().live[version % 2] = report().live;
      store_relaxed<Scope::system>(&report().taken_at.value, steps());
      store_release(&report().taken.value, version);
    }
    const u64 now = now_ns();
    const bool has_stepped = checked_ns != 0;
    if (has_stepped) {
      const u64 fitting = place.stretch * apart_ns / greater(now - checked_ns, apart_ns / 8);
      place.stretch = u32(lesser<u64>(fitting, 1U << 20));
    }
    // New parameters may make a step take any time.
    if (place.stretch == 0 || version != place.version) place.stretch = 1;
    checked_ns = now;
    const auto count = u32(cancelled ? 0 : lesser<u64>(place.stretch, limit - steps()));
    return {count, version, count != 0 && has_stepped && overdue};
  }

  HEADRACE_FN void take_up([[maybe_unused]] Step& step, [[maybe_unused]] u32 version) const {
    if constexpr (requires { step.live; }) {
      void* live = &step.live;
      if (version != 0) copy_memory(live, &grid_state().live[version % 2], sizeof step.live);
    }
  }

  HEADRACE_FN void leave(LoopPosition place) {
    carry(true);
    place.step = steps();
    if (rank() == 0) grid_state().place = place;
    waiter_.leaving = true;
  }

  // Saves the state, or restores it, at first from zeros. The CPU's never leaves the block's
  // memory.
  HEADRACE_FN void carry([[maybe_unused]] bool saves) const {
    if constexpr (gpu_code) {
      State& saved = reinterpret_cast<State*>(own(block_index()) + memory_.state_at)[unit_.rank()];
      if (saves) saved = state_;
      if (!saves) state_ = saved;
      auto* global = reinterpret_cast<u32*>(own(block_index()) + memory_.shared_at);
      auto* shared = reinterpret_cast<u32*>(&shared_);
      for (const u32 i : unit_.indices(divide_up<u32>(sizeof(Shared), 4))) {
        (saves ? global : shared)[i] = (saves ? shared : global)[i];
      }
    }
  }

  Memory memory_;
  u32 posts_;
  mutable bool has_strayed_ = false;
  State& state_;
  Shared& shared_;
};

template <class Step>
void iterate_on_cpu(const LaunchState& launch_state, u32 block, Step step, u64 limit) {
  using Own = Loop<Step, 1>;
  const LoopMemory<Step, 1> memory(step);
  u8* own = launch_state.own + block * memory.bytes;
  Own(launch_state, block, step, *reinterpret_cast<typename Own::State*>(own + memory.state_at),
      *reinterpret_cast<typename Own::Shared*>(own + memory.shared_at))
      .run(step, limit);
}

#ifdef __CUDACC__
template <class Step>
__global__ void __launch_bounds__(threads_of<Step>)
    iterate_on_gpu(LaunchState launch_state, Step step, u64 limit) {
  using Own = Loop<Step, threads_of<Step>>;
  // With these, the compiler settles the checks on a post's index.
  gpu::assume_flat_block<threads_of<Step>>();
  extern __shared__ gpu::Vector4 loop_memory[];
  typename Own::State state;
  Own(launch_state, gpu::block_x(), step, state,
      *reinterpret_cast<typename Own::Shared*>(loop_memory))
      .run(step, limit);
}
#endif

}  // namespace detail
}  // namespace headrace
