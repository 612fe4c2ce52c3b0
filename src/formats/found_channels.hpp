// What the readers share that find a file's channels by reading through it.
#pragma once

#include "base/text.hpp"
#include "formats/file_contents.hpp"

namespace headrace::detail {

inline constexpr std::size_t most_found_channels = 4096;

inline void check_channel_count(const InputFile& file, std::size_t count) {
  if (count <= most_found_channels) return;
  file.refuse("is past the limit of " + counted(most_found_channels, "channel") + "; split it");
}

// Where a digitizer's event comes from.
using BoardAndChannel = std::pair<u64, u64>;

inline PartName event_channel(BoardAndChannel source, bool has_boards) {
  const std::string name = "CH" + number_text(source.second);
  return {has_boards ? "B" + number_text(source.first) + name : name, {name}};
}

}  // namespace headrace::detail
