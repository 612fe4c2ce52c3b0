// Sums over equal rectangles of samples, at a cost that does not depend on their shape.
//
// A large bin is added up in pieces, which the whole team shares. The pieces' sums are then binned
// in their turn. The order of the additions depends on the bins' shape and on the processor alone.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/numbers.hpp>
#include <headrace/stages/common/strides.hpp>

namespace headrace::detail {

class Bins {
 public:
  // For `rows` rows of `columns` samples, which the bins fill.
  HEADRACE_FN Bins(u32 rows, u32 columns, u32 width, u32 height)
      : columns_(columns),
        width_(width),
        height_(height),
        count_(rows / height * (columns / width)) {
    // Bins of whole rows follow one another in memory.
    if (width == columns || height == 1) *this = Bins(count_, width * height);
  }

  // For `count` bins in a row.
  HEADRACE_FN Bins(u32 count, u32 width)
      : columns_(count * width), width_(width), height_(1), count_(count) {}

  // A round leaves at most one sum for each 32 that it takes.
  HEADRACE_FN static u64 scratch_bytes(u32 samples, u64 bin_size) {
    return bin_size <= strand_terms ? 0 : Scratch::bytes<double>(samples / 16 + 16);
  }

  // One member calls `use(bin, sum)` for each bin.
  template <class Team, class Sample, class Use>
  HEADRACE_FN void add_up(Team team, const Sample* samples, Scratch& scratch, Use use) const {
    Bins bins = *this;
    const double* sums = bins.round(team, samples, scratch, use);
    HEADRACE_ROLLED
    while (sums != nullptr) sums = bins.round(team, sums, scratch, use);
  }

 private:
  // A GPU's thread adds up to this many, and a CPU's a piece of up to that many.
  static constexpr u32 strand_terms = 64;
  static constexpr u32 piece_terms = 1U << 16;
  // A CPU adds narrower bins a row at a time, and at most this many rows and columns.
  static constexpr u32 wide = 16;
  static constexpr u32 piece_rows = 256;
  static constexpr u32 run_columns = 1024;

  // Exact for the terms of a strand, or of a piece of a narrow bin.
  template <class Sample>
  using Sum = typename Choose<sizeof(Sample) <= 2, i32, double>::Type;

  HEADRACE_FN u32 size() const { return width_ * height_; }
  HEADRACE_FN u32 across() const { return columns_ / width_; }
  HEADRACE_FN u32 corner_of(u32 bin) const {
    return height_ == 1 ? bin * width_
                        : bin / across() * height_ * columns_ + bin % across() * width_;
  }

  // The neighbouring threads of a warp that share a piece.
  HEADRACE_FN u32 group_bits() const { return lesser(highest_bit(width_ / 4 | 1), 5U); }

  HEADRACE_FN u32 pieces() const {
    if (gpu_code) return divide_up(size(), strand_terms << group_bits());
    return width_ < wide ? divide_up(height_, piece_rows) : divide_up(size(), piece_terms);
  }

  // Null if that has finished the bins. Otherwise it returns the pieces' sums, and becomes their
  // bins.
  template <class Team, class Sample, class Use>
  HEADRACE_FN const double* round(Team team, const Sample* samples, Scratch& scratch, Use use) {
    const u32 each = pieces();
    double* sums = each == 1 ? nullptr : scratch.take<double>(u64{count_} * each);
    const auto give = [=](u32 bin, u32 piece, double sum) {
      if (each == 1) return use(bin, sum);
      sums[bin * each + piece] = sum;
    };
    if constexpr (gpu_code) {
      add_strands(team, samples, give);
    } else {
      const u32 run = width_ < wide ? run_columns / width_ : run_columns / wide;
      const u32 runs = divide_up(across(), run);
      for (const u32 task : team.indices(count_ / across() * each * runs)) {
        const u32 piece = task / runs % each;
        const u32 first = task / runs / each * across() + task % runs * run;
        const u32 count = lesser(run, across() - task % runs * run);
        double found[run_columns];
        add_run(samples + corner_of(first), count, piece, found);
        vectorised([=, &found] {
          for (u32 i = 0; i < count; ++i) give(first + i, piece, found[i]);
        });
      }
    }
    if (each == 1) return nullptr;
    team.sync();
    *this = Bins(count_, each);
    return sums;
  }

  // A strand is every nth of a bin's samples. Neighbouring threads take neighbouring strands, and
  // then the same strands of the next bin.
  template <class Team, class Sample, class Give>
  HEADRACE_FN void add_strands(Team team, const Sample* samples, Give give) const {
    constexpr u32 batch = 8;
    const auto warp = team.warp();
    const u32 bits = group_bits();
    const u32 strands = pieces() << bits;
    const u32 tasks = count_ * strands;
    const u32 columns_on = strands % width_;
    const u32 samples_on = strands / width_ * columns_ + columns_on;
    HEADRACE_ROLLED
    for (const u32 first : team.warp_indices(divide_up(tasks, warp.size()))) {
      const u32 task = lesser(first * warp.size() + warp.rank(), tasks - 1);
      const u32 piece = (task >> bits) / count_;
      const u32 bin = (task >> bits) % count_;
      const u32 strand = piece << bits | (task & ((1U << bits) - 1));
      u32 column = strand % width_;
      u32 at = corner_of(bin) + strand / width_ * columns_ + column;
      Sum<Sample> sum = 0;
      HEADRACE_ROLLED
      for (u32 done = 0; done < size(); done += batch * strands) {
        Sample held[batch];
        HEADRACE_UNROLL
        for (u32 k = 0; k < batch; ++k) {
          held[k] = done + k * strands + strand < size() ? samples[at] : Sample{};
          at += samples_on;
          column += columns_on;
          if (column >= width_) column -= width_, at += columns_ - width_;
        }
        HEADRACE_UNROLL
        for (const Sample sample : held) sum += sample;
      }
      HEADRACE_ROLLED
      for (u32 apart = 1U << bits >> 1; apart > 0; apart /= 2)
        sum += warp.shuffle(sum, warp.rank() ^ apart);
      if (first * warp.size() + warp.rank() < tasks && strand == piece << bits)
        give(bin, piece, sum);
    }
  }

  // For the CPU: the sums of one piece of `count` neighbouring bins. Narrow ones are added down
  // their columns first.
  template <class Sample>
  HEADRACE_FN void add_run(const Sample* corner, u64 count, u32 piece, double* found) const {
    if (width_ >= wide) {
      return vectorised([=, own = *this, first = piece * piece_terms] {
        for (u64 i = 0; i < count; ++i)
          found[i] =
              own.sum_of(corner + i * own.width_, first, lesser(first + piece_terms, own.size()));
      });
    }
    const Sample* top = corner + u64{piece} * piece_rows * columns_;
    Sum<Sample> sums[run_columns];
    vectorised([=, &sums, rows = lesser(piece_rows, height_ - piece * piece_rows),
                columns = u64{columns_}, length = count * width_] {
      for (u64 i = 0; i < length; ++i) sums[i] = top[i];
      for (u64 row = 1; row < rows; ++row) {
        for (u64 i = 0; i < length; ++i) sums[i] += top[row * columns + i];
      }
    });
    add_across(sums, count, found);
  }

  template <class T>
  HEADRACE_FN void add_across(const T* sums, u64 count, double* found) const {
    with_stride(width_, [=](auto width) {
      for (u64 bin = 0; bin < count; ++bin) {
        T sum = sums[bin * width];
        for (u64 i = 1; i < width; ++i) sum += sums[bin * width + i];
        found[bin] = sum;
      }
    });
  }

  // The bin's samples from `first` up to `limit`, counted row by row.
  template <class Sample>
  HEADRACE_FN double sum_of(const Sample* corner, u32 first, u32 limit) const {
    Sum<Sample> parts[wide] = {};
    double sum = 0;
    const Sample* row = corner + u64{first / width_} * columns_;
    for (u32 column = first % width_; first < limit; column = 0, row += columns_) {
      const u32 count = lesser(width_ - column, limit - first);
      const Sample* from = row + column;
      for (const Sample* end = from + count / wide * wide; from != end; from += wide) {
        for (u32 k = 0; k < wide; ++k) parts[k] += from[k];
      }
      for (u32 k = 0; k < count % wide; ++k) sum += from[k];
      first += count;
    }
    for (const Sum<Sample> part : parts) sum += part;
    return sum;
  }

  u32 columns_;
  u32 width_;
  u32 height_;
  u32 count_;
};

}  // namespace headrace::detail
