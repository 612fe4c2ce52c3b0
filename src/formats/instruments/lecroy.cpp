// LeCroy's .trc: a descriptor, optional blocks of text and times, and one or two arrays.
#include "base/text.hpp"
#include "formats/instruments/file_window.hpp"
#include "formats/instruments/readers.hpp"

namespace headrace::detail {
namespace {

// The places of fields in a descriptor. The blocks' lengths start at 36, in the blocks' order.
struct LecroyTemplate {
  u64 bytes, times_length, array_length, first_valid, segments, gain, bits, interval, unit, kind;
};
constexpr LecroyTemplate lecroy_1{320, 44, 48, 100, 108, 120, 132, 134, 154, 270};
constexpr LecroyTemplate lecroy_2{346, 48, 60, 124, 144, 156, 172, 176, 196, 316};

// A reply that was saved from the wire starts like "C1:WF ALL,#9000001350".
std::size_t find_descriptor(InputFile& file) {
  return file.peek(64).find(std::string_view("WAVEDESC\0", 9));
}

// Leaves out the padding of a rolled or an aborted acquisition, and cuts a sequence into segments.
// Returns the samples before the first valid one.
u64 cut_valid_samples(const InputFile& file, const BinaryFields& head, const LecroyTemplate& place,
                      u64 points, StoredArray& array) {
  const bool is_new = place.bytes == lecroy_2.bytes;
  const u64 last = head.at<u32>(place.first_valid + 4);
  const u64 end = last == 0 ? points : std::min(last + 1, points);
  const bool is_one_segment = is_new && head.at<u32>(140) != 0;
  const u64 acquired = is_one_segment ? 1 : std::max(head.at<u32>(place.segments), 1U);
  const u64 planned = is_new ? head.at<u16>(174) : head.at<u32>(112);
  const bool is_aborted = head.at<u32>(place.times_length) != 0 && !is_one_segment &&
                          end < points && planned > acquired && points % planned == 0;
  const u64 stored = is_aborted ? planned : acquired;
  if (stored == 1 || points == 0) {
    const u64 first = std::min<u64>(head.at<u32>(place.first_valid), end);
    array.shape = {{end - first}};
    if (end - first != points) {
      array.note = "left out " + counted(points - (end - first), "sample") + " marked as not valid";
    }
    return first;
  }
  if (points % stored != 0) {
    file.refuse(damage_at(
        place.segments, counted(points, "sample") + " do not make " + counted(stored, "segment")));
  }
  array.shape = {{points / stored}};
  array.count = std::min(acquired, divide_up(end, points / stored));
  return 0;
}

}  // namespace

bool is_lecroy(InputFile& file, const FileSettings& settings) {
  return (!settings.dtype || file.starts_with("#9") || file.starts_with("WAVEDESC")) &&
         find_descriptor(file) != std::string_view::npos;
}

FileContents read_lecroy(InputFile& file, const FileSettings& /*settings*/,
                         const ReadRequest& /*request*/) {
  const u64 origin = find_descriptor(file);
  FileWindow window(file);
  const bool big_endian = window.header(origin, 40).at<u16>(34) == 0;
  const u64 length = window.header(origin, 40, big_endian).at<u32>(36);
  const LecroyTemplate& place = length < lecroy_2.bytes ? lecroy_1 : lecroy_2;
  const BinaryFields head = window.header(origin, place.bytes, big_endian);
  if (!head.text(16, 16).starts_with("LECROY") || length < place.bytes || head.at<u16>(32) > 1) {
    file.refuse("is a trace of the template " + in_quotes(head.text(16, 16)) +
                " that is damaged or not read; export it as CSV");
  }
  const auto start_of = [&](u64 length_field) {
    u64 position = origin;
    for (u64 field = 36; field < length_field; field += 4) position += head.at<u32>(field);
    return position;
  };

  const Dtype dtype = head.at<u16>(32) == 0 ? Dtype::int8 : Dtype::int16;
  const u32 sparsing = place.bytes == lecroy_2.bytes ? std::max(head.at<u32>(136), 1U) : 1;
  StoredArray array{.dtype = dtype,
                    .big_endian = big_endian,
                    .shape = {},
                    .is_one_record = true,
                    .scale = Scale{.gain = head.at<float>(place.gain),
                                   .offset = -head.at<float>(place.gain + 4),
                                   .greatest = greatest_word(dtype, head.at<i16>(place.bits))},
                    .unit = head.text(place.unit, 48),
                    .time_step = double(head.at<float>(place.interval)) * sparsing,
                    .time_origin = head.at<double>(place.interval + 4),
                    .time_unit = head.text(place.unit + 48, 48)};
  if (array.time_unit == "S") array.time_unit = "s";
  const u64 bytes = head.at<u32>(place.array_length);
  const u64 skipped = cut_valid_samples(file, head, place, bytes / size_of(dtype), array);
  array.start = start_of(place.array_length) + skipped * size_of(dtype);
  array.time_origin += double(skipped) * array.time_step;
  if (array.count > 1 && head.at<u32>(place.times_length) / 16 >= array.count) {
    array.tag_meaning = trigger_tag_meaning;
    array.tag_of = [times = FileWindow(file), first = start_of(place.times_length), big_endian](
                       u64 index, std::span<const u8> /*header*/) mutable {
      return trigger_tag(times.header(first + 16 * index, 8, big_endian).at<double>(0));
    };
  }

  const u64 second_bytes = head.at<u32>(place.array_length + 4);
  if (second_bytes == 0) return single_part(array);
  StoredArray second = array;
  constexpr u16 complex = 5;
  constexpr u16 peak_detect = 9;
  const u16 kind = head.at<u16>(place.kind);
  if (kind != peak_detect && second_bytes == bytes) {
    second.start = array.start.value_or(0) + bytes;
    return {{{{},
              {channel_of(array, kind == complex ? "real" : "max"),
               channel_of(second, kind == complex ? "imag" : "min")}}}};
  }
  second.start = start_of(place.array_length + 4);
  second.shape = {{second_bytes / size_of(dtype) / array.count.value_or(1)}};
  second.time_step *= head.at<u16>(152);
  Dataset dataset{{}, in_pairs(second, {"min", "max"})};
  dataset.channels.insert(dataset.channels.begin(), channel_of(array, "samples"));
  return {{dataset}};
}

}  // namespace headrace::detail
