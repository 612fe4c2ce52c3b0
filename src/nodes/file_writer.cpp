// The loop that writes a stream to a file, and counts the records that are written whole.
#include "nodes/file_writer.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <headrace/error.hpp>
#include <optional>
#include <thread>
#include <utility>

#include "base/settings.hpp"
#include "run/sink_endpoint.hpp"

namespace headrace::detail {
namespace {

std::vector<std::string> real_paths_of(const SinkFile& sink_file) {
  std::vector<std::string> paths;
  for (const WriteLock& lock : sink_file.locks) {
    if (!lock.real_path().empty()) paths.push_back(lock.real_path());
  }
  return paths;
}

// Opens a named pipe once it has a reader. Any other failure is left to the writer to report.
int await_reader(const SinkFile& pipe, const Delivery& delivery) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    const int file = open(pipe.path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0 || errno != ENXIO) return file;
    if (delivery.urgent) throw StalledOutput(pipe.node + ": nothing has opened its pipe");
  }
}

}  // namespace

FileWriter::FileWriter(SinkFile sink_file, Element element)
    : file_(sink_file.node, sink_file.path, sink_file.kept_bytes),
      syncer_(real_paths_of(sink_file)),
      sink_file_(std::move(sink_file)),
      element_(std::move(element)) {
  sink_file_.locks.front().keep_file(true);
  sink_file_.locks.front().admit_readers();
}

void FileWriter::drain(const Reader<std::byte>& reader, Delivery& delivery) {
  delivery_ = &delivery;
  header_end_ = file_.written() + buffer_.size();
  try {
    write_stream(reader);
  } catch (const Error&) {
    file_.cut_back_to(whole_bytes_);
    throw;
  }
  sink_file_.locks.clear();
  if (!syncer_.finish()) {
    delivery.node_context.log(sink_file_.node + ": " + output_name(sink_file_.path) +
                              " is complete, but the disk is still taking it");
  }
  if (syncer_.error() != 0) file_.fail(syncer_.error());
}

void FileWriter::write_stream(const Reader<std::byte>& reader) {
  // The header is written on the sink's own thread, so that a failure ends only its branch.
  flush();
  for (u64 elements = 0;;) {
    Result<std::byte> result = reader.take(Duration::zero());
    if (!result) {
      flush();
      result = reader.take();
      if (!result) break;
    }
    append(result);
    elements += result.values.size() / element_.bytes;
    record_ends_.push_back({file_.written() + buffer_.size(), elements});
    if (std::max(buffer_.size(), record_ends_.size()) >= flush_bytes) flush();
  }
  append_end(delivery_->records.get());
  flush();
}

void FileWriter::append_bytes(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.size() < flush_bytes) {
    buffer_ += text;
    return;
  }
  flush();
  put(text);
}

void FileWriter::flush() {
  put(buffer_);
  buffer_.clear();
  count_written();
  syncer_.note_write();
}

void FileWriter::put(std::string_view bytes) {
  try {
    if (syncer_.error() != 0) file_.fail(syncer_.error());
    if (file_.write(bytes, delivery_->urgent)) return;
    throw StalledOutput(sink_file_.node +
                        ": nothing was reading the output at the stop, so its last rows are lost");
  } catch (const Error&) {
    count_written();
    throw;
  }
}

void FileWriter::count_written() {
  if (file_.written() >= header_end_) whole_bytes_ = std::max(whole_bytes_, header_end_);
  const auto end = std::ranges::upper_bound(record_ends_, file_.written(), {}, &RecordEnd::bytes);
  if (end == record_ends_.begin()) return;
  completed(end[-1].elements);
  whole_bytes_ = end[-1].bytes;
  delivery_->records.add(end - record_ends_.begin());
  record_ends_.erase(record_ends_.begin(), end);
}

Sink file_sink(const std::string& node, const FileSinkSettings& settings,
               const std::function<void(SinkFile&, const Format&, u64 resume_from)>& prepare,
               const std::function<std::shared_ptr<FileWriter>(SinkFile, const Format&)>& make) {
  struct Pending {
    std::optional<SinkFile> file;
    bool is_on_side_branch = false;
  };
  const auto pending = std::make_shared<Pending>();
  Sink sink{.node = node, .path = settings.path, .open = {}};
  sink.attach = [pending](const std::shared_ptr<SinkEndpoint>& end) {
    pending->is_on_side_branch = end->is_on_side_branch();
  };
  sink.prepare = [=](const Format& format, u64 resume_from) {
    prepare(pending->file.emplace(node, settings), format, resume_from);
  };
  sink.open = [pending, make](const Format& format) -> Sink::Drain {
    const std::string& path = pending->file->path;
    if (std::error_code ignored;
        !pending->is_on_side_branch || path == "-" || !std::filesystem::is_fifo(path, ignored)) {
      return std::bind_front(&FileWriter::drain, make(std::move(*pending->file), format));
    }
    // Opening a named pipe waits for its reader, which a side branch must not make the run do.
    return [pending, make, format](const Reader<std::byte>& reader, Delivery& delivery) {
      const Descriptor kept_open(await_reader(*pending->file, delivery));
      make(std::move(*pending->file), format)->drain(reader, delivery);
    };
  };
  return sink;
}

void refuse_stream(const std::string& node, const std::string& path, const std::string& what) {
  if (path.empty()) refuse(node, "has no `path`; give the file to write");
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (path == "-" || (exists && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))) {
    refuse(node, in_quotes(path) + " is a stream, and " + what +
                     "'s header is rewritten as it grows; give a file, or write csv or jsonl");
  }
}

}  // namespace headrace::detail
