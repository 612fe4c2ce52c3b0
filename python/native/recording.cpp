// Binds `RecordingFile`, which Python reads a piece at a time.
#include <headrace/recording.hpp>

#include "result_arrays.hpp"

namespace headrace::python {
namespace {

// As `HEAD` in _recording.py has it.
struct Head {
  std::uint64_t sequence;
  std::int64_t timestamp;
  std::uint64_t tag, version, omitted;
  std::uint32_t flags, count;
};

// The heads and the values of about so many bytes of records. None are left at the end.
nb::tuple read_piece(RecordingFile& file, std::size_t bytes) {
  std::vector<Head> heads;
  std::vector<std::byte> values;
  {
    const WithoutGil released;
    const std::size_t element_bytes = file.type().element.bytes;
    values.reserve(bytes);
    while (heads.size() * sizeof(Head) + values.size() < bytes) {
      const Result<std::byte> record = file.next();
      if (!record) break;
      heads.push_back({record.sequence, record.timestamp.time_since_epoch().count(), record.tag,
                       record.version, record.omitted, record.flags,
                       std::uint32_t(record.values.size() / element_bytes)});
      values.insert(values.end(), record.values.begin(), record.values.end());
    }
  }
  return nb::make_tuple(column_of(heads), column_of(values));
}

}  // namespace

void bind_recording(nb::module_& module) {
  nb::class_<RecordingFile>(module, "RecordingFile")
      .def("__init__",
           [](RecordingFile* self, const nb::bytes& path) {
             const std::string text(path.c_str(), path.size());
             const WithoutGil released;
             new (self) RecordingFile(text);
           })
      .def("type", [](const RecordingFile& self) { return tuple_of(self.type()); })
      .def("epoch_ns", [](const RecordingFile& self) { return self.epoch().count(); })
      .def("note", &RecordingFile::note)
      .def("read", read_piece);
}

}  // namespace headrace::python
