#include "net/wire.hpp"

#include <algorithm>

#include "io/stored_format.hpp"
#include "io/wall_clock.hpp"

namespace headrace::detail::net {

std::string encoded(const Announcement& announcement) {
  std::string bytes = stored(announcement.format) + stored(announcement.first_sequence);
  bytes += stored(announcement.resume_from);
  for (const Windowing& cut : announcement.cuts) {
    bytes += stored(cut.first_sequence) + stored(cut.size) + stored(cut.length) + stored(cut.hop);
  }
  return bytes;
}

Announcement announcement_in(std::span<const u8> bytes) {
  StoredFields fields({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                      [](const std::string& /*excess*/) {
                        throw Violation{"a stream's description that makes no sense"};
                      });
  Announcement announcement{fields.take_format(), fields.take<u64>(), {}, fields.take<u64>()};
  while (!fields.are_done()) {
    const Windowing cut{fields.take<u64>(), fields.take<u32>(), fields.take<u32>(),
                        fields.take<u32>()};
    fields.require(cut.size != 0);
    announcement.cuts.push_back(cut);
  }
  return announcement;
}

std::string line_in(std::span<const u8> bytes) {
  require(bytes.size() <= max_trouble_bytes, "a line that is too long");
  std::string line(bytes.begin(), bytes.end());
  std::ranges::replace_if(line, [](u8 c) { return c < ' ' || c > '~'; }, '?');
  return line;
}

u64 epoch_ns() {
  static const u64 epoch = unix_time_of_zero_ns();
  return epoch;
}

}  // namespace headrace::detail::net
