// `Exchange`: how the blocks that run one stage pass arrays to one another between its steps. The
// protocol is in team/block_exchange.hpp.
#pragma once

#include <headrace/detail/team/block_exchange.hpp>

namespace headrace {
namespace detail {

// The most elements in one block's part of `size`. Parts are whole vectors.
HEADRACE_FN constexpr u32 part_size(u32 size, u32 blocks) {
  return round_up(divide_up(greater(size, 1U), blocks), 4U);
}

// What an array may grow by, for each block, when its parts are padded.
inline constexpr u32 exchange_padding = 4 * vector_bytes;

}  // namespace detail

// An array of which this block writes `count` elements, from `first`.
template <class T>
struct Exchanged {
  HEADRACE_FN T& operator[](u32 index) const { return values[index]; }

  T* values;
  u32 size;
  u32 first;
  u32 count;
};

class Exchange {
 public:
  HEADRACE_FN explicit Exchange(detail::BlockExchange& protocol) : protocol_(&protocol) {}

  // For a stage's `exchange_bytes`.
  template <class T>
  HEADRACE_FN static constexpr u64 bytes(u64 size) {
    return size * sizeof(T);
  }

  HEADRACE_FN u32 blocks() const { return protocol_->blocks(); }
  HEADRACE_FN u32 block_index() const { return protocol_->block(); }

  // A new array. The one before stays valid until this one is finished.
  template <class T>
  HEADRACE_FN Exchanged<T> begin(u32 size) const {
    static_assert(sizeof(T) % 4 == 0 && sizeof(T) <= detail::vector_bytes,
                  "an exchanged element has 4, 8, 12 or 16 bytes");
    const u32 each = detail::part_size(size, blocks());
    const u32 first = lesser(block_index() * each, size);
    return {reinterpret_cast<T*>(protocol_->buffer(bytes<T>(u64{each} * blocks()))), size, first,
            lesser(each, size - first)};
  }

  // Returns the whole array, once every block has written its part. All members of all blocks call
  // it, and it is a barrier for each block.
  template <class Team, class T>
  HEADRACE_FN const T* finish(Team team, const Exchanged<T>& array) const {
    const u32 each = detail::part_size(array.size, blocks()) / 4 * u32{sizeof(T) / 4};
    const detail::ExchangedPart own{block_index() * each, each, blocks() * each};
    team.sync();
    if (blocks() > 1) {
      protocol_->send(team, reinterpret_cast<const u8*>(array.values), own);
      protocol_->receive(team, reinterpret_cast<u8*>(array.values), own);
    }
    protocol_->advance();
    return array.values;
  }

  // The quickest exchange: values go straight from registers to places in every block's `Scratch`.
  // Each block makes `slots` `put`s, at least one, and all its members then call `collect`, which
  // is a barrier too. `place_of(block, slot)` gives the place of each. A place is not in use from
  // the start of the exchange before.
  HEADRACE_FN Broadcast broadcast() const { return protocol_->broadcast(); }

  template <class Team, class PlaceOf>
  HEADRACE_FN void collect(Team team, u32 slots, PlaceOf place_of) const {
    protocol_->collect(team, slots, place_of);
  }

  // Whether `value` holds in any member of any block. It counts as an exchange.
  template <class Team>
  HEADRACE_FN bool any(Team team, bool value) const {
    const bool in_block = team.any(value);
    const Exchanged<u32> votes = begin<u32>(4 * blocks());
    if (team.rank() == 0) votes[votes.first] = u32{in_block};
    finish(team, votes);
    bool found = false;
    for (const u32 block : team.indices(blocks())) found |= votes[4 * block] != 0;
    return team.any(found);
  }

 private:
  detail::BlockExchange* protocol_;
};

}  // namespace headrace
