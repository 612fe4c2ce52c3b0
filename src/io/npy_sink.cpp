#include "io/npy_sink.hpp"

#include <algorithm>
#include <set>

#include "io/file_sink.hpp"
#include "io/npy.hpp"
#include "plan/settings.hpp"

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

// The header always follows the data that it counts, so the file opens whenever the process ends.
class NpyWriter final : public FileWriter {
 public:
  NpyWriter(const std::string& node, const std::string& path, const Format& format)
      : FileWriter(node, path, format.element),
        descr_(descr_of(node, format)),
        row_(format.varies ? Extents{} : format.shape),
        varies_(format.varies),
        is_plain_(dtype_of(format.element)) {
    buffer() = npy_header(descr_, 0, row_);
    completed(0);
  }

  static void check(const std::string& node, const Format& format) { descr_of(node, format); }

 private:
  void append(const Result<std::byte>& result) override {
    if (is_plain_ && !varies_) return append_bytes(result.values);
    each_element(result, [&](u64 index, const std::byte* value) {
      if (varies_) append_field(buffer(), result.sequence);
      if (is_plain_) append_field(buffer(), u32(index));
      for (const Column& column : element().columns) {
        append_bytes({value + column.offset, size_of(column.dtype)});
      }
    });
  }

  void completed(u64 elements) override {
    file().rewrite_start(npy_header(descr_, elements / std::max<u64>(row_.samples(), 1), row_));
  }

  std::string descr_;
  Extents row_;  // no extents where each element is a row
  bool varies_;
  bool is_plain_;
};

}  // namespace

Sink NpySink::open(const std::string& node) const {
  refuse_stream(node, path, "a .npy file");
  return file_sink<NpyWriter>(node, path);
}

}  // namespace headrace::detail
