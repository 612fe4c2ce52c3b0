// Reads one record at a time, converts its byte order, and reports a file that is cut off.
#include "formats/fixed_record_reader.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace headrace::detail {
namespace {

using std::to_string;

bool is_wide_integer(Dtype dtype) { return dtype == Dtype::int64 || dtype == Dtype::uint64; }

template <u64 size>
void reverse_bytes(u8* numbers, u64 bytes) {
  for (u64 at = 0; at < bytes; at += size) std::reverse(numbers + at, numbers + at + size);
}

}  // namespace

FixedRecordReader::FixedRecordReader(std::shared_ptr<InputFile> file, FileLayout layout)
    : file_(std::move(file)), layout_(std::move(layout)) {
  if (layout_.record.samples() > max_samples) {
    file_->refuse("has records of " + layout_.record.text() + " samples, past the limit of " +
                  to_string(max_samples) + "; set `shape` to cut them into shorter ones");
  }
  const bool expects_records =
      layout_.stated_records ? *layout_.stated_records != 0 : file_->remaining() != 0;
  if (expects_records && !layout_.decoder && max_records() == 0)
    refuse_cut_off(*file_->remaining());
}

RecordType FixedRecordReader::type() const {
  return {is_wide_integer(layout_.dtype) ? Dtype::float64 : layout_.dtype, layout_.record};
}

std::optional<u64> FixedRecordReader::max_records() const {
  const std::optional<u64> bytes = file_->remaining();
  if (!bytes || layout_.decoder) return layout_.stated_records;
  return *bytes / (layout_.record_header + record_bytes());
}

bool FixedRecordReader::read(u8* record) {
  if (count_ == layout_.stated_records) {
    if (!layout_.decoder && !file_->peek(1).empty()) {
      file_->refuse("goes on after the end of its array; save all records as one array");
    }
    return false;
  }
  if (!(layout_.fortran_array.extents.empty() ? read_in_order(record) : read_fortran_order(record)))
    return false;
  convert(record);
  ++count_;
  return true;
}

bool FixedRecordReader::read_in_order(u8* record) {
  u64 got = file_->skip(layout_.record_header);
  if (layout_.decoder) {
    got = decode(record);
  } else if (got == layout_.record_header) {
    got += file_->read(record, record_bytes());
  }
  if (got == layout_.record_header + record_bytes()) return true;
  if (file_->interrupted() || (got == 0 && !layout_.stated_records)) return false;
  refuse_cut_off(got);
}

u64 FixedRecordReader::decode(u8* record) {
  const u64 bytes = record_bytes();
  u64 done = 0;
  while (done < bytes && !file_->interrupted()) {
    if (piece_.empty()) piece_ = layout_.decoder->next();
    if (piece_.empty()) break;
    const u64 step = std::min<u64>(bytes - done, piece_.size());
    std::memcpy(record + done, piece_.data(), step);
    piece_ = piece_.subspan(step);
    done += step;
  }
  return done;
}

bool FixedRecordReader::read_fortran_order(u8* record) {
  if (!fortran_) fortran_.emplace(*file_, layout_.fortran_array, size_of(layout_.dtype));
  if (fortran_->read(record, layout_.record.samples())) return true;
  if (file_->interrupted()) return false;
  refuse_cut_off(0);
}

void FixedRecordReader::convert(u8* record) const {
  const u64 samples = layout_.record.samples();
  if (layout_.big_endian) {
    with_any_type(layout_.dtype, [&]<class T>(T /*sample*/) {
      reverse_bytes<sizeof(RealOf<T>)>(record, record_bytes());
    });
  }
  if (!is_wide_integer(layout_.dtype)) return;
  constexpr i64 exact = i64{1} << 53;
  const i64 least = layout_.dtype == Dtype::int64 ? -exact : 0;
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
  if (layout_.stated_records) {
    file_->refuse("is cut off after " + to_string(count_) + " of its " +
                  to_string(*layout_.stated_records) + " records; copy or save it again");
  }
  file_->refuse(
      "is cut off in record " + to_string(count_) + ", which has " + to_string(bytes) + " of its " +
      to_string(layout_.record_header + record_bytes()) +
      " bytes; if the file is whole, check `dtype`, `shape`, `offset` and `record_header`");
}

}  // namespace headrace::detail
