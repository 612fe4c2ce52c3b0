// Reads an array, or the mean of a file's frames, into a `Value`.
#include "formats/array_file.hpp"

#include <functional>
#include <utility>

#include "base/memory.hpp"
#include "base/settings.hpp"
#include "base/typed_array.hpp"
#include "formats/file_layout.hpp"
#include "formats/fixed_record_reader.hpp"

namespace headrace::detail {
namespace {

FileSettings file_settings_of(const Graph::Vertex& vertex, const Value& setting) {
  const Value::Table* table = setting.table();
  auto named = bind<FileSettings>(
      {vertex.name, "an array's file",
       table != nullptr ? Settings(table->begin(), table->end()) : Settings{{"path", setting}},
       vertex.folder});
  if (named.path.empty()) refuse(vertex.name, "names no file; give its path");
  return named;
}

// How many records a raw file holds. Its size is the only check on its `dtype` and `shape`. A file
// with a header may also end in padding, but a wrong type would leave a whole array or more.
u64 count_raw_records(const InputFile& file, const FileSettings& settings, const FileLayout& layout,
                      RecordKind record_kind) {
  const u64 bytes = *file.remaining();
  const u64 each = settings.record_header + layout.record.samples() * size_of(layout.array.dtype);
  const u64 count = bytes / each;
  if (count == 0 || (count > 1 && record_kind == RecordKind::whole) ||
      (bytes % each != 0 && settings.offset == 0)) {
    file.refuse("has " + number_text(bytes) + " bytes of samples, but " + layout.record.text() +
                " " + std::string(name_of(layout.array.dtype)) + " take " + number_text(each) +
                "; check `dtype`, `shape` and `offset`");
  }
  return count;
}

// Calls `use` with each record, in the file's own type. The next record takes its memory.
void read_records(const std::string& node, const FileSettings& settings, const ReadRequest& request,
                  u64 most, const std::function<void(const TypedArray&, InputFile&)>& use) {
  auto file = std::make_unique<InputFile>(node, settings.path);
  FileLayout layout = read_layout(*file, settings, request);
  if (layout.record.samples() > most) {
    file->refuse("has " + layout.record.text() + " numbers, past the limit of " +
                 number_text(most));
  }
  std::optional<u64> padded_count;
  if (layout.is_raw && file->remaining())
    padded_count = count_raw_records(*file, settings, layout, request.record_kind);

  // The reader would turn 64-bit integers into float64, but leaves the bits of a float64 alone.
  StoredArray& array = layout.array;
  const Dtype dtype = array.scale ? delivered_dtype(array) : array.dtype;
  if (dtype == Dtype::int64 || dtype == Dtype::uint64) array.dtype = Dtype::float64;
  FixedRecordReader records(std::move(file), layout);
  const Memory memory = reserve_pages(records.record_bytes());
  const u32 columns = layout.record.extents.size() > 1 ? u32(layout.record.extents.back()) : 0;
  u64 count = 0;
  for (; count != padded_count && records.read(memory.get()); ++count) {
    if (count == 1 && request.record_kind == RecordKind::whole) {
      records.file().refuse("holds more than " + layout.record.text() + " numbers; " +
                            (settings.shape.extents.empty() ? "give one frame, such as their mean"
                                                            : "check `shape`"));
    }
    use({dtype, memory.get(), layout.record.samples(), columns, false, memory}, records.file());
  }
  if (count == 0) records.file().refuse("holds no samples; give another file");
}

}  // namespace

LoadedArray read_array_file(const Graph::Vertex& vertex, const Parameter& parameter,
                            const Value& setting) {
  const FileSettings settings = file_settings_of(vertex, setting);
  const ReadRequest request{RecordKind::whole, parameter.columns, parameter.is_list};
  TypedArray whole;
  read_records(vertex.name, settings, request, max_samples,
               [&](const TypedArray& record, InputFile& /*file*/) { whole = record; });
  return {Value(whole), settings.path};
}

Value read_mean_frame(const Graph::Vertex& vertex, const Value& setting, u64 most) {
  std::vector<double> sums;
  u32 columns = 0;
  u64 count = 0;
  const auto add = [&](const TypedArray& frame, InputFile& file) {
    if (dtype_info(frame.dtype).is_complex) file.refuse(complex_refusal(frame.dtype));
    sums.resize(frame.count);
    with_real_type(frame.dtype, [&]<class T>(T /*number*/) {
      const auto* pixel = static_cast<const T*>(frame.data);
      for (double& sum : sums) sum += double(*pixel++);
    });
    columns = frame.columns;
    ++count;
  };
  read_records(vertex.name, file_settings_of(vertex, setting), {RecordKind::frames}, most, add);
  for (double& sum : sums) sum /= double(count);
  return {sums, columns};
}

}  // namespace headrace::detail
