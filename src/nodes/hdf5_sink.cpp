// Appends each result to one dataset, and what describes its record to a table beside that.
#include "nodes/hdf5_sink.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/settings.hpp"
#include "base/wall_clock.hpp"
#include "formats/hdf5_appender.hpp"
#include "nodes/file_writer.hpp"

namespace headrace::detail {
namespace {

// A row of the table of records.
struct Hdf5Record {
  u64 record;
  i64 time_ns;
  u64 tag;
  u32 flags;
  u32 count;

  template <class Declare>
  void columns(Declare& declare) const {
    declare(record, "record");
    declare(time_ns, "time_ns");
    declare(tag, "tag");
    declare(flags, "flags");
    declare(count, "count");
  }
};

// The groups, and then the dataset's own name.
std::vector<std::string> hdf5_names(const std::string& node, const std::string& dataset) {
  constexpr std::size_t most_bytes = 1024;
  std::vector<std::string> names;
  for (const std::string_view name : split(dataset, "/")) {
    if (!name.empty() && name != ".") names.emplace_back(name);
  }
  if (names.empty() || dataset.size() > most_bytes || dataset.find('\0') != std::string::npos) {
    refuse(node, "`dataset` " + in_quotes(dataset) + " is no name; give one of 1 to " +
                     number_text(most_bytes) + " bytes, such as run1/peaks");
  }
  return names;
}

// An array of numbers, or else a table with a row for each element.
Hdf5Table values_table(const std::string& node, const std::string& name, const Format& format) {
  const std::optional<Dtype> plain = dtype_of(format.element);
  Hdf5Table table{name, format.element.columns, {}};
  if (plain && !format.varies) {
    table = {name, {{"", *plain, 0}}, format.shape};
  } else {
    if (plain) table.columns.insert(table.columns.begin(), {"index", Dtype::uint32, 0});
    table.columns.insert(table.columns.begin(), {"record", Dtype::uint64, 0});
    std::set<std::string> taken{""};
    for (const Column& column : table.columns) {
      if (taken.insert(column.name).second && column.name.find('\0') == std::string::npos) continue;
      refuse(node, "an HDF5 file cannot take the column " + in_quotes(column.name) +
                       "; give each a name of its own, other than record");
    }
  }
  if (table.fits()) return table;
  refuse(node, "a record of " + format.text() +
                   " is past HDF5's limit of 4 GiB, 31 axes or 64 KiB for the columns' names and "
                   "types; write a recording");
}

class Hdf5Writer final : public FileWriter {
 public:
  Hdf5Writer(SinkFile locked_file, const Format& format, std::vector<std::string> names)
      : FileWriter(std::move(locked_file), format.element),
        tables_(file(), {names.begin(), names.end() - 1},
                {{names.back() + "_records", headrace::element_of<Hdf5Record>().columns, {}},
                 values_table(sink_file().node, names.back(), format)}),
        is_plain_(dtype_of(format.element)),
        varies_(format.varies) {
    buffer() = tables_.header();
  }

 private:
  enum Table : u8 { records, values };

  static std::string_view text_of(const void* bytes, u64 count) {
    return {static_cast<const char*>(bytes), count};
  }

  void append(const Result<std::byte>& result) override {
    if (tables_.is_due()) flush();
    const Hdf5Record head{result.sequence, epoch_ns_ + result.timestamp.time_since_epoch().count(),
                          result.tag, result.flags, u32(result.values.size() / element().bytes)};
    tables_.append(records, text_of(&head, sizeof head));
    if (is_plain_ && !varies_) {
      return tables_.append(values, text_of(result.values.data(), result.values.size()));
    }
    each_element(result, [&](u32 index, const std::byte* value) {
      tables_.append(values, text_of(&head.record, sizeof head.record));
      if (is_plain_) tables_.append(values, text_of(&index, sizeof index));
      for (const Column& column : element().columns) {
        tables_.append(values, text_of(value + column.offset, size_of(column.dtype)));
      }
    });
  }

  void completed(u64 /*elements*/) override { tables_.commit(); }

  void append_end(u64 /*records*/) override {
    flush();
    tables_.trim();
  }

  Hdf5Appender tables_;
  bool is_plain_;
  bool varies_;
  i64 epoch_ns_ = unix_time_of_zero_ns();
};

}  // namespace

Sink Hdf5Sink::open(const std::string& node) const {
  refuse_stream(node, path, "an HDF5 file");
  const std::vector<std::string> names = hdf5_names(node, dataset);
  return file_sink(
      node, *this,
      [](const SinkFile& sink_file, const Format& format, u64 resume_from) {
        values_table(sink_file.node, "", format);
        sink_file.refuse_to_resume(resume_from);
      },
      [names](SinkFile sink_file, const Format& format) {
        return std::make_shared<Hdf5Writer>(std::move(sink_file), format, names);
      });
}

}  // namespace headrace::detail
