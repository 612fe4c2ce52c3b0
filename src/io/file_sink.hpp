// What the sinks that write a file share: buffering, and counting what has been delivered.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/output_file.hpp"
#include "run/nodes.hpp"

namespace headrace::detail {

class FileWriter {
 public:
  FileWriter(const std::string& node, const std::string& path, Element element);
  virtual ~FileWriter() = default;

  // Writes whenever the stream pauses, so that a live reader sees each record at once.
  void drain(const Reader<std::byte>& reader, Delivery& delivery);

  // Refuses, before any file is opened, what this kind of file cannot hold.
  static void check(const std::string& /*node*/, const Format& /*format*/) {}

 protected:
  virtual void append(const Result<std::byte>& result) = 0;
  // Adds what follows the last record.
  virtual void append_end(u64 /*records*/) {}
  // The file now holds whole records with this many elements in all.
  virtual void completed(u64 /*elements*/) {}

  // What is still to be written.
  std::string& buffer() { return buffer_; }
  // Adds bytes as they are. Many of them skip the buffer.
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
  OutputFile& file() { return file_; }

 private:
  static constexpr u64 flush_bytes = u64{64} * 1024;

  void flush();
  [[noreturn]] void fail_unread() const;

  std::string node_;
  OutputFile file_;
  Element element_;
  Delivery* delivery_ = nullptr;  // while draining
  std::string buffer_;
  std::vector<u64> record_ends_;  // within `buffer_`
  u64 elements_ = 0;              // of the records that have been appended whole
};

// A sink that makes a `Writer(node, path, format)` when the run starts.
template <class Writer>
Sink file_sink(const std::string& node, const std::string& path) {
  return {.node = node,
          .path = path,
          .open = [node, path](const Format& format) -> Sink::Drain {
            return std::bind_front(&Writer::drain, std::make_shared<Writer>(node, path, format));
          },
          .check =
              [node, path](const Format& format) {
                Writer::check(node, format);
                check_writable(node, path);
              }};
}

// For a format whose header is rewritten, as `what`'s is. Throws `InputError`.
void refuse_stream(const std::string& node, const std::string& path, const std::string& what);

}  // namespace headrace::detail
