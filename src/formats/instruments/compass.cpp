// CAEN CoMPASS's binary file. An event has its board, its channel, a time stamp, some optional
// energies, flags, in version 2 a waveform's code, and then a count of samples and those.
#include <map>
#include <set>

#include "formats/found_channels.hpp"
#include "formats/instruments/file_window.hpp"
#include "formats/instruments/readers.hpp"

namespace headrace::detail {
namespace {

struct CompassEvent {
  BoardAndChannel source;
  u64 stamp;
  u64 samples;
  u64 data;  // where they start

  u64 end() const { return data + 2 * samples; }
};

struct CompassLayout {
  u64 first;         // where the events start
  u64 header_bytes;  // of each

  // Empty unless a whole header that makes sense lies there.
  std::optional<CompassEvent> event_at(FileWindow& window, u64 at) const {
    const BinaryFields head{window.view(at, header_bytes)};
    const CompassEvent event{{head.at<u16>(0), head.at<u16>(2)},
                             head.at<u64>(4),
                             head.at<u32>(header_bytes - 4),
                             at + header_bytes};
    if (head.bytes.size() < header_bytes || event.source.first >= 256 ||
        event.source.second >= 256 || event.samples > max_samples) {
      return std::nullopt;
    }
    return event;
  }

  // Whether events of this layout follow one another. Small raw numbers pass for headers too, so an
  // event counts only if it is later than the last of its channel, and as long. A file with too few
  // of those must have events of one length throughout.
  bool fits(FileWindow& window) const {
    constexpr u32 enough = 7;
    constexpr u64 longest_unproven = 65535;
    std::map<BoardAndChannel, CompassEvent> latest;
    std::set<u64> lengths;
    u32 confirmed = 0;
    u64 at = first;
    while (confirmed < enough && at + header_bytes <= window.size()) {
      const std::optional<CompassEvent> event = event_at(window, at);
      if (!event || latest.size() > most_found_channels) return false;
      const auto [place, is_new] = latest.try_emplace(event->source, *event);
      const CompassEvent last = std::exchange(place->second, *event);
      const bool is_as_long =
          event->samples == last.samples || event->samples == 0 || last.samples == 0;
      if (!is_new && (event->stamp <= last.stamp || !is_as_long)) return false;
      confirmed += is_new ? 0 : 1;
      if (event->samples != 0) lengths.insert(event->samples);
      at = event->end();
    }
    return confirmed == enough ||
           (lengths.size() == 1 &&
            (at == window.size() || (confirmed != 0 && *lengths.begin() <= longest_unproven)));
  }
};

// Version 2 starts with 0xCAE0, plus a bit for each optional field. A board and a channel follow.
std::optional<u32> compass_fields(InputFile& file) {
  const BinaryFields start{file.peek(6)};
  const u32 word = start.at<u16>(0);
  if (word >> 4U != 0xCAE || start.at<u16>(2) >= 256 || start.at<u16>(4) >= 256)
    return std::nullopt;
  return word & 15U;
}

// Version 1 has no such word, so each size that its headers can have is tried. So are those of
// version 2, for the later parts of a file that was split.
std::optional<CompassLayout> compass_layout(InputFile& file) {
  if (const std::optional<u32> bits = compass_fields(file)) {
    return CompassLayout{2, 21 + (*bits & 1U) * 2 + (*bits & 2U) * 4 + (*bits & 4U) / 2};
  }
  if (BinaryFields{file.peek(2)}.at<u16>(0) >= 256) return std::nullopt;
  FileWindow window(file);
  for (const u64 header_bytes : {24, 22, 32, 30, 28, 25, 23, 33, 31, 29, 21}) {
    if (const CompassLayout layout{0, header_bytes}; layout.fits(window)) return layout;
  }
  return std::nullopt;
}

class CompassDecoder : public Decoder {
 public:
  CompassDecoder(InputFile& file, FileWindow window, CompassLayout layout, CompassEvent first)
      : file_(file), window_(std::move(window)), layout_(layout), event_(first), at_(first.data) {}

  std::span<const u8> next(std::span<u8> room) override {
    for (u64 start = at_; at_ == event_.end();) {
      const std::optional<CompassEvent> event = layout_.event_at(window_, start);
      if (!event || file_.interrupted()) return {};
      start = event->end();
      if (event->source != event_.source || event->samples == 0) continue;
      if (event->samples != event_.samples) {
        file_.refuse("has an event of " + counted(event->samples, "sample") + " at byte " +
                     number_text(event->data) + ", after those of " + number_text(event_.samples) +
                     "; it is damaged, or events differ in length");
      }
      event_ = *event;
      at_ = event_.data;
    }
    if (const u64 bytes = std::min<u64>(room.size(), event_.end() - at_); bytes >= least_direct) {
      room = room.first(file_.read_at(at_, room.data(), bytes));
      at_ += room.size();
      return room;
    }
    const std::string_view piece = window_.piece(at_, event_.end() - at_);
    at_ += piece.size();
    return {reinterpret_cast<const u8*>(piece.data()), piece.size()};
  }

  u64 tag() const override { return event_.stamp; }

 private:
  // Shorter events share the window's system calls.
  static constexpr u64 least_direct = 8192;

  InputFile& file_;
  FileWindow window_;
  CompassLayout layout_;
  CompassEvent event_;
  u64 at_;
};

}  // namespace

bool is_compass(InputFile& file, const FileSettings& settings) {
  return !settings.dtype && compass_layout(file);
}

FileContents read_compass(InputFile& file, const FileSettings& /*settings*/,
                          const ReadRequest& /*request*/) {
  const std::optional<CompassLayout> layout = compass_layout(file);
  const bool has_waveforms = layout && (compass_fields(file).value_or(8) & 8U) != 0;
  std::map<BoardAndChannel, std::pair<CompassEvent, u64>> sources;  // the first, and the count
  FileWindow window(file);
  std::string damage;
  for (u64 at = layout ? layout->first : 0; has_waveforms && at < window.size();) {
    const std::optional<CompassEvent> event = layout->event_at(window, at);
    if (!event || event->end() > window.size() || file.interrupted()) {
      damage = damage_at(at, "no whole event starts there");
      break;
    }
    if (event->samples != 0) ++sources.try_emplace(event->source, *event, 0).first->second.second;
    check_channel_count(file, sources.size());
    at = event->end();
  }
  if (sources.empty()) {
    file.refuse(damage.empty() ? "is a CAEN CoMPASS list without waveforms; record it with them"
                               : damage);
  }
  Dataset dataset;
  const bool has_boards = sources.begin()->first.first != sources.rbegin()->first.first;
  for (const auto& [source, events] : sources) {
    const auto open = [&file, layout, damage, events = events] {
      file.seek(0);
      return StoredArray{.dtype = Dtype::uint16,
                         .shape = {{events.first.samples}},
                         .is_one_record = true,
                         .count = events.second,
                         .decoder = std::make_shared<CompassDecoder>(file, FileWindow(file),
                                                                     *layout, events.first),
                         .damage = damage,
                         .tag_meaning = "the event's time stamp, in ps"};
    };
    dataset.channels.push_back({event_channel(source, has_boards), open});
  }
  return {{dataset}};
}

}  // namespace headrace::detail
