// Appends records to a .npy file, and keeps the row count in its header up to date.
#include "nodes/npy_sink.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/settings.hpp"
#include "formats/npy.hpp"
#include "formats/number_printing.hpp"
#include "nodes/file_writer.hpp"
#include "nodes/table_flags.hpp"

namespace headrace::detail {
namespace {

template <class T>
void append_field(std::string& buffer, T number) {
  buffer.append(reinterpret_cast<const char*>(&number), sizeof number);
}

// The Python text for the type of one of the array's items. Its fields are packed.
std::string descr_of(const std::string& node, const Format& format) {
  const std::optional<Dtype> plain = dtype_of(format.element);
  if (plain && !format.varies) return npy_descr(*plain);
  std::vector<Column> columns = format.element.columns;
  if (plain) columns.insert(columns.begin(), {"index", Dtype::uint32, 0});
  if (format.varies) columns.insert(columns.begin(), {"record", Dtype::uint64, 0});
  if (format.varies && format.has_tags) {
    columns.push_back({record_column("tag", number_names(format.element)), Dtype::uint64, 0});
  }

  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '\'' && c != '\\'; };
  std::set<std::string> names;
  std::vector<std::string> fields;
  for (const Column& column : columns) {
    if (!std::ranges::all_of(column.name, is_plain) || !names.insert(column.name).second) {
      refuse(node, "a .npy file cannot take the column " + in_quotes(column.name) +
                       "; give each a name of its own, in ASCII, other than record");
    }
    fields.push_back("('" + column.name + "', " + npy_descr(column.dtype) + ")");
  }
  // Leaves room for the shape, in a header whose length has 16 bits.
  constexpr u64 most_bytes = u64{60} * 1024;
  std::string descr = "[" + joined(fields, ", ") + "]";
  if (descr.size() > most_bytes) {
    refuse(node, "the columns take " + number_text(descr.size()) +
                     " bytes of a .npy header, past the limit of " + bytes_text(most_bytes) +
                     "; write csv or jsonl");
  }
  return descr;
}

// Changes the first extent in a header made by `npy_header`, whose padding has room for any count.
void set_npy_rows(std::string& header, u64 rows) {
  std::array<char, 20> digits{};
  const std::string_view count(digits.begin(),
                               std::to_chars(digits.begin(), digits.end(), rows).ptr);
  const std::size_t first = header.rfind('(') + 1;
  const std::size_t length = header.find(',', first) - first;
  const std::size_t growth = count.size() - length;  // rows are only added
  header.erase(header.size() - 1 - growth, growth).replace(first, length, count);
}

// A number for each row, as an array in a file beside the main one. That file is written from the
// start, since catching up later would hold the stream up. It is removed if it tells nothing.
template <class T>
class SideArray {
 public:
  SideArray(const std::string& node, WriteLock& lock) : lock_(lock), file_(node, lock.real_path()) {
    lock_.keep_file(false);
    file_.write(header(), true);
    lock_.admit_readers();
  }

  u64 size() const { return rows_ + pending_.size() / sizeof(T); }

  // `usual` is what a reader assumes where there is no such file.
  void add(T number, T usual) {
    if (number != usual) lock_.keep_file(true);
    append_field(pending_, number);
  }

  void write_up_to(u64 rows) {
    const u64 bytes = (rows - rows_) * sizeof(T);
    file_.write(std::string_view(pending_).substr(0, bytes), true);
    pending_.erase(0, bytes);
    rows_ = rows;
    file_.write_at(0, header());
  }

 private:
  std::string_view header() {
    set_npy_rows(header_, rows_);
    return header_;
  }

  WriteLock& lock_;
  OutputFile file_;
  std::string header_ = npy_header(npy_descr(headrace::dtype_of<T>()), 0, {});
  std::string pending_;
  u64 rows_ = 0;
};

// The header is updated only after the data that it counts, so the file is valid whenever the
// process dies.
class NpyWriter final : public FileWriter {
 public:
  NpyWriter(SinkFile locked_file, const Format& format)
      : FileWriter(std::move(locked_file), format.element),
        row_(format.varies ? Extents{} : format.shape),
        header_(npy_header(descr_of(sink_file().node, format), 0, row_)),
        row_flags_(format.element),
        varies_(format.varies),
        has_tags_(format.has_tags),
        is_plain_(dtype_of(format.element)) {
    if (sink_file().locks.size() > 1) {
      numbers_.emplace(sink_file().node, *std::next(sink_file().locks.begin()));
      flags_.emplace(sink_file().node, *std::next(sink_file().locks.begin(), 2));
      tags_.emplace(sink_file().node, sink_file().locks.back());
    }
    // What the rows have a column for needs no file. Making it first still removes one that an
    // earlier run has left.
    if (varies_) numbers_.reset();
    if (varies_ || !has_tags_) tags_.reset();
    if (row_flags_.are_in_rows()) flags_.reset();
    buffer() = header_;
    completed(0);
  }

  static void prepare(SinkFile& sink_file, const Format& format, u64 resume_from) {
    descr_of(sink_file.node, format);
    sink_file.refuse_to_resume(resume_from);
    const std::string& path = sink_file.locks.front().real_path();
    if (path.empty()) return;
    for (const char* ending : {".records", ".flags", ".tags"}) {
      sink_file.locks.emplace_back(sink_file.node, path + ending);
    }
  }

 private:
  void append(const Result<std::byte>& result) override {
    if (numbers_) numbers_->add(result.sequence, numbers_->size());
    if (tags_) tags_->add(result.tag, 0);
    if (flags_ && !varies_) flags_->add(result.flags, 0);
    if (is_plain_ && !varies_) return append_bytes(result.values);
    each_element(result, [&](u64 index, const std::byte* value) {
      if (flags_ && varies_) flags_->add(result.flags, 0);
      if (varies_) append_field(buffer(), result.sequence);
      if (is_plain_) append_field(buffer(), u32(index));
      const std::byte* row = row_flags_.row(value, result.flags);
      for (const Column& column : element().columns) {
        append_bytes({row + column.offset, size_of(column.dtype)});
      }
      if (varies_ && has_tags_) append_field(buffer(), result.tag);
    });
  }

  void completed(u64 elements) override {
    const u64 rows = elements / std::max<u64>(row_.samples(), 1);
    if (numbers_) numbers_->write_up_to(rows);
    if (flags_) flags_->write_up_to(rows);
    if (tags_) tags_->write_up_to(rows);
    set_npy_rows(header_, rows);
    file().write_at(0, header_);
  }

  Extents row_;  // no extents where each element is a row
  std::string header_;
  std::optional<SideArray<u64>> numbers_;  // of the rows' records
  std::optional<SideArray<u32>> flags_;
  std::optional<SideArray<u64>> tags_;
  TableFlags row_flags_;
  bool varies_;
  bool has_tags_;
  bool is_plain_;
};

}  // namespace

Sink NpySink::open(const std::string& node) const {
  refuse_stream(node, path, "a .npy file");
  return file_sink<NpyWriter>(node, *this);
}

}  // namespace headrace::detail
