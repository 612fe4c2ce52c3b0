// What the sinks that write a file share: buffering, syncing, and counting what is delivered.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/output_file.hpp"
#include "nodes/file_syncer.hpp"
#include "nodes/sink_file.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

class FileWriter {
 public:
  FileWriter(SinkFile sink_file, Element element);
  virtual ~FileWriter() = default;

  // Writes the whole stream. It flushes whenever the stream pauses, so that a live reader sees each
  // record at once. After a failure the file ends with a whole record.
  void drain(const Reader<std::byte>& reader, Delivery& delivery);

 protected:
  virtual void append(const Result<std::byte>& result) = 0;
  // Adds what follows the last record.
  virtual void append_end(u64 /*records*/) {}
  // Called when the file holds whole records with this many elements in all.
  virtual void completed(u64 /*elements*/) {}

  // What is still to be written.
  std::string& buffer() { return buffer_; }
  // Writes that, and counts the records that are then whole.
  void flush();
  // Adds bytes as they are. A long run of them bypasses the buffer.
  void append_bytes(std::span<const std::byte> bytes);

  // Calls `visit(index, element)` for each of a result's values, and keeps the buffer short.
  template <class Visit>
  void each_element(const Result<std::byte>& result, Visit visit) {
    for (u64 index = 0; index * element_.bytes < result.values.size(); ++index) {
      if (buffer_.size() >= flush_bytes) flush();
      visit(index, &result.values[index * element_.bytes]);
    }
  }

  const Element& element() const { return element_; }
  SinkFile& sink_file() { return sink_file_; }
  OutputFile& file() { return file_; }

 private:
  static constexpr u64 flush_bytes = u64{64} * 1024;

  // Where a record ends in the file.
  struct RecordEnd {
    u64 bytes;     // as `OutputFile::written` counts them
    u64 elements;  // of the records before it
  };

  void write_stream(const Reader<std::byte>& reader);
  void put(std::string_view bytes);
  void count_written();

  OutputFile file_;
  FileSyncer syncer_;
  SinkFile sink_file_;  // declared after `syncer_`, to unlock before the last sync
  Element element_;
  Delivery* delivery_ = nullptr;  // while draining
  std::string buffer_;
  std::vector<RecordEnd> record_ends_;  // of the records that are not yet counted
  u64 header_end_ = 0;
  u64 whole_bytes_ = 0;
};

// Makes a `Sink` from a kind of `FileWriter`. `prepare` refuses what the file cannot hold or must
// not lose, and `make` is called when the run starts.
Sink file_sink(const std::string& node, const FileSinkSettings& settings,
               const std::function<void(SinkFile&, const Format&, u64 resume_from)>& prepare,
               const std::function<std::shared_ptr<FileWriter>(SinkFile, const Format&)>& make);

template <class Writer>
Sink file_sink(const std::string& node, const FileSinkSettings& settings) {
  return file_sink(node, settings, Writer::prepare,
                   [](SinkFile sink_file, const Format& format) -> std::shared_ptr<FileWriter> {
                     return std::make_shared<Writer>(std::move(sink_file), format);
                   });
}

// For a format that rewrites its header, which `what` names. Throws `InputError` if `path` is
// empty, standard output, a pipe or a socket.
void refuse_stream(const std::string& node, const std::string& path, const std::string& what);

}  // namespace headrace::detail
