// The bytes of a recording, which docs/internals/formats.md lists. Users keep these files, so a
// change here is a new version, and every older one must still be read.
#pragma once

#include <bit>
#include <span>
#include <string>

#include "base/input_file.hpp"
#include "formats/serialized_type.hpp"

namespace headrace::detail {

// As in PNG, the high bit and the line ends reveal a transfer that treated the file as text.
inline constexpr std::string_view recording_magic = "\x89HRC\r\n\x1A\n";

inline constexpr u32 recording_version = 2;

// Precedes each record's values. A last one, with no values, marks the end.
struct RecordedHead {
  static constexpr u32 end_count = ~0U;

  u64 version = 0;   // of the parameters; format 1 lacks this field
  u64 sequence = 0;  // in the end mark, the number of records
  i64 timestamp_ns = 0;
  u64 tag = 0;
  u64 omitted = 0;
  u32 flags = 0;
  u32 count = 0;
  u32 values_check = 0;
  // The CRC of the fields above, so that a damaged count is not mistaken for a record that is cut
  // off.
  u32 check = 0;

  // Those that a file of this format has.
  std::span<u8> bytes(u32 format_version = recording_version);
  u32 compute_check(u32 format_version = recording_version) const;
};
static_assert(sizeof(RecordedHead) == 56 && std::endian::native == std::endian::little);

// `epoch_ns` is the Unix time at which timestamps are 0.
std::string recording_header(const Format& format, i64 epoch_ns);

bool is_recording(InputFile& file);

struct RecordingHeader {
  u32 version;
  i64 epoch_ns;
  Format format;
};

// Throws `InputError`.
RecordingHeader read_recording_header(InputFile& file);

}  // namespace headrace::detail
