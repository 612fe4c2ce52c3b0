// Fourier transforms that fit in one block's shared memory, for a length that the compiler knows.
//
// A tile holds a few signals. In each pass a thread takes up to 16 values of one, transforms them
// in registers, and puts them back in the same places. So a pass costs one barrier, and any number
// of threads will do. The first pass reads the source and the last writes the sink, in natural
// order.
//
// The first pass leaves its outputs in rows of an odd pitch. Neighbouring threads of later passes
// take the same place in neighbouring rows, so they meet in no bank and share their roots.
#pragma once

#include <headrace/stages/spectra/butterfly.hpp>

namespace headrace::detail::fourier {

inline constexpr u32 largest_gpu_prime = 13;

// How a block lays out and divides signals of one length, which has no larger prime factor.
struct TileLayout {
  // Every GPU has this much for a stage.
  static constexpr u32 most_bytes = 34 * 1024;

  // Of the pass that follows those whose radices multiply to `done`. Short signals take narrow
  // passes, which keep more threads busy, and so does float64, which needs twice the registers.
  HEADRACE_FN constexpr u32 radix(u32 done) const {
    const u32 widest = value_bytes == sizeof(c64) && length > 512 ? 16 : 8;
    for (u32 each = widest; each > 1; --each) {
      if (length / done % each == 0) return each;
    }
    return least_factor(length / done);
  }

  HEADRACE_FN constexpr u32 row_pitch() const { return length / radix(1) | 1; }
  HEADRACE_FN constexpr u32 signal_pitch() const { return radix(1) * row_pitch() | 1; }
  HEADRACE_FN constexpr bool fits() const { return signal_pitch() <= most_bytes / value_bytes; }

  // In a tile. It is a power of two.
  HEADRACE_FN constexpr u32 signals() const {
    u32 count = 1;
    while (2 * count * signal_pitch() * value_bytes <= most_bytes) count *= 2;
    return count;
  }

  HEADRACE_FN constexpr u32 bytes(u32 count) const {
    return radix(1) == length ? 0 : lesser(count, signals()) * signal_pitch() * value_bytes;
  }

  u32 length;
  u32 value_bytes;
};

// Whether a source's or a sink's neighbours in memory belong to one signal, or to neighbouring
// signals. Neighbouring threads take those.
enum class Lie : u8 { along, across };

template <class Real, u32 Length>
class TileTransform {
 public:
  using Value = Complex<Real>;

  // Calls `sink(signal, k, value)` for the transforms of `source(signal, i)`. The team's blocks
  // share the `count` signals out. For each pass but the last, whose butterflies span `span`
  // values, `roots` has the first `span / radix` of that many roots of unity, and then their fourth
  // powers.
  template <Lie In, Lie Out, class Team, class Source, class Sink>
  HEADRACE_FN static void run(Team team, u32 count, const Value* roots, Value* tile, Source source,
                              Sink sink) {
    constexpr u32 each = layout().signals();
    const u32 share = round_up(divide_up(count, team.blocks()), greater(abreast(In), abreast(Out)));
    const u32 start = team.block_index() * share;
    const u32 limit = lesser(start + share, count);
    HEADRACE_ROLLED
    for (u32 first = start; first < limit; first += each) {
      if (first != start) team.block().sync();
      pass<1, In, Out>(team.block(), first, lesser(each, limit - first), roots, tile, source, sink);
    }
  }

 private:
  HEADRACE_FN static constexpr TileLayout layout() { return {Length, sizeof(Value)}; }

  // How many signals neighbouring threads take.
  HEADRACE_FN static constexpr u32 abreast(Lie lie) {
    return lie == Lie::along ? 1 : lesser(layout().signals(), 16U);
  }

  // Where the values start that later passes turn into the outputs `digits`, `digits + Done`, ...
  template <u32 Done, u32 From = 1>
  HEADRACE_FN static u32 place_of([[maybe_unused]] u32 digits) {
    if constexpr (From == Done) {
      return 0;
    } else {
      constexpr u32 radix = layout().radix(From);
      constexpr u32 apart = From == 1 ? layout().row_pitch() : Length / From / radix;
      return digits % radix * apart + place_of<Done, From * radix>(digits / radix);
    }
  }

  // Multiplies each value by its own power of `root`. That is as quick as loading all the powers,
  // and leaves the shared memory to others.
  template <u32 Radix>
  HEADRACE_FN static void twiddle(Value (&v)[Radix], Value root, Value fourth_power) {
    Value powers[Radix];
    unrolled<1, Radix>([&]<u32 K>(Constant<K>) {
      if constexpr (K == 1 || K == 4) {
        powers[K] = K == 1 ? root : fourth_power;
      } else {
        constexpr u32 rest = K < 4 ? 1 : K % 4 == 0 ? 4 : K % 4;
        powers[K] = times(powers[K - rest], powers[rest]);
      }
      v[K] = times(v[K], powers[K]);
    });
  }

  template <u32 Done, Lie In, Lie Out, class Block, class Source, class Sink>
  HEADRACE_FN static void pass(Block block, u32 first, u32 count, const Value* roots, Value* tile,
                               Source source, Sink sink) {
    constexpr u32 radix = layout().radix(Done);
    constexpr u32 apart = Length / Done / radix;
    constexpr u32 butterflies = Length / radix;
    constexpr bool is_first = Done == 1;
    constexpr bool is_last = apart == 1;
    constexpr u32 group = greater(is_first ? abreast(In) : 1, is_last ? abreast(Out) : 1);
    constexpr u32 signal_pitch = layout().signal_pitch();
    constexpr u32 stored_apart = is_first ? layout().row_pitch() : apart;
    HEADRACE_ROLLED
    for (const u32 item : block.indices(round_up(count, group) * butterflies)) {
      const u32 signal = item / (group * butterflies) * group + item % group;
      if (group > 1 && signal >= count) continue;
      const u32 digits = item / group % butterflies % Done;
      const u32 j = item / group % butterflies / Done;
      const u32 place = signal * signal_pitch + place_of<Done>(digits) + j;
      Value v[radix];
      unrolled<0, radix>([&]<u32 K>(Constant<K>) {
        if constexpr (is_first) {
          v[K] = source(first + signal, j + K * apart);
        } else {
          v[K] = tile[place + K * apart];
        }
      });
      butterfly(v);
      if constexpr (!is_last) twiddle(v, roots[j], roots[apart + j]);
      unrolled<0, radix>([&]<u32 K>(Constant<K>) {
        if constexpr (is_last) {
          sink(first + signal, digits + K * Done, v[K]);
        } else {
          tile[place + K * stored_apart] = v[K];
        }
      });
    }
    if constexpr (!is_last) {
      block.sync();
      pass<Done * radix, In, Out>(block, first, count, roots + 2 * apart, tile, source, sink);
    }
  }
};

}  // namespace headrace::detail::fourier
