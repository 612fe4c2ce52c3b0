// Adds to counts that a whole team shares, at a cost that does not depend on how many agree.
//
// Updates of one word in the GPU's memory wait for one another. So each block first counts in a
// table in its shared memory, where a slot belongs to the first bin that asks for it.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::detail {

class Tally {
 public:
  HEADRACE_FN static u64 shared_bytes(u32 size) {
    return size < most_slots ? 0 : SharedMemory::bytes<Slot>(most_slots);
  }

  // Adds 1 to `counts[bin_of(element)]` for each element. A barrier must follow.
  template <class Team, class Element, class BinOf>
  HEADRACE_FN static void count(Team team, In<Element> in, Kept<u64> counts, SharedMemory& shared,
                                BinOf bin_of) {
    const auto block = team.block();
    const bool has_table = in.size() >= most_slots && team.size() > 1;
    const u32 slots = has_table ? lesser(counts.size(), most_slots) : 0;
    Slot* table = shared.take<Slot>(slots);
    for (const u32 i : block.indices(slots)) table[i] = {unused, 0};
    if (has_table) block.sync();

    const auto add = [=](Slot run) {
      if (!has_table || !add_within(table[run.bin % most_slots], run))
        add_to(team, counts[run.bin], run.count);
    };
    // A GPU's thread saves equal values up, since a warp's updates of one slot take turns too.
    Slot run{0, 0};
    each_loaded<sizeof(Element) <= 8 ? 8 : 1>(
        team, in.size(), [in](u32 i) { return in[i]; },
        [&](u32 /*i*/, const Element& element) {
          const u32 bin = bin_of(element);
          if (!gpu_code) return add({bin, 1});
          if (bin != run.bin && run.count != 0) add(run);
          run = {bin, bin == run.bin ? run.count + 1 : 1};
        });
    if (run.count != 0) add(run);

    if (has_table) block.sync();
    for (const u32 i : block.indices(slots)) {
      if (table[i].count != 0) add_to(team, counts[table[i].bin], table[i].count);
    }
  }

 private:
  static constexpr u32 most_slots = 4096;
  static constexpr u32 unused = ~0U;

  struct Slot {
    u32 bin;
    u32 count;
  };

  // False if the slot is another bin's. A slot's bin is set once, so an early look at it is safe.
  HEADRACE_FN static bool add_within(Slot& slot, Slot run) {
    u32 bin = slot.bin;
    if (bin == unused) bin = atomic_compare_and_swap(slot.bin, unused, run.bin);
    if (bin != unused && bin != run.bin) return false;
    if constexpr (gpu_code) {
      atomic_add(slot.count, run.count);
    } else {
      slot.count += run.count;
    }
    return true;
  }

  template <class Team>
  HEADRACE_FN static void add_to(Team team, u64& count, u32 more) {
    if (!gpu_code && team.size() == 1) {
      count += more;
    } else {
      atomic_add(count, more);
    }
  }
};

}  // namespace headrace::detail
