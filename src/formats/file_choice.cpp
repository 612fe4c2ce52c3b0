// Matches settings against a file's parts, and lists the readings where they leave several.
#include "formats/file_choice.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "formats/text_cells.hpp"

namespace headrace::detail {
namespace {

using PartPlaces = std::vector<std::size_t>;

// The choice among a file's datasets, or among a dataset's channels. Each has a general setting,
// and one for the format that has its own numbers for them.
class PartChoice {
 public:
  struct Setting {
    std::string name;
    std::string value;
  };

  template <class Part>
  PartChoice(const InputFile& file, const std::vector<Part>& parts, std::string noun,
             const Setting& general, const Setting& own, const char* own_format)
      : file_(file), noun_(std::move(noun)), all_(parts.size()) {
    for (const Part& part : parts) ids_.push_back(&part.id);
    std::iota(all_.begin(), all_.end(), 0);
    if (!own.value.empty() && !general.value.empty()) {
      file.refuse("has both `" + general.name + "` and `" + own.name + "`; give one of them");
    }
    if (!own.value.empty() && !ids_[0]->own_number) {
      file.refuse(std::string("is not ") + own_format + "; leave out `" + own.name + "`");
    }
    is_own_ = general.value.empty() && ids_[0]->own_number;
    setting_ = is_own_ ? own : general;
  }

  bool is_given() const { return !setting_.value.empty(); }

  std::string label(std::size_t place) const {
    const std::string& name = ids_[place]->name;
    return number_text(number_of(place)) + (name.empty() ? "" : " (" + in_quotes(name) + ")");
  }

  // `other_readings` ends the message if nothing is given.
  std::size_t choose(const std::string& other_readings = "") const {
    const std::string wanted(trimmed(setting_.value));
    const PartPlaces found = is_given() ? matches(wanted) : all_;
    if (found.size() == 1) return found[0];
    file_.refuse((found.empty() ? "has no " + noun_ + " " + in_quotes(wanted)
                                : "is ambiguous: it has " + counted(found.size(), noun_) +
                                      (is_given() ? " called " + in_quotes(wanted) : "")) +
                 "; set `" + setting_.name + "` to " + listed(found.empty() ? all_ : found) +
                 (is_given() ? "" : other_readings));
  }

 private:
  u64 number_of(std::size_t place) const {
    return is_own_ ? ids_[place]->own_number.value_or(place) : place;
  }

  // A number is a place, unless a dataset has that name. A name that is spelled exactly wins over
  // those like it.
  PartPlaces matches(const std::string& wanted) const {
    PartPlaces found;
    const auto find = [&](const std::function<bool(std::size_t)>& fits) {
      if (found.empty()) std::ranges::copy_if(all_, std::back_inserter(found), fits);
    };
    const std::optional<u64> number = to_number<u64>(wanted);
    if (!number || setting_.name == "dataset")
      find([&](auto i) { return ids_[i]->name == wanted; });
    if (number) {
      find([&](auto i) { return number_of(i) == number; });
      return found;
    }
    const std::string plain = column_name(wanted);
    const auto is_like = [&](auto& name) { return !name.empty() && column_name(name) == plain; };
    find([&](auto i) {
      return is_like(ids_[i]->name) || std::ranges::any_of(ids_[i]->aliases, is_like);
    });
    return found;
  }

  std::string listed(const PartPlaces& places) const {
    constexpr std::size_t most_listed = 16;
    std::vector<std::string> labels;
    for (std::size_t i = 0; i < std::min(places.size(), most_listed); ++i) {
      labels.push_back(label(places[i]));
    }
    if (places.size() > most_listed) labels.push_back("... " + label(places.back()));
    return (places.size() > 1 ? "one of " : "") + joined(labels, ", ");
  }

  const InputFile& file_;
  std::string noun_;
  std::vector<const PartName*> ids_;
  PartPlaces all_;
  bool is_own_ = false;
  Setting setting_;
};

bool is_one_array(const StoredArray& array) {
  return !array.is_one_record && array.count == 1 && array.interleaving.ways == 1 &&
         array.header_bytes == 0;
}

// python/headrace/_peaks.py has the same rules.
bool is_tall(u64 rows, u64 columns) { return columns > 2 && rows > 4 * columns; }
bool may_be_channels(u64 rows, u64 columns) {
  constexpr u64 most_channels = 16;
  return columns == 2 ? rows > 2 : columns <= most_channels && is_tall(rows, columns);
}

// Leaves one place along `axis`, such as one row or column of a table.
void pick_along(const InputFile& file, StoredArray& array, std::size_t axis,
                const std::string& channel, RecordKind record_kind) {
  std::vector<u64>& lengths = array.shape.extents;
  const u64 ways = lengths[axis];
  const std::optional<u64> own = to_number<u64>(channel);
  const std::string noun = !is_table(array) ? "channel" : axis == 1 ? "column" : "row";
  if (!own || *own >= ways) {
    file.refuse("has no channel " + in_quotes(channel) + "; set `channel` to one of its " +
                counted(ways, noun) + ", counted from 0");
  }
  u64 run = Extents{{lengths.begin() + std::ptrdiff_t(axis) + 1, lengths.end()}}.samples();
  // One trace of a table needs no reordering.
  if (is_table(array) && std::exchange(array.fortran_order, false))
    run = axis == 1 ? lengths[0] : 1;
  if (array.fortran_order && array.fortran_block.extents.empty()) array.fortran_block = array.shape;
  array.interleaving = {ways, *own, std::max<u64>(run, 1)};
  lengths.erase(lengths.begin() + std::ptrdiff_t(axis));
  add_note(array, array.shape.text() + " samples from " + noun + " " + number_text(*own));
  if (record_kind == RecordKind::traces && lengths.size() > 2) {
    lengths = {Extents{{lengths.begin(), lengths.end() - 1}}.samples(), lengths.back()};
  }
}

void apply_axis(const InputFile& file, StoredArray& array, const FileSettings& settings,
                RecordKind record_kind) {
  std::vector<u64>& lengths = array.shape.extents;
  if (!is_table(array)) {
    if (settings.axis == SampleAxis::automatic || lengths.size() <= 1) return;
    file.refuse("holds " + array.shape.text() +
                " samples that are no table of traces; leave out `axis`");
  }
  if (settings.axis == SampleAxis::down) {
    std::swap(lengths[0], lengths[1]);
    array.fortran_order = !array.fortran_order;
  }
  if (settings.axis != SampleAxis::automatic ||
      (record_kind != RecordKind::traces && record_kind != RecordKind::signals) ||
      !settings.shape.extents.empty()) {
    return;
  }
  if (may_be_channels(lengths[0], lengths[1])) {
    file.refuse("is ambiguous: it holds " + array.shape.text() + " samples; set `axis` to 0 for " +
                counted(lengths[1], "record") + " of " + number_text(lengths[0]) +
                ", or to 1 for " + counted(lengths[0], "record") + " of " +
                number_text(lengths[1]) + ", or pick one column with `channel`");
  }
  if (is_tall(lengths[0], lengths[1])) {
    add_note(array, counted(lengths[0], "record") + " of " + counted(lengths[1], "sample") +
                        ", one from each row; if the columns are channels, set `axis` to 0");
  }
  if (lengths[1] == 1) lengths.pop_back();
}

StoredArray open_channel(const InputFile& file, const FileContents& contents,
                         const Dataset& dataset, const FileSettings& settings,
                         RecordKind record_kind) {
  const PartChoice choice(file, dataset.channels, contents.channel_noun,
                          {"channel", settings.channel}, {"column", settings.column}, "text");
  const bool has_axis = settings.axis != SampleAxis::automatic;
  const bool is_along = settings.axis == SampleAxis::along;
  StoredArray array;
  if (dataset.open_table && has_axis && (is_along || !choice.is_given())) {
    if (!settings.column.empty()) file.refuse("is read by rows; leave out `column` or `axis`");
    array = dataset.open_table(is_along ? 1 : 0);
  } else if (dataset.channels.size() == 1 && settings.column.empty() &&
             dataset.channels[0].id.name.empty()) {
    array = dataset.channels[0].open();
    if (!channel_axis(array, settings.axis, record_kind)) choice.choose();
  } else {
    const std::size_t place = choice.choose(
        dataset.open_table ? "; or for a record from each column set `axis` to 0, or from each row "
                             "to 1"
                           : contents.other_readings);
    array = dataset.channels[place].open();
    // The note of a text's column names it already.
    if (dataset.channels.size() > 1 && !dataset.open_table) {
      add_note(array, "channel " + choice.label(place));
    }
    apply_axis(file, array, settings, record_kind);
    return array;
  }
  const std::optional<std::size_t> axis = channel_axis(array, settings.axis, record_kind);
  if (axis && choice.is_given()) {
    pick_along(file, array, *axis, settings.channel, record_kind);
  } else {
    apply_axis(file, array, settings, record_kind);
  }
  return array;
}

}  // namespace

bool is_table(const StoredArray& array) {
  return array.shape.extents.size() == 2 && is_one_array(array);
}

std::optional<std::size_t> stack_channel_axis(const std::vector<u64>& lengths) {
  for (std::size_t end = lengths.size(); end > 3; --end) {
    if (lengths[end - 3] > 1) return end - 3;
  }
  return std::nullopt;
}

std::optional<std::size_t> channel_axis(const StoredArray& array, SampleAxis axis,
                                        RecordKind record_kind) {
  const std::vector<u64>& lengths = array.shape.extents;
  const std::size_t axes = lengths.size();
  if (axes < 2 || !is_one_array(array)) return std::nullopt;
  if (axis != SampleAxis::automatic) return axes - (axis == SampleAxis::down ? 1 : 2);
  if (record_kind != RecordKind::traces && axes > (record_kind == RecordKind::frames ? 2 : 3)) {
    return stack_channel_axis(lengths);
  }
  return axes - (lengths[axes - 2] >= lengths[axes - 1] ? 1 : 2);
}

StoredArray choose_part(const InputFile& file, const FileContents& contents,
                        const FileSettings& settings, const ReadRequest& request) {
  const PartChoice choice(file, contents.datasets, contents.dataset_noun,
                          {"dataset", settings.dataset}, {"hdu", settings.hdu}, "FITS");
  const bool takes_first = !choice.is_given() && contents.first_is_default && request.shows_note;
  const Dataset& dataset = contents.datasets[takes_first ? 0 : choice.choose()];
  StoredArray array = open_channel(file, contents, dataset, settings, request.record_kind);
  if (!array.uneven.empty() && !settings.uneven && request.record_kind != RecordKind::whole) {
    file.refuse("is unevenly sampled: " + array.uneven +
                "; resample it, or set `uneven` to count in samples all the same");
  }
  if (takes_first && contents.datasets.size() > 1) {
    array.note = std::string("only ") + (dataset.id.own_number ? "HDU " : "dataset ") +
                 choice.label(0) + ", the first of " +
                 counted(contents.datasets.size(), contents.dataset_noun) +
                 (array.note.empty() ? "" : "; " + array.note);
  }
  return array;
}

}  // namespace headrace::detail
