// The .bin of Keysight, Agilent and Rigol: waveforms, each with a header and one or more buffers.
#include <headrace/error.hpp>

#include "formats/found_channels.hpp"
#include "formats/instruments/file_window.hpp"
#include "formats/instruments/readers.hpp"

namespace headrace::detail {
namespace {

// The shortest header ends with the label. Longer ones have a time tag and a segment's number.
constexpr u64 bin_label_end = 128;
constexpr u64 bin_header_bytes = 140;

std::string bin_unit(u32 code) {
  constexpr std::array units{"", "V", "s", "", "A", "dB", "Hz"};
  return code < units.size() ? units.at(code) : "";
}

// The buffers that make one channel. They are segments, and lie evenly spaced in the file.
struct BinSeries {
  std::string name;
  StoredArray array;
  u64 last_start;
  u32 last_segment;
};

class BinParser {
 public:
  explicit BinParser(InputFile& file) : file_(file), window_(file) {}

  FileContents read() {
    // Version 3 has sizes of 64 bits. The stated size of the file is often wrong.
    is_rigol_ = file_.starts_with("RG");
    at_ = window_.header(0, 4).text(2, 2) == "03" ? 16 : 12;
    const u32 waveforms = window_.header(at_ - 4, 4).at<u32>(0);
    if (is_rigol_ && window_.header(at_, 4).at<u32>(0) == 144 &&
        window_.header(4, 4).at<u32>(0) != window_.size()) {
      file_.refuse(
          "is a Rigol MSO5000 .bin file whose header does not describe its samples, which is not "
          "read; export it as CSV");
    }
    u32 done = 0;
    try {
      for (; done < waveforms && !file_.interrupted(); ++done) read_waveform();
    } catch (const InputError&) {
      if (series_.empty() || series_.size() > most_found_channels) throw;
    }
    Dataset dataset;
    for (BinSeries& series : series_) {
      if (done < waveforms || at_ > window_.size() || window_.size() - at_ > bin_label_end) {
        series.array.damage = damage_at(std::min(at_, window_.size()),
                                        "it should hold " + counted(waveforms, "waveform"));
      }
      dataset.channels.push_back(channel_of(series.array, series.name));
    }
    return {{dataset}};
  }

 private:
  void read_waveform() {
    const u64 start = at_;
    const u64 length = window_.header(at_, 4).at<u32>(0);
    if (length < bin_label_end) file_.refuse(damage_at(at_, "a header is too short"));
    waveform_ = window_.header(at_, std::min(length, bin_header_bytes)).bytes;
    at_ += length;
    for (u32 buffer = 0; buffer < BinaryFields{waveform_}.at<u32>(8); ++buffer) {
      const u64 lead = window_.header(at_, 4).at<u32>(0);
      const BinaryFields head = window_.header(at_, std::clamp<u64>(lead, 12, 16));
      const u64 bytes = lead == 16 ? head.at<u64>(8) : head.at<u32>(8);
      const u16 width = head.at<u16>(6);
      if (lead < 12 || !std::has_single_bit(width) || width > 8 || bytes >> 56U != 0) {
        file_.refuse(damage_at(at_, "a buffer's header makes no sense"));
      }
      at_ += lead;
      if (bytes != 0) add(start, buffer, head.at<u16>(4), width, bytes / width);
      at_ += bytes;
    }
  }

  // For the buffer at `at_`, of the waveform at `start`.
  void add(u64 start, u32 buffer, u16 kind, u16 width, u64 samples) {
    enum Kind : u16 { greatest = 2, least = 3, counts = 5, digital = 6 };
    const BinaryFields head{waveform_};
    const std::string label = head.text(112, 16);
    std::string name = to_number<u32>(label) ? "CH" + label : label;
    if (head.at<u32>(8) > 1) {
      name += name.empty() ? "" : " ";
      name += kind == greatest ? "max" : kind == least ? "min" : number_text(buffer);
    }
    // Keysight's own readers number a histogram's buffer 4 or 5, so its waveform's type decides
    // too.
    const bool has_counts = !is_rigol_ && (kind == counts || head.at<u32>(4) / 2 == 2);
    const Dtype dtype = width == 1   ? Dtype::uint8
                        : width == 2 ? (kind == digital ? Dtype::uint16 : Dtype::int16)
                        : width == 8 ? Dtype::float64
                        : has_counts ? Dtype::int32
                                     : Dtype::float32;
    // Without labels, only a segment's number tells it from another channel.
    const u32 segment = head.at<u32>(136);
    const auto found = std::ranges::find_if(series_, [&](const BinSeries& series) {
      return series.name == name && (!label.empty() || series.last_segment < segment);
    });
    if (found != series_.end()) {
      found->last_segment = segment;
      return extend(*found, start, dtype, samples);
    }
    // Rigol states how long before the trigger the samples start.
    series_.push_back(
        {name,
         {.dtype = dtype,
          .shape = {{samples}},
          .is_one_record = true,
          .start = at_,
          .unit = kind < counts && dtype != Dtype::int32 ? bin_unit(head.at<u32>(52)) : "",
          .time_step = head.at<double>(32),
          .time_origin = is_rigol_ ? -head.at<double>(40) : head.at<double>(40),
          .time_unit = bin_unit(head.at<u32>(48))},
         start,
         segment});
    check_channel_count(file_, series_.size());
  }

  // From the second segment on, each is read with its waveform's header, which has its time.
  void extend(BinSeries& series, u64 start, Dtype dtype, u64 samples) const {
    StoredArray& array = series.array;
    if (!array.damage.empty()) return;
    const u64 used = at_ - start + samples * size_of(dtype);
    const u64 stride = start - std::exchange(series.last_start, start);
    const bool is_second = array.count == 1;
    if (dtype != array.dtype || samples != array.shape.samples() || stride < used ||
        (is_second ? array.start != at_ - stride
                   : at_ - start != array.header_bytes || stride - used != array.trailer_bytes)) {
      array.damage = "has a segment at byte " + number_text(start) +
                     " that is not laid out like those before it; save it in a file of its own";
      return;
    }
    array.count = array.count.value_or(0) + 1;
    if (!is_second) return;
    array.start = start - stride;
    array.header_bytes = at_ - start;
    array.trailer_bytes = stride - used;
    if (waveform_.size() < bin_label_end + sizeof(double)) return;
    array.tag_meaning = trigger_tag_meaning;
    array.tag_of = [](u64 /*index*/, std::span<const u8> header) {
      return trigger_tag(fields_in(header).at<double>(bin_label_end));
    };
  }

  InputFile& file_;
  FileWindow window_;
  bool is_rigol_ = false;
  u64 at_ = 0;
  std::string waveform_;  // its header
  std::vector<BinSeries> series_;
};

}  // namespace

FileContents read_keysight_bin(InputFile& file, const FileSettings& /*settings*/,
                               const ReadRequest& /*request*/) {
  return BinParser(file).read();
}

}  // namespace headrace::detail
