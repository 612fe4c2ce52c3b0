// Reads an array, or the mean of a file's frames, into a `Value`.
#include "formats/array_file.hpp"

#include <utility>

#include "base/memory.hpp"
#include "base/settings.hpp"
#include "formats/detect_format.hpp"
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
  const u64 each = layout.record_header + layout.record.samples() * size_of(layout.dtype);
  const u64 count = bytes / each;
  if (count == 0 || (count > 1 && record_kind == RecordKind::whole) ||
      (bytes % each != 0 && settings.offset == 0)) {
    file.refuse("has " + number_text(bytes) + " bytes of samples, but " + layout.record.text() +
                " " + std::string(name_of(layout.dtype)) + " take " + number_text(each) +
                "; check `dtype`, `shape` and `offset`");
  }
  return count;
}

Value mean_record(const std::string& node, const FileSettings& settings, const ReadRequest& request,
                  u64 most) {
  auto file = std::make_unique<InputFile>(node, settings.path);
  const FileLayout layout = read_layout(*file, settings, request);
  if (dtype_info(layout.dtype).is_complex) {
    file->refuse("holds " + std::string(name_of(layout.dtype)) +
                 "; convert it to real numbers, such as with numpy.abs or numpy.real");
  }
  if (layout.record.samples() > most) {
    file->refuse("has " + layout.record.text() + " numbers, past the limit of " +
                 number_text(most));
  }
  std::optional<u64> padded_count;
  if (!layout.stated_records && !layout.decoder && file->remaining())
    padded_count = count_raw_records(*file, settings, layout, request.record_kind);

  FixedRecordReader records(std::move(file), layout);
  const Memory record = reserve_pages(records.record_bytes());
  std::vector<double> numbers;
  u64 count = 0;
  for (; count != padded_count && records.read(record.get()); ++count) {
    if (count == 1 && request.record_kind == RecordKind::whole) {
      records.file().refuse("holds more than " + layout.record.text() + " numbers; " +
                            (settings.shape.extents.empty() ? "give one frame, such as their mean"
                                                            : "check `shape`"));
    }
    numbers.resize(layout.record.samples());
    with_any_type(records.type().dtype, [&]<class T>(T /*number*/) {
      if constexpr (!is_complex<T>) {
        const auto* sample = reinterpret_cast<const T*>(record.get());
        for (double& sum : numbers) sum += double(*sample++);
      }
    });
  }
  if (count == 0) records.file().refuse("holds no samples; give another file");
  for (double& sum : numbers) sum /= double(count);
  return {numbers, layout.record.extents.size() > 1 ? u32(layout.record.extents.back()) : 0};
}

}  // namespace

LoadedArray read_array_file(const Graph::Vertex& vertex, const Parameter& parameter,
                            const Value& setting) {
  const FileSettings settings = file_settings_of(vertex, setting);
  const ReadRequest request{RecordKind::whole, parameter.columns, parameter.is_list};
  return {mean_record(vertex.name, settings, request, max_samples), settings.path};
}

Value read_mean_frame(const Graph::Vertex& vertex, const Value& setting, u64 most) {
  return mean_record(vertex.name, file_settings_of(vertex, setting), {RecordKind::frames}, most);
}

}  // namespace headrace::detail
