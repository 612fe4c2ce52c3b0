// Tektronix's .wfm, versions 1 to 3: a header, tables for further frames, and the frames' curves.
#include "base/text.hpp"
#include "formats/instruments/file_window.hpp"
#include "formats/instruments/readers.hpp"

namespace headrace::detail {
namespace {

// A frame has an entry of each kind: the first frame in the header, and the others in two tables.
constexpr u64 wfm_stamp_bytes = 24;
constexpr u64 wfm_curve_bytes = 30;

// The places of the header's parts. Version 2 adds a field, and version 3 widens one in each axis.
struct WfmLayout {
  u64 values, times, stamp;

  u64 curve() const { return stamp + wfm_stamp_bytes; }
  u64 end() const { return curve() + wfm_curve_bytes; }
};
constexpr std::array<WfmLayout, 3> wfm_layouts{{{166, 478, 766}, {168, 480, 768}, {168, 488, 784}}};

constexpr std::array wfm_dtypes{Dtype::int16,   Dtype::int32,   Dtype::uint32, Dtype::uint64,
                                Dtype::float32, Dtype::float64, Dtype::uint8,  Dtype::int8};

// The bytes of a frame before its samples, which serve the display's interpolation, and of those.
std::pair<u32, u32> lead_and_length(const BinaryFields& fields, u64 curve) {
  return {fields.at<u32>(curve + 14) - fields.at<u32>(curve + 10),
          fields.at<u32>(curve + 18) - fields.at<u32>(curve + 14)};
}

auto frame_tags(InputFile& file, const BinaryFields& head, const WfmLayout& place, u64 frames) {
  return [&file, stamps = FileWindow(file), curves = FileWindow(file), table = place.end(), frames,
          big_endian = head.big_endian, fraction = head.at<double>(place.stamp + 12),
          second = head.at<u32>(place.stamp + 20), first = lead_and_length(head, place.curve())](
             u64 index, std::span<const u8> /*header*/) mutable -> u64 {
    if (index-- == 0) return 0;
    const u64 curve = table + (frames - 1) * wfm_stamp_bytes + index * wfm_curve_bytes;
    if (lead_and_length(curves.header(curve, wfm_curve_bytes, big_endian), 0) != first) {
      file.refuse(damage_at(curve, "a frame is not laid out like the first"));
    }
    const BinaryFields stamp =
        stamps.header(table + index * wfm_stamp_bytes, wfm_stamp_bytes, big_endian);
    return trigger_tag(double(stamp.at<u32>(20)) - second + (stamp.at<double>(12) - fraction));
  };
}

}  // namespace

FileContents read_tektronix_wfm(InputFile& file, const FileSettings& /*settings*/,
                                const ReadRequest& /*request*/) {
  FileWindow window(file);
  const std::string version = window.header(0, 10).text(7, 3);
  const u32 number = to_number<u32>(version).value_or(0);
  if (number == 0 || number > wfm_layouts.size()) {
    file.refuse("is a Tektronix .wfm file of version " + in_quotes(version) +
                ", which is not read; export it as CSV");
  }
  const WfmLayout& place = wfm_layouts.at(number - 1);
  const BinaryFields head = window.header(0, place.end(), file.starts_with("\xF0"));

  enum Content : u32 { pixel_map = 3, database = 5, digital = 6 };
  const u32 content = head.at<u32>(122);
  const u32 format = head.at<u32>(place.values + 72);
  const u32 storage = head.at<u32>(place.values + 76);  // 1 for pairs of least and greatest
  if (content == pixel_map || content == database || (storage > 1 && content != digital)) {
    file.refuse("holds a picture or a histogram of waveforms, which is not read; save a waveform");
  }
  if (format >= wfm_dtypes.size()) {
    file.refuse(damage_at(place.values + 72, "no type of sample is " + number_text(format)));
  }
  const Dtype dtype = wfm_dtypes.at(format);
  const u64 first = head.at<u32>(16);
  const u64 frames = u64{head.at<u32>(72)} + 1;
  const u64 data = head.at<u32>(place.curve() + 14);
  const u64 data_end = head.at<u32>(place.curve() + 18);
  // A frame may have room to spare after its last sample, if the file's stated size allows for it.
  const u64 room = head.at<u32>(place.curve() + 26);
  const u64 used = head.at<u32>(place.curve() + 22);
  const bool has_room = room > used && first + frames * room <= 15 + u64{head.at<u32>(11)};
  const u64 stride = has_room ? room : used;
  if (data > data_end || data_end > stride || (data_end - data) % size_of(dtype) != 0 ||
      first < place.end() + (frames - 1) * (wfm_stamp_bytes + wfm_curve_bytes)) {
    file.refuse(damage_at(place.curve(), "its samples' offsets contradict one another"));
  }

  StoredArray array{.dtype = dtype,
                    .big_endian = head.big_endian,
                    .shape = {{(data_end - data) / size_of(dtype)}},
                    .is_one_record = true,
                    .count = frames,
                    .start = first + data,
                    .trailer_bytes = stride - (data_end - data),
                    .time_step = head.at<double>(place.times),
                    .time_origin = head.at<double>(place.times + 8),
                    .time_unit = head.text(place.times + 20, 20)};
  if (content != digital) {
    array.scale = Scale{.gain = head.at<double>(place.values),
                        .offset = head.at<double>(place.values + 8),
                        .greatest = greatest_word(dtype, 8)};
    array.unit = head.text(place.values + 20, 20);
  } else if (size_of(dtype) <= 2) {
    array.dtype = size_of(dtype) == 1 ? Dtype::uint8 : Dtype::uint16;
  }
  if (frames > 1) {
    array.tag_meaning = trigger_tag_meaning;
    array.tag_of = frame_tags(file, head, place, frames);
    if (number > 1 && head.at<u16>(154) != 0) {
      array.note = "the last record is a summary of the others";
    } else if (const u64 acquired = head.at<u32>(150); acquired != 0) {
      array.count = std::min(frames, acquired);
    }
  }

  // Only the named values after the curves tell of complex samples.
  const std::string_view named = window.view(first + frames * stride, FileWindow::block_bytes);
  if (named.find("IQ_", named.find("tekmeta!")) != std::string_view::npos) {
    return {{{{}, in_pairs(array, {"I", "Q"})}}};
  }
  if (storage != 1) return single_part(array);
  array.time_step *= 2;
  return {{{{}, in_pairs(array, {"min", "max"})}}};
}

}  // namespace headrace::detail
