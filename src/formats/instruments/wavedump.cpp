// CAEN WaveDump's binary file with headers: events of one channel. A header's words are the event's
// size, the board, a pattern, the channel, a counter and a time stamp. The x742 may add two.
#include "base/text.hpp"
#include "formats/instruments/file_window.hpp"
#include "formats/instruments/readers.hpp"

namespace headrace::detail {
namespace {

constexpr u64 wavedump_header_bytes = 24;

// The x742's floats are counts of a 12-bit ADC. Bytes or words near 0x44 look like such floats, but
// are then like their neighbours.
bool look_like_floats(const BinaryFields& samples) {
  i64 votes = 0;
  for (u64 i = 0; i + 4 <= samples.bytes.size(); i += 4) {
    const float size = std::abs(samples.at<float>(i));
    const int step = std::abs(samples.at<u8>(i + 3) - samples.at<u8>(i + 1));
    if (size != 0) votes += size >= 2 && size < 8192 && step > 2 ? 1 : -1;
  }
  return votes > 0;
}

// No header says how wide a sample is. The bytes at even and at odd places are alike if each is a
// sample. In words, which have at most 14 bits, the upper ones are small and change slowly.
std::optional<Dtype> judge_samples(const BinaryFields& samples, u64 event_bytes) {
  if (event_bytes % 2 != 0) return Dtype::uint8;
  if (event_bytes % 4 == 0 && look_like_floats(samples)) return Dtype::float32;
  std::array<i64, 2> sums{};
  std::array<i64, 2> changes{};
  bool fits_words = true;
  for (u64 i = 0; i < samples.bytes.size() / 2 * 2; ++i) {
    const u8 byte = samples.at<u8>(i);
    sums.at(i % 2) += byte;
    if (i >= 2) changes.at(i % 2) += std::abs(byte - samples.at<u8>(i - 2));
    fits_words &= i % 2 == 0 || byte < 0x40;
  }
  if (std::abs(sums[0] - sums[1]) > 2 * std::ssize(samples.bytes) + changes[0] / 2 ||
      (fits_words && 4 * changes[1] < changes[0])) {
    return Dtype::uint16;
  }
  if (!fits_words || (2 * changes[1] > changes[0] && 2 * changes[0] > changes[1])) {
    return Dtype::uint8;
  }
  return std::nullopt;
}

}  // namespace

// With `dtype` and nothing else, a user may be settling the width. With more, they want it raw.
bool is_wavedump(InputFile& file, const FileSettings& settings) {
  if (settings.dtype &&
      (!file.remaining() || !settings.shape.extents.empty() || settings.record_header != 0)) {
    return false;
  }
  constexpr u32 enough_events = 8;
  const std::string bytes(file.peek(wavedump_header_bytes));
  const BinaryFields first{bytes};
  const u64 size = first.at<u32>(0);
  if (bytes.size() < wavedump_header_bytes || size <= wavedump_header_bytes ||
      size > 2 * max_samples || first.at<u32>(4) >= 32 || first.at<u32>(12) >= 64) {
    return false;
  }
  // Small raw numbers pass for a header too. So the next ones must have its board and channel, and
  // a counter that rises, as far as the file can be seen.
  FileWindow window(file);
  const bool sees_end = file.remaining() || window.size() < FileWindow::block_bytes;
  if (size == window.size()) return sees_end;
  if (size > window.size() || !bytes.starts_with(window.view(size, 8))) return false;
  u32 counter = first.at<u32>(16);
  u64 at = size;
  for (u32 seen = 1; seen < enough_events && at + wavedump_header_bytes <= window.size(); ++seen) {
    const BinaryFields event{window.view(at, wavedump_header_bytes)};
    if (event.at<u32>(0) <= wavedump_header_bytes || event.at<u32>(4) != first.at<u32>(4) ||
        event.at<u32>(12) != first.at<u32>(12) || event.at<u32>(16) <= counter) {
      return false;
    }
    counter = event.at<u32>(16);
    at += event.at<u32>(0);
  }
  return true;
}

FileContents read_wavedump(InputFile& file, const FileSettings& settings,
                           const ReadRequest& /*request*/) {
  const BinaryFields start{file.peek(FileWindow::block_bytes)};
  const u32 size = start.at<u32>(0);
  const u32 channel = start.at<u32>(12);
  std::string samples;
  for (u64 at = wavedump_header_bytes; at < start.bytes.size(); at += size) {
    samples += start.bytes.substr(at, size - wavedump_header_bytes);
  }
  const std::optional<Dtype> dtype =
      settings.dtype ? settings.dtype : judge_samples({samples}, size);
  if (dtype != Dtype::uint8 && dtype != Dtype::uint16 && dtype != Dtype::float32) {
    file.refuse(
        "is a CAEN WaveDump file, which does not say how wide its samples are; set `dtype` to "
        "uint16, or to uint8 for an x721 or x731, or to float32 for an x742");
  }
  // The two further words are small integers, which no sample is. Records come in eights.
  const u32 further = start.at<u32>(24) | start.at<u32>(28);
  const bool is_long =
      dtype == Dtype::float32 && size > 32 && (further == 0 ? size % 32 == 0 : further < 65536);
  const u64 header_bytes = is_long ? 32 : wavedump_header_bytes;
  if (size % size_of(*dtype) != 0) {
    file.refuse("has events of " + counted(size, "byte") + "; set `dtype` to a narrower type");
  }
  const auto tag_of = [&file, size, channel](u64 index, std::span<const u8> header) -> u64 {
    const BinaryFields event = fields_in(header);
    if (event.at<u32>(0) != size || event.at<u32>(12) != channel) {
      file.refuse(damage_at(index * size, "an event's size or channel is not that of the first"));
    }
    return event.at<u32>(20);
  };
  const StoredArray array{
      .dtype = *dtype,
      .shape = {{(size - header_bytes) / size_of(*dtype)}},
      .is_one_record = true,
      .count = std::nullopt,
      .header_bytes = header_bytes,
      .tag_of = tag_of,
      .tag_meaning = "the event's time stamp",
      .note =
          settings.dtype ? "" : std::string(name_of(*dtype)) + " samples, judging by their values"};
  return {{{{}, {channel_of(array, "CH" + number_text(channel))}}}};
}

}  // namespace headrace::detail
