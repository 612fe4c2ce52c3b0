// Runs a network's generated GPU code on the CPU, with a coroutine for each thread of each block.
//
// A block runs as far ahead of the others as its waits allow, a warp as far as its barriers do, and
// a broadcast value arrives at once. So memory that is reused too early gives a wrong result.
#pragma once

#include <ucontext.h>

#include <array>
#include <cassert>
#include <cstring>
#include <functional>
#include <headrace/detail/stage/signature.hpp>
#include <headrace/stages/model/network.hpp>
#include <memory>
#include <vector>

namespace headrace::emulator {

inline constexpr u32 threads = 256;
inline constexpr u32 stack_bytes = 64 * 1024;

struct Sizes {
  u32 blocks;
  u64 scratch_bytes;
  u64 broadcast_bytes;
  u32 kept;
};

struct Thread {
  ucontext_t context{};
  const u64* counter = nullptr;  // it waits until this has reached `awaited`
  u64 awaited = 0;
  u64 barriers = 0;
  u64 shuffles = 0;
  u64 exchanges = 0;
  bool has_ended = false;
};

struct Block {
  std::vector<u8> scratch;
  std::vector<double> kept;
  std::array<Thread, threads> members;
  u64 arrivals = 0;
  std::array<u64, threads / 32> warp_arrivals{};
  std::array<std::array<double, threads>, 2> shuffled{};
  std::vector<std::vector<u8*>> places;  // of each value that it has put, by exchange
};

struct Grid {
  Sizes sizes{};
  std::vector<Block> blocks;
  std::vector<u64> puts;  // by exchange; reserved, since threads point at it
  ucontext_t scheduler{};
  std::function<void()> body;
  u32 block = 0;  // these two are running
  u32 rank = 0;
};

inline Grid grid;

inline Block& own_block() { return grid.blocks[grid.block]; }
inline Thread& own_thread() { return own_block().members.at(grid.rank); }

inline void await(const u64& counter, u64 awaited) {
  own_thread().counter = &counter;
  own_thread().awaited = awaited;
  if (counter < awaited) swapcontext(&own_thread().context, &grid.scheduler);
}

struct Warp {
  static u32 rank() { return grid.rank % 32; }

  template <class T>
  static T shuffle(T value, u32 from) {
    auto& values = own_block().shuffled.at(++own_thread().shuffles % 2);
    values.at(grid.rank) = value;
    await(++own_block().warp_arrivals.at(grid.rank / 32), 32 * own_thread().shuffles);
    return T(values.at(grid.rank - rank() + from));
  }
};

struct Team {
  static u32 rank() { return grid.rank; }
  static u32 size() { return threads; }
  static Warp warp() { return {}; }
  static Indices indices(u32 count) { return {rank(), count, threads}; }
  static bool any(bool /*value*/) { return sync(), false; }
  static u32 reduce(u32 value, BitOr /*op*/) { return value; }
  static void sync() { await(++own_block().arrivals, threads * ++own_thread().barriers); }
};

struct Broadcast {
  template <class T>
  static void put(u32 slot, T* place, T value, u32 member, u32 members) {
    if (member >= members) return;
    const u64 at = reinterpret_cast<u8*>(place) - own_block().scratch.data();
    assert(at + sizeof value <= grid.sizes.scratch_bytes &&
           (slot + 1) * sizeof value <= grid.sizes.broadcast_bytes);
    own_block().places.resize(std::max(own_block().places.size(), own_thread().exchanges + 1));
    std::vector<u8*>& places = own_block().places[own_thread().exchanges];
    places.resize(std::max<u64>(places.size(), slot + 1));
    places[slot] = own_block().scratch.data() + at;
    for (u64 block = member; block < grid.blocks.size(); block += members) {
      std::memcpy(&grid.blocks[block].scratch[at], &value, sizeof value);
      ++grid.puts.at(own_thread().exchanges);
    }
  }
};

struct Exchange {
  static u32 block_index() { return grid.block; }
  static Broadcast broadcast() { return {}; }

  template <class PlaceOf>
  static void collect(Team /*team*/, u32 slots, PlaceOf place_of) {
    Team::sync();
    const u64 exchange = own_thread().exchanges++;
    const u64 count = slots * grid.blocks.size() * grid.blocks.size();
    await(grid.puts.at(exchange), count);
    assert(grid.puts[exchange] == count);
    for (const u32 slot : Team::indices(slots))
      assert(own_block().places[exchange][slot] ==
             reinterpret_cast<u8*>(place_of(grid.block, slot)));
  }
};

inline void run_thread() {
  grid.body();
  own_thread().has_ended = true;
}

// Each record has its threads and blocks go in the other order than the one before.
inline void run_grid(bool is_reversed) {
  static std::vector<std::unique_ptr<std::array<u8, stack_bytes>>> stacks;
  u64 used = 0;
  grid.puts.assign(u64{1} << 14, 0);
  for (Block& block : grid.blocks) {
    block = {std::vector<u8>(grid.sizes.scratch_bytes, 0xff), std::move(block.kept), {}};
    for (Thread& thread : block.members) {
      if (used == stacks.size())
        stacks.push_back(std::make_unique_for_overwrite<std::array<u8, stack_bytes>>());
      getcontext(&thread.context);
      thread.context.uc_stack = {stacks[used++]->data(), 0, stack_bytes};
      thread.context.uc_link = &grid.scheduler;
      makecontext(&thread.context, run_thread, 0);
    }
  }
  const auto run_block = [&] {
    bool has_run = false;
    for (u32 i = 0; i < threads; ++i) {
      grid.rank = is_reversed ? threads - 1 - i : i;
      Thread& thread = own_thread();
      if (thread.has_ended || (thread.counter != nullptr && *thread.counter < thread.awaited))
        continue;
      swapcontext(&grid.scheduler, &thread.context);
      has_run = true;
      // The warp starts over, in case that has ended its wait.
      if (i % 32 == 31 && !thread.has_ended) i -= 32;
    }
    return has_run;
  };
  for (bool has_run = true; has_run;) {
    has_run = false;
    for (u32 i = 0; i < grid.sizes.blocks; ++i) {
      grid.block = is_reversed ? grid.sizes.blocks - 1 - i : i;
      while (run_block()) has_run = true;
    }
  }
  for (const Block& block : grid.blocks) {
    for (const Thread& thread : block.members) assert(thread.has_ended);
  }
}

// One call's arguments, of which it gives whichever is asked for.
struct Arguments {
  // NOLINTBEGIN(google-explicit-constructor)
  template <class T>
  operator In<T>() const {
    return {static_cast<const T*>(input), 0, 0, 0, nullptr};
  }
  template <class T>
  operator Out<T>() {
    return {output, scratch};
  }
  template <class T>
  operator Kept<T>() const {
    return {reinterpret_cast<T*>(own_block().kept.data()), grid.sizes.kept};
  }
  operator Scratch&() { return scratch; }
  operator Exchange() const { return {}; }
  // NOLINTEND(google-explicit-constructor)

  const void* input;
  detail::OutputView output;
  Scratch scratch;
};

// Record number `turn` of a network with one input and one output. Each block has its own output.
template <class Network>
void run(Sizes sizes, const u32* on_chip, const u32* streamed, u32 turn, const void* input,
         u8* outputs, u64 output_bytes) {
  Network network{};
  std::memcpy(static_cast<void*>(&network.on_chip), static_cast<void*>(&on_chip), sizeof on_chip);
  std::memcpy(static_cast<void*>(&network.streamed), static_cast<void*>(&streamed),
              sizeof streamed);
  grid.sizes = sizes;
  if (turn == 0) grid.blocks.assign(sizes.blocks, {{}, std::vector<double>(sizes.kept), {}});
  grid.body = [&] {
    Arguments all{input,
                  {outputs + grid.block * output_bytes, 0, 0, 0, 0},
                  {nullptr, 0, own_block().scratch.data(), sizes.scratch_bytes, false}};
    using Parts = decltype(detail::parts_of(&Network::template run<Team>));
    [&]<class... Each>(detail::Types<Each...>) {
      network.run(Team{},
                  static_cast<std::conditional_t<is_same<Each, Scratch>, Scratch&, Each>>(all)...);
    }(typename Parts::Rest{});
  };
  run_grid(turn % 2 == 1);
}

}  // namespace headrace::emulator
