// Reads one record at a time: picks its channel's bytes, converts them, and reports a file that is
// cut off.
#include "formats/fixed_record_reader.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <headrace/detail/platform/vectorised.hpp>
#include <limits>
#include <utility>

#include "base/copy_pool.hpp"
#include "formats/stored_samples.hpp"
#include "formats/transpose.hpp"

namespace headrace::detail {
namespace {

using std::to_string;

// Small enough to stay in the cache, and large enough to be read without a copy and by several
// threads.
constexpr u64 scratch_bytes = u64{512} * 1024;

// The hot loops run a multiple of this many times, since no other loop is vectorised at -O2.
constexpr u64 sample_block = 32;

bool is_wide_integer(Dtype dtype) { return dtype == Dtype::int64 || dtype == Dtype::uint64; }

// Saturates at a size that no file has, so that a few such can be added.
u64 size_product(u64 a, u64 b) { return std::min(Extents{{a, b}}.samples(), u64{1} << 61); }

// For a block or more, of which the last may overlap. Returns the least and the greatest integer.
template <class Stored, class Real, class Convert>
std::pair<Stored, Stored> convert_blocks(const Stored* __restrict from, Real* __restrict to,
                                         u64 count, Convert convert) {
  const u64 whole = count / sample_block * sample_block;
  const u64 last = count - sample_block;
  for (u64 i = 0; i < whole; ++i) to[i] = convert(from[i]);
  for (u64 i = 0; i < sample_block; ++i) to[last + i] = convert(from[last + i]);
  Stored least = from[0];
  Stored greatest = from[0];
  const auto include = [&](Stored sample) {
    least = sample < least ? sample : least;
    greatest = sample > greatest ? sample : greatest;
  };
  if constexpr (std::is_integral_v<Stored>) {
    for (u64 i = 0; i < whole; ++i) include(from[i]);
    for (u64 i = 0; i < sample_block; ++i) include(from[last + i]);
  }
  return {least, greatest};
}

// Writes `convert` of each sample, and returns whether one is saturated.
template <class Stored, class Real, class Convert>
bool convert_samples(const Stored* from, Real* to, u64 count, const Scale& scale, Convert convert) {
  using Range = std::numeric_limits<Stored>;
  std::pair<Stored, Stored> range{from[0], from[0]};
  if (count >= sample_block) {
    vectorised([&] { range = convert_blocks(from, to, count, convert); });
  } else {
    std::transform(from, from + count, to, convert);
    range = {*std::min_element(from, from + count), *std::max_element(from, from + count)};
  }
  const auto [least, greatest] = range;
  if constexpr (std::is_integral_v<Stored>) {
    return (scale.least ? std::cmp_less_equal(least, *scale.least)
                        : Range::is_signed && least == Range::min()) ||
           (scale.greatest ? std::cmp_greater_equal(greatest, *scale.greatest)
                           : greatest == Range::max());
  }
  return false;
}

template <class Stored, class Real>
bool scale_samples(const Stored* from, Real* to, u64 count, const Scale& scale) {
  const double gain = scale.gain;
  const double offset = scale.offset;
  if constexpr (sizeof(Stored) <= 2) {
    // Float32 is twice as fast. A sample's steps from zero and the gain's upper part share 24 bits,
    // so their product is exact, and the result is off by about a unit in its last place at most.
    constexpr u32 step_values = sizeof(Stored) == 1 ? 1U << 12U : 1U << 17U;
    const double zero = std::round(-offset / gain);
    if (std::abs(zero) < step_values / 2.0 && std::abs(gain) > 1e-20 && std::abs(gain) < 1e20) {
      const auto upper = std::bit_cast<float>(std::bit_cast<u32>(float(gain)) & -step_values);
      return convert_samples(from, to, count, scale,
                             [upper, lower = float(gain - upper), zero = float(zero),
                              rest = float(offset + zero * gain)](Stored sample) {
                               const float steps = float(sample) - zero;
                               return steps * upper + (steps * lower + rest);
                             });
    }
  }
  return convert_samples(from, to, count, scale,
                         [=](Stored sample) { return Real(double(sample) * gain + offset); });
}

}  // namespace

Dtype delivered_dtype(const StoredArray& array) {
  if (!array.scale) return is_wide_integer(array.dtype) ? Dtype::float64 : array.dtype;
  return size_of(array.dtype) <= 2 || array.dtype == Dtype::float32 ? Dtype::float32
                                                                    : Dtype::float64;
}

FixedRecordReader::FixedRecordReader(std::shared_ptr<InputFile> file, FileLayout layout)
    : file_(layout.array.other_file ? layout.array.other_file : std::move(file)),
      array_(std::move(layout.array)),
      record_(std::move(layout.record)),
      stated_records_(layout.stated_records),
      is_raw_(layout.is_raw),
      sample_bytes_(size_of(array_.dtype)),
      records_per_array_(std::max<u64>(array_.shape.samples() / record_.samples(), 1)),
      left_over_(array_.shape.samples() % record_.samples()) {
  if (record_.samples() > max_samples) {
    file_->refuse("has records of " + record_.text() + " samples, past the limit of " +
                  to_string(max_samples) + "; set `shape` to cut them into shorter ones");
  }
  if (array_.decoder) return;
  if (array_.start) file_->seek(*array_.start);
  const bool expects_records = stated_records_ ? *stated_records_ != 0 : file_->remaining() != 0;
  if (expects_records && max_records() == 0) refuse_cut_off(file_->remaining().value_or(0));
}

std::optional<u64> FixedRecordReader::max_records() const {
  const std::optional<u64> bytes = file_->remaining();
  if (!bytes || array_.decoder) return stated_records_;
  const auto [ways, own, run] = array_.interleaving;
  const u64 run_bytes = size_product(run, sample_bytes_);
  const u64 turn = size_product(run_bytes, ways);
  const u64 lead = size_product(run_bytes, own);
  const auto records_in = [&](u64 stored) {
    const u64 last_run = std::min(stored % turn - std::min(stored % turn, lead), run_bytes);
    return (stored / turn * run_bytes + last_run) / (record_.samples() * sample_bytes_);
  };
  u64 count = records_in(*bytes);
  if (const u64 between = array_.header_bytes + array_.trailer_bytes) {
    const u64 stride = size_product(array_.shape.samples(), sample_bytes_ * ways) + between;
    const u64 rest = *bytes % stride - std::min(*bytes % stride, array_.header_bytes);
    count = *bytes / stride * records_per_array_ + std::min(records_in(rest), records_per_array_);
  }
  return std::min(count, stated_records_.value_or(count));
}

bool FixedRecordReader::read(u8* record) {
  if (count_ == stated_records_) {
    check_end();
    return false;
  }
  taken_ = 0;
  is_saturated_ = false;
  if ((count_ % records_per_array_ != 0 || read_header()) &&
      (array_.scale ? read_scaled(record) : read_samples(record, record_.samples()))) {
    if (!array_.scale && is_wide_integer(array_.dtype)) widen_integers(record);
    if (++count_ % records_per_array_ == 0) gap_ += array_.trailer_bytes;
    return true;
  }
  if (file_->interrupted() || (taken_ == 0 && !stated_records_)) return false;
  refuse_cut_off(taken_);
}

// Samples that are left over are read too, since damage may show only at the array's end.
void FixedRecordReader::check_end() {
  while (left_over_ != 0) {
    const u64 count = std::min(left_over_, scratch_bytes / sample_bytes_);
    unscaled_.resize(scratch_bytes);
    left_over_ -= count;
    if (read_samples(unscaled_.data(), count)) continue;
    if (file_->interrupted()) return;
    file_->refuse("is cut off after its last whole record; copy or save it again");
  }
  if (!array_.damage.empty()) file_->refuse(array_.damage);
  if (!array_.ends_file || array_.decoder) return;
  take(nullptr, 0);  // passes over the gap
  if (file_->skip(1) == 1) {
    file_->refuse("goes on after the end of its array; save all records as one array");
  }
}

// Gives the blocks of an array in Fortran order, each in C order.
u64 FixedRecordReader::take_reordered(u8* to, u64 bytes) {
  u64 done = 0;
  while (done < bytes) {
    if (block_left_ == 0) {
      if (!fortran_) fortran_.emplace(*file_, array_.fortran_block, sample_bytes_);
      fortran_->start_block();
      block_left_ = size_product(array_.fortran_block.samples(), sample_bytes_);
    }
    const u64 step = std::min({bytes - done, block_left_, to != nullptr ? bytes : scratch_bytes});
    if (to == nullptr) passed_over_.resize(scratch_bytes);
    if (!fortran_ ||
        !fortran_->read(to != nullptr ? to + done : passed_over_.data(), step / sample_bytes_)) {
      break;
    }
    done += step;
    block_left_ -= step;
  }
  return done;
}

// The next stored bytes after the gap. A null `to` passes over them.
u64 FixedRecordReader::take(u8* to, u64 bytes) {
  const auto move = [&](u8* into, u64 wanted) {
    if (array_.fortran_order) return take_reordered(into, wanted);
    if (array_.decoder) return decoded_.read(into, wanted);
    return into != nullptr ? file_->read(into, wanted) : file_->skip(wanted);
  };
  if (gap_ != 0) gap_ -= move(nullptr, gap_);
  const u64 got = gap_ == 0 ? move(to, bytes) : 0;
  taken_ += got;
  return got;
}

bool FixedRecordReader::read_header() {
  const u64 bytes = array_.header_bytes;
  if (array_.tag_of) header_.resize(bytes);
  if (bytes != 0 && take(array_.tag_of ? header_.data() : nullptr, bytes) != bytes) return false;
  if (array_.tag_of) tag_ = array_.tag_of(count_ / records_per_array_, header_);
  return true;
}

// As they are stored, but in this machine's byte order.
bool FixedRecordReader::read_samples(u8* to, u64 samples) {
  const u64 bytes = samples * sample_bytes_;
  const Interleaving& turns = array_.interleaving;
  if (turns.ways == 1) {
    if (take(to, bytes) != bytes) return false;
  } else if (turns.run == 1 && turns.ways <= scratch_bytes / sample_bytes_) {
    if (!gather_samples(to, samples)) return false;
  } else if (!gather_runs(to, bytes)) {
    return false;
  }
  if (array_.big_endian) reverse_bytes({to, bytes}, array_.dtype);
  return true;
}

// For channels that alternate sample by sample.
bool FixedRecordReader::gather_samples(u8* to, u64 samples) {
  const u64 stride = array_.interleaving.ways * sample_bytes_;
  turns_.resize(scratch_bytes);
  const u8* from = turns_.data() + array_.interleaving.own * sample_bytes_;
  while (samples != 0) {
    const u64 count = std::min(samples, scratch_bytes / stride);
    if (take(turns_.data(), count * stride) != count * stride) return false;
    copy_strided(to, from, count, array_.interleaving.ways, sample_bytes_);
    to += count * sample_bytes_;
    samples -= count;
  }
  return true;
}

bool FixedRecordReader::gather_runs(u8* to, u64 bytes) {
  const auto [ways, own, run] = array_.interleaving;
  const u64 run_bytes = size_product(run, sample_bytes_);
  while (bytes != 0) {
    if (run_left_ == 0) {
      gap_ += size_product(own, run_bytes);
      run_left_ = run_bytes;
    }
    const u64 step = std::min(bytes, run_left_);
    if (take(to, step) != step) return false;
    to += step;
    bytes -= step;
    run_left_ -= step;
    if (run_left_ == 0) gap_ += size_product(ways - 1 - own, run_bytes);
  }
  return true;
}

bool FixedRecordReader::read_scaled(u8* record) {
  unscaled_.resize(scratch_bytes);
  return with_type(array_.dtype, [&]<class T>(T /*sample*/) {
    using Real = std::conditional_t<sizeof(T) <= 2 || std::is_same_v<T, float>, float, double>;
    const Scale scale = array_.scale.value_or(Scale{});
    const u64 samples = record_.samples();
    for (u64 done = 0; done < samples; done += scratch_bytes / sizeof(T)) {
      const u64 count = std::min(samples - done, scratch_bytes / sizeof(T));
      if (!read_samples(unscaled_.data(), count)) return false;
      std::atomic<bool> is_saturated = is_saturated_;
      in_pieces(count * sizeof(T), [&](u64 first, u64 bytes) {
        const u64 place = done + first / sizeof(T);
        if (scale_samples(reinterpret_cast<const T*>(unscaled_.data() + first),
                          reinterpret_cast<Real*>(record) + place, bytes / sizeof(T), scale)) {
          is_saturated.store(true, std::memory_order_relaxed);
        }
      });
      is_saturated_ = is_saturated;
    }
    return true;
  });
}

void FixedRecordReader::widen_integers(u8* record) const {
  constexpr i64 exact = i64{1} << 53;
  const i64 least = array_.dtype == Dtype::int64 ? -exact : 0;
  const u64 samples = record_.samples();
  for (u64 i = 0; i < samples; ++i) {
    i64 whole = 0;
    std::memcpy(&whole, record + i * sizeof whole, sizeof whole);
    if (whole < least || whole > exact) {
      file_->refuse("has an integer beyond 2^53 at sample " + to_string(i) + " of record " +
                    to_string(count_) + ", which float64 cannot hold; scale it, or check `dtype`");
    }
    const auto real = double(whole);
    std::memcpy(record + i * sizeof real, &real, sizeof real);
  }
}

void FixedRecordReader::refuse_cut_off(u64 bytes) const {
  if (stated_records_) {
    file_->refuse("is cut off after " + to_string(count_) + " of its " +
                  to_string(*stated_records_) + " records; copy or save it again");
  }
  file_->refuse("is cut off in record " + to_string(count_) + ", which has " + to_string(bytes) +
                " of its " +
                to_string(array_.header_bytes +
                          record_.samples() * sample_bytes_ * array_.interleaving.ways) +
                " bytes; " +
                (is_raw_ ? "if the file is whole, check `dtype`, `shape`, `offset` and "
                           "`record_header`"
                         : "copy or save it again"));
}

}  // namespace headrace::detail
