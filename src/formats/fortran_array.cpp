// Loads a Fortran-order array a band at a time, and transposes each band as it is read.
#include "formats/fortran_array.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

namespace headrace::detail {
namespace {

constexpr u64 most_band_bytes = u64{32} << 20;
constexpr u64 fortran_page_bytes = 4096;
// Checks for a shrunken file as often as the buffered reads of a C-order file would notice it.
constexpr u64 bytes_between_checks = u64{64} * 1024;

u64 product_of(std::span<const u64> extents) {
  return std::accumulate(extents.begin(), extents.end(), u64{1}, std::multiplies());
}

template <u64 size = 1>
void copy_strided(u8* to, const u8* from, u64 count, u64 stride, u64 sample_bytes) {
  if constexpr (size < sizeof(c128)) {
    if (size != sample_bytes) return copy_strided<2 * size>(to, from, count, stride, sample_bytes);
  }
  for (u64 i = 0; i < count; ++i) std::memcpy(to + i * size, from + i * stride * size, size);
}

}  // namespace

FortranArray::FortranArray(InputFile& file, const Extents& shape, u64 sample_bytes)
    : file_(file), extents_(shape.extents), sample_bytes_(sample_bytes), band_rows_(extents_[0]) {
  const u64 bytes = shape.samples() * sample_bytes_;
  if (const std::optional<u64> stored = file_.remaining()) {
    start_ = file_.position();
    file_.seek(start_ + std::min(bytes, *stored));
    u64 row_bytes = bytes / extents_[0];
    while (row_bytes > most_band_bytes) row_bytes /= extents_[++axis_];
    band_rows_ = std::min(most_band_bytes / row_bytes, extents_[axis_]);
    storage_.resize(std::min(band_rows_ * row_bytes, *stored));
    page_.resize(fortran_page_bytes);
  } else {
    band_ = file_.rest(bytes);
    left_ = band_samples_ = shape.samples();
  }
  band_extents_.assign(extents_.begin() + std::ptrdiff_t(axis_), extents_.end());
  index_.resize(band_extents_.size());
}

// Steps through the band in C order, where the last index changes fastest.
bool FortranArray::read(u8* to, u64 samples) {
  unchecked_bytes_ += samples * sample_bytes_;
  if (unchecked_bytes_ >= bytes_between_checks) {
    file_.check_not_shrunk();
    unchecked_bytes_ = 0;
  }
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
      if (const u8* row = transposed_row()) {
        std::memcpy(to, row + (index_.back() + 1 - run) * sample_bytes_, run * sample_bytes_);
      } else {
        copy_strided(to, band_.data() + first * sample_bytes_, run, last_stride, sample_bytes_);
      }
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

// The current row of a matrix. Rows that share cache lines are transposed together, so that each
// line is fetched once. Null where that does not apply.
const u8* FortranArray::transposed_row() {
  constexpr u64 line_bytes = 64;
  constexpr u64 most_columns = u64{1} << 17;
  const u64 rows = band_extents_[0];
  const u64 columns = band_extents_.back();
  if (index_.size() != 2 || columns > most_columns || band_.size() < band_samples_ * sample_bytes_)
    return nullptr;
  const u64 together = line_bytes / sample_bytes_;
  const u64 first = index_[0] / together * together;
  if (std::exchange(first_transposed_, first) != first) {
    const u64 count = std::min(together, rows - first);
    transposed_.resize(count * columns * sample_bytes_);
    for (u64 x = 0; x < columns; x += line_bytes) {
      for (u64 y = 0; y < count; ++y) {
        copy_strided(&transposed_[(y * columns + x) * sample_bytes_],
                     &band_[(x * rows + first + y) * sample_bytes_],
                     std::min(line_bytes, columns - x), rows, sample_bytes_);
      }
    }
  }
  return &transposed_[(index_[0] - first) * columns * sample_bytes_];
}

void FortranArray::load_band() {
  first_transposed_.reset();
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
  u8* to = storage_.data() + done;
  u64 got = std::min(bytes, storage_.size() - done);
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
  band_ = {storage_.data(), done + got};
  return got == bytes;
}

}  // namespace headrace::detail
