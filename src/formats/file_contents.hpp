// The model of a file that every reader fills in. A file has datasets, a dataset has channels, and
// a channel is a series of like arrays: segments, events, frames, or just one. A reader only
// describes them. Choosing, de-interleaving, scaling and cutting into records are done for it.
#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/input_file.hpp"
#include "base/record_type.hpp"

namespace headrace::detail {

// Decodes a file that does not store its samples as plain bytes, a piece at a time. Pieces need
// not end where records do.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // Valid until the next call. Empty at the end, or when the file is interrupted. Throws
  // `InputError`. The caller wants the next bytes in `room`, so a piece that is decoded to its
  // start needs no copy.
  virtual std::span<const u8> next(std::span<u8> room) = 0;

  // The tag of the array in which the last piece lies, unless `StoredArray::tag_of` gives it.
  virtual u64 tag() const { return 0; }
};

// A sample is `stored * gain + offset`: a float32 if it is stored as one or in up to 16 bits, and
// otherwise a float64. Only plain numbers have a scale.
struct Scale {
  double gain = 1;
  double offset = 0;
  // A stored integer at or beyond one of these flags its record as saturated. By default they are
  // the type's greatest value and, if it is signed, its least.
  std::optional<i64> least = {};
  std::optional<i64> greatest = {};
};

// `ways` channels take turns in the stored bytes, each with `run` samples, and this is turn `own`.
struct Interleaving {
  u64 ways = 1;
  u64 own = 0;
  u64 run = 1;
};

// One channel's arrays, and how to stream them.
struct StoredArray {
  Dtype dtype = Dtype::uint8;
  bool big_endian = false;
  Extents shape;  // of one array, without the other channels
  // Only for a single array. Blocks of `fortran_block`, or else of `shape`, are each stored with
  // their first index fastest. Channels take turns once those are in C order.
  bool fortran_order = false;
  Extents fortran_block = {};
  // Each array is a single record, as a picture or a segment is, and is not divided along an axis.
  bool is_one_record = false;
  std::optional<u64> count = 1;  // of arrays; empty if they go on to the file's end

  // The bytes come from the decoder. Without one they come from `other_file` or the file itself,
  // from `start` or its reading position on.
  std::shared_ptr<Decoder> decoder = {};
  std::shared_ptr<InputFile> other_file = {};
  std::optional<u64> start = {};
  u64 header_bytes = 0;   // before each array
  u64 trailer_bytes = 0;  // after each
  Interleaving interleaving = {};
  bool ends_file = false;   // anything after the last array is an error
  std::string damage = {};  // found after the last array, and refused once that has been read
  bool is_cut_off = false;  // for `headrace info`, which cannot tell where a decoder will end

  // The tag of an array's records: the instrument's own stamp, or else `trigger_tag`. It may refuse
  // a damaged header.
  std::function<u64(u64 index, std::span<const u8> header)> tag_of = {};
  std::string tag_meaning = {};  // set if there are tags

  std::optional<Scale> scale = {};
  u32 full_scale = 0;  // without a scale: the value from which a sample is saturated, if known
  std::string unit = {};
  double time_step = 0;    // 0 if it is not known
  double time_origin = 0;  // of the first sample
  std::string time_unit = "s";
  std::string uneven = {};  // where the samples' times are not evenly spaced, if anywhere
  std::string note = {};    // for the run's log
};

inline void add_note(StoredArray& array, std::string note) {
  std::erase(note, '`');
  array.note += (array.note.empty() || note.empty() ? "" : "; ") + note;
}

// A number picks a channel by its place, so a channel that is named "2" goes by "CH2".
inline std::string channel_name(const std::string& name) {
  const bool is_number = !name.empty() && name.find_first_not_of("0123456789") == std::string::npos;
  return is_number ? "CH" + name : name;
}

// A trigger's time, which counts from the first trigger, as a tag: in nanoseconds.
inline u64 trigger_tag(double seconds) {
  return seconds > 0 && seconds < 9e9 ? u64(std::llround(seconds * 1e9)) : 0;
}
inline constexpr const char* trigger_tag_meaning = "the trigger's time after the first, in ns";

// What a user picks a dataset or a channel by, besides its place.
struct PartName {
  std::string name = {};
  std::vector<std::string> aliases = {};
  std::optional<u64> own_number = {};  // as `hdu` or `column` counts
};

struct FileChannel {
  PartName id;
  // Called for the chosen channel, and by `headrace info` for each in turn. So this is the place
  // for work that takes time, and for refusing what concerns only this channel.
  std::function<StoredArray()> open;
};

struct Dataset {
  PartName id;
  std::vector<FileChannel> channels;  // at least one
  // Set if the channels are the columns of a table, which may also be read whole. It returns the
  // rows, without the columns that hold no samples if those run along `axis`.
  std::function<StoredArray(u32 axis)> open_table = {};
};

struct FileContents {
  std::vector<Dataset> datasets;
  const char* dataset_noun = "dataset";  // for messages, such as "image", "variable" or "position"
  const char* channel_noun = "channel";
  bool first_is_default = false;    // an input needs no `dataset`, and its run says which was read
  const char* other_readings = "";  // ends the message that asks for a channel
};

// A channel or a whole file that has nothing left to do on being opened.
inline FileChannel channel_of(StoredArray array, std::string name = "") {
  return {{std::move(name)}, [array = std::move(array)] { return array; }};
}
inline FileContents single_part(StoredArray array) {
  return {{{{}, {channel_of(std::move(array))}}}};
}

// The channels of `array`, which take turns with `run` samples each.
inline std::vector<FileChannel> interleaved(StoredArray array,
                                            const std::vector<std::string>& names, u64 run = 1) {
  std::vector<FileChannel> channels;
  for (const std::string& name : names) {
    array.interleaving = {names.size(), channels.size(), run};
    channels.push_back(channel_of(array, name));
  }
  return channels;
}

}  // namespace headrace::detail
