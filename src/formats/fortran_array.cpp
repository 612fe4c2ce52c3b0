// Loads a Fortran-order array a band at a time, and puts each band in C order.
#include "formats/fortran_array.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <headrace/copy.hpp>
#include <numeric>
#include <utility>

#include "base/copy_pool.hpp"
#include "formats/transpose.hpp"

namespace headrace::detail {
namespace {

constexpr u64 most_band_bytes = u64{64} << 20;
// A longer part of a column saves few system calls, and makes the band larger.
constexpr u64 most_run_bytes = 4096;
// Keeps rows whose length is a power of two out of the same sets of the cache.
constexpr u64 row_padding = 64;
constexpr u64 fortran_page_bytes = 4096;
// Checks for a shrunken file as often as the buffered reads of a C-order file would notice it.
constexpr u64 bytes_between_checks = u64{64} * 1024;

u64 product_of(std::span<const u64> extents) {
  return std::accumulate(extents.begin(), extents.end(), u64{1}, std::multiplies());
}

class TransposingDecoder final : public Decoder {
 public:
  TransposingDecoder(DecodedBytes stored, const Extents& matrix, u64 sample_bytes)
      : stored_(std::move(stored)),
        rows_(matrix.extents[0]),
        columns_(matrix.extents[1]),
        sample_bytes_(sample_bytes) {}

  std::span<const u8> next(std::span<u8> room) override {
    const u64 bytes = rows_ * columns_ * sample_bytes_;
    const std::span<u8> from = from_.place({}, bytes);
    if (stored_.read(from.data(), bytes) != bytes) return {};
    const std::span<u8> to = to_.place(room, bytes);
    transpose({from.data(), rows_ * sample_bytes_}, columns_, rows_, sample_bytes_,
              {to.data(), columns_ * sample_bytes_});
    return to;
  }

 private:
  DecodedBytes stored_;
  u64 rows_;
  u64 columns_;
  u64 sample_bytes_;
  PieceMemory from_;
  PieceMemory to_;
};

}  // namespace

std::shared_ptr<Decoder> transposing_decoder(DecodedBytes stored, const Extents& block,
                                             u64 sample_bytes) {
  if (block.extents.size() != 2 || block.samples() > most_band_bytes / 2 / sample_bytes)
    return nullptr;
  return std::make_shared<TransposingDecoder>(std::move(stored), block, sample_bytes);
}

FortranArray::FortranArray(InputFile& file, const Extents& shape, u64 sample_bytes)
    : file_(file), extents_(shape.extents), sample_bytes_(sample_bytes), page_(fortran_page_bytes) {
  u64 row_bytes = shape.samples() * sample_bytes_ / extents_[0];
  while (row_bytes > most_band_bytes) row_bytes /= extents_[++axis_];
  band_rows_ = std::min(most_band_bytes / row_bytes, extents_[axis_]);
  if (extents_.size() == 2 && axis_ == 0) {
    band_rows_ = std::min(band_rows_, most_run_bytes / sample_bytes_);
    row_bytes += row_padding;
  }
  storage_bytes_ = band_rows_ * row_bytes;
  storage_ = allocate_array(storage_bytes_);
  band_extents_.assign(extents_.begin() + std::ptrdiff_t(axis_), extents_.end());
  index_.resize(band_extents_.size());
}

void FortranArray::start_block() {
  const u64 bytes = Extents{extents_}.samples() * sample_bytes_;
  const u64 stored = file_.remaining().value_or(0);
  start_ = file_.position();
  file_.seek(start_ + std::min(bytes, stored));
  is_matrix_ = extents_.size() == 2 && axis_ == 0 && bytes <= stored;
  rows_done_ = 0;
}

// Steps through the band in C order, where the last index changes fastest.
bool FortranArray::read(u8* to, u64 samples) {
  unchecked_bytes_ += samples * sample_bytes_;
  if (unchecked_bytes_ >= bytes_between_checks) {
    file_.check_not_shrunk();
    unchecked_bytes_ = 0;
  }
  if (is_matrix_) return read_matrix(to, samples * sample_bytes_);
  while (samples != 0) {
    if (left_ == 0) load_band();
    if (file_.interrupted()) return false;
    const u64 count = std::min(samples, left_);
    const u64 last_stride = band_samples_ / band_extents_.back();
    for (const u8* end = to + count * sample_bytes_; to != end;) {
      const u64 run = std::min(band_extents_.back() - index_.back(), (end - to) / sample_bytes_);
      const u64 first = offset_;
      offset_ += (run - 1) * last_stride;
      index_.back() += run - 1;
      if ((offset_ + 1) * sample_bytes_ > band_.size()) return false;
      copy_strided(to, band_.data() + first * sample_bytes_, run, last_stride, sample_bytes_);
      to += run * sample_bytes_;
      u64 stride = last_stride;
      u64 axis = index_.size() - 1;
      for (; axis > 0 && index_[axis] + 1 == band_extents_[axis]; --axis) {
        offset_ -= std::exchange(index_[axis], 0) * stride;
        stride /= band_extents_[axis - 1];
      }
      ++index_[axis];
      offset_ += stride;
    }
    samples -= count;
    left_ -= count;
  }
  return true;
}

// A band that is wanted whole goes straight to its place.
bool FortranArray::read_matrix(u8* to, u64 bytes) {
  const u64 row_bytes = extents_[1] * sample_bytes_;
  const u64 row_stride = row_bytes + row_padding;
  for (u64 step = 0; bytes != 0; to += step, bytes -= step) {
    if (band_done_ == band_bytes_) {
      const u64 rows = std::min(band_rows_, extents_[0] - rows_done_);
      step = rows * row_bytes;
      const bool is_whole = step <= bytes;
      if (!load_rows(is_whole ? to : storage_.get(), is_whole ? row_bytes : row_stride, rows))
        return false;
      if (is_whole) continue;
      band_done_ = 0;
      band_bytes_ = step;
    }
    const u64 within = band_done_ % row_bytes;
    step = std::min(bytes, row_bytes - within);
    const u8* from = storage_.get() + band_done_ / row_bytes * row_stride + within;
    parallel_copy(std::as_bytes(std::span(from, step)), reinterpret_cast<std::byte*>(to));
    band_done_ += step;
  }
  return true;
}

// Takes as many columns at a time as stay in the cache. Short gaps between their parts are read
// too, which costs less than a system call for each.
bool FortranArray::load_rows(u8* to, u64 row_stride, u64 rows) {
  constexpr u64 cached_bytes = u64{1} << 20;
  const u64 run = rows * sample_bytes_;
  const u64 column_bytes = extents_[0] * sample_bytes_;
  const bool reads_gaps = column_bytes - run <= fortran_page_bytes / 2;
  const u64 stride = reads_gaps ? column_bytes : run + row_padding;
  // A small matrix is cut finer, so that threads can share it.
  const u64 share =
      std::bit_ceil(std::max(extents_[1] / 8, copy_tuning::least_piece_bytes / stride));
  const u64 together =
      std::min({std::bit_floor(cached_bytes / stride), std::max<u64>(share, 32), extents_[1]});
  const auto load_columns = [&](u64 group) {
    thread_local std::vector<u8> columns(cached_bytes);
    const u64 first = group * together;
    const u64 count = std::min(together, extents_[1] - first);
    const u64 bytes = reads_gaps ? (count - 1) * stride + run : run;
    for (u64 i = 0; i < (reads_gaps ? 1 : count); ++i) {
      const u64 position = start_ + (first + i) * column_bytes + rows_done_ * sample_bytes_;
      if (file_.read_at(position, &columns[i * stride], bytes) != bytes) return false;
    }
    transpose({columns.data(), stride}, count, rows, sample_bytes_,
              {to + first * sample_bytes_, row_stride});
    return !file_.interrupted();
  };
  if (!all_in_parallel(divide_up(extents_[1], together), together * run, load_columns))
    return false;
  rows_done_ += rows;
  return true;
}

void FortranArray::load_band() {
  const u64 length = extents_[axis_];
  const u64 rows = std::min(band_rows_, length - rows_done_ % length);
  const u64 step = product_of(std::span(extents_).first(axis_));  // from a row to the next
  u64 first = 0;
  for (u64 axis = axis_ + 1, place = rows_done_; axis-- > 0; place /= extents_[axis]) {
    first = first * extents_[axis] + place % extents_[axis];
  }
  rows_done_ += rows;
  band_extents_[0] = rows;
  left_ = band_samples_ = product_of(band_extents_);
  std::ranges::fill(index_, 0);
  offset_ = 0;

  // How many of the band's samples lie side by side in the file.
  const u64 run = step != 1 ? 1 : rows != length ? rows : band_samples_;
  for (u64 done = 0; done < band_samples_ && !file_.interrupted(); done += run) {
    const u64 position =
        start_ + (first + (done / rows * length + done % rows) * step) * sample_bytes_;
    if (!fetch(position, done * sample_bytes_, run * sample_bytes_)) return;
  }
}

// Appends `bytes` from the file's `position` to the `done` bytes that the band has. False if the
// file ends first.
bool FortranArray::fetch(u64 position, u64 done, u64 bytes) {
  u8* to = storage_.get() + done;
  u64 got = std::min(bytes, storage_bytes_ - done);
  if (bytes >= page_.size()) {
    got = file_.read_at(position, to, got);
  } else {
    if (position < page_start_ || position + bytes > page_end_) {
      page_start_ = position;
      page_end_ = position + file_.read_at(position, page_.data(), page_.size());
    }
    got = std::min(got, page_end_ - position);
    std::copy_n(page_.data() + (position - page_start_), got, to);
  }
  band_ = {storage_.get(), done + got};
  return got == bytes;
}

}  // namespace headrace::detail
