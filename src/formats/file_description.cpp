// Opens each part of a file in turn, and words what its reader says of it.
#include "formats/file_description.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <sstream>

#include "base/node_error.hpp"
#include "formats/file_choice.hpp"
#include "formats/file_formats.hpp"
#include "formats/fixed_record_reader.hpp"
#include "formats/recording_reader.hpp"

namespace headrace::detail {
namespace {

constexpr std::size_t most_datasets = 4096;
constexpr std::size_t most_channels = 32;

std::string quantity_text(double number, const std::string& unit) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << number << (unit.empty() ? "" : " " + printable(unit));
  return text.str();
}

std::string array_text(const StoredArray& array) {
  if (const auto* recording = dynamic_cast<const RecordingReader*>(array.decoder.get())) {
    return "records of " + recording->format().text();
  }
  std::string text = (array.shape.extents.empty() ? "1" : array.shape.text()) + " " +
                     std::string(name_of(delivered_dtype(array)));
  if (array.count != 1) {
    text = (array.count ? counted(*array.count, "record") : "records") + " of " + text;
  }
  if (!array.unit.empty()) text += " in " + in_quotes(array.unit);
  if (array.scale) text += ", scaled from " + std::string(name_of(array.dtype));
  if (!array.uneven.empty()) {
    text += ", unevenly sampled, which needs `uneven`";
  } else if (array.time_step != 0) {
    text += ", every " + quantity_text(array.time_step, array.time_unit) + " from " +
            quantity_text(array.time_origin, array.time_unit);
  }
  if (!array.tag_meaning.empty()) text += "; the tag is " + array.tag_meaning;
  if (!array.damage.empty()) text += "; after that the file " + array.damage;
  return text;
}

// Compares what the header claims with the file's size. Call it at once after the channel's `open`.
std::string shortfall_text(const InputFile& file, const StoredArray& array) {
  std::string cut_off = "; but the file is cut off";
  const InputFile& holder = array.other_file ? *array.other_file : file;
  const std::optional<u64> remaining = holder.remaining();
  if (array.decoder || !remaining) return array.is_cut_off ? cut_off : "";
  const u64 size = holder.position() + *remaining;
  const u64 held = size - std::min(size, array.start.value_or(holder.position()));
  const double stride =
      double(array.shape.samples()) * double(size_of(array.dtype) * array.interleaving.ways) +
      double(array.header_bytes + array.trailer_bytes);
  const double count = array.count ? double(*array.count) : std::ceil(double(held) / stride);
  const double claimed = count * stride - double(array.trailer_bytes);
  if (!(double(held) < claimed)) return "";
  return cut_off + ", and has only " + number_text(int(100 * double(held) / claimed)) + "% of that";
}

// A dataset goes by its name, if a shell would leave that alone.
std::string dataset_flag(const FileContents& contents, std::size_t place) {
  if (contents.datasets.size() == 1) return "";
  const std::string& name = contents.datasets[place].id.name;
  const auto is_plain = [](u8 c) {
    return std::isalnum(c) != 0 || std::string_view("_/.,").find(char(c)) != std::string_view::npos;
  };
  const auto has_it = [&](const Dataset& other) { return other.id.name == name; };
  const bool is_usable = !name.empty() && std::ranges::all_of(name, is_plain) &&
                         std::ranges::count_if(contents.datasets, has_it) == 1;
  return "`dataset` " + (is_usable ? name : number_text(place)) + " ";
}

void describe_dataset(const InputFile& file, const Dataset& dataset, const std::string& flag,
                      std::string& text) {
  const auto add = [&](const std::string& flags, const std::string& holds) {
    text += (flags.empty() ? "no flag" : std::string(trimmed(flags))) + ": " + holds + "\n";
  };
  const std::size_t count = dataset.channels.size();
  for (std::size_t i = 0; i < std::min(count, most_channels); ++i) {
    const FileChannel& channel = dataset.channels[i];
    const std::string flags = flag + (count > 1 ? "`channel` " + number_text(i) + " " : "");
    const std::string& name = channel.id.name.empty() ? dataset.id.name : channel.id.name;
    const std::string named = name.empty() ? "" : in_quotes(name) + ", ";
    try {
      const StoredArray array = channel.open();
      add(flags, named + array_text(array) + shortfall_text(file, array));
      const auto extra = channel_axis(array, SampleAxis::automatic, RecordKind::rows);
      if (extra && !is_table(array) && count == 1 && channel.id.name.empty()) {
        add(flags + "`channel` N", "one of the " + number_text(array.shape.extents[*extra]) +
                                       " along axis " + number_text(*extra) +
                                       ", if those are channels");
      }
      for (const u32 axis : {0, 1}) {
        if (!is_table(array)) break;
        add(flags + "`axis` " + number_text(axis),
            counted(array.shape.extents[1 - axis], "record") + " of " +
                number_text(array.shape.extents[axis]));
      }
    } catch (const NodeError& error) {
      if (flags.empty()) throw;
      add(flags, named + "not read: " + error.details().problem);
    }
  }
  if (count > most_channels) text += "and so on, to `channel` " + number_text(count - 1) + "\n";
  if (!dataset.open_table || count == 1) return;
  add(flag + "`axis` 0", "a record from each of these columns");
  add(flag + "`axis` 1", "a record from each row");
}

}  // namespace

std::string describe_contents(const std::string& node, const FileSettings& settings) {
  InputFile file(node, settings.path);
  const FileFormat* format = format_of(file, settings);
  if (format == nullptr) refuse_unknown(file, RecordKind::rows);
  const FileContents contents = naming_guess(file, *format, settings, [&] {
    return read_contents(file, *format, settings, {RecordKind::rows});
  });
  std::string text = in_quotes(settings.path) + " is " + format->name + "\n";
  const std::size_t count = contents.datasets.size();
  for (std::size_t i = 0; i < std::min(count, most_datasets); ++i) {
    describe_dataset(file, contents.datasets[i], dataset_flag(contents, i), text);
  }
  if (count > most_datasets) text += "and so on, to `dataset` " + number_text(count - 1) + "\n";
  if (const std::string notice = guess_notice(*format, settings); !notice.empty())
    text += notice + "\n";
  return text;
}

}  // namespace headrace::detail
