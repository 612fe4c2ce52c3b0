// A run's inputs and outputs. The core's writers and readers are for one thread at a time, so each
// has a mutex here. A thread never waits for one while it holds the GIL.
#pragma once

#include <deque>
#include <mutex>

#include "gpu_arrays.hpp"
#include "result_arrays.hpp"

namespace headrace::python {

using Lock = std::unique_lock<std::timed_mutex>;

// An input, which either copies records into its ring or reads them where they lie.
class InputEnd {
 public:
  // What `push` gives, in place of a `Status`, for a record that Python must convert or refuse.
  static constexpr int unfit = -1;

  InputEnd(const HeldRun& run, const std::string& node, bool is_zero_copy, nb::object dtype,
           std::vector<Py_ssize_t> shape);

  // `record` is an array to copy or, for a zero-copy input, the owner of the memory at `address`.
  int push(nb::handle record, std::uintptr_t address, std::uint64_t tag,
           std::optional<double> timestamp, const std::vector<std::pair<u32, u32>>& ranges,
           std::uint32_t flags, double timeout);
  bool count_lost(double timeout);
  // Needs no mutex, since a stream may be closed while its writer is in use, as a stop does.
  void close() const { writer_ ? writer_->close() : buffers_->close(); }
  // Lets go of the records that the stages have read. The GIL makes this one thread at a time.
  void release();

  // Whether the run's input of this name is still this one. A rewiring may have replaced it.
  bool is_current(const HeldRun& run, const std::string& node) const;

  // The steps of a `push`. The next two need the mutex, and `hold_owner` needs the GIL too.
  std::timed_mutex& mutex() { return mutex_; }
  std::size_t record_bytes() const { return record_bytes_; }
  void register_records(std::uintptr_t first, std::uintptr_t last) const;
  Status put(std::uintptr_t address, const Metadata& metadata, Duration timeout) const;
  // Submits evenly spaced records as one buffer. False if the input cannot take them so just now.
  bool lend_all(std::uintptr_t first, std::size_t count, std::ptrdiff_t stride) const;
  void hold_owner(nb::handle owner, std::size_t buffers);

 private:
  // The Python objects that own the records submitted without a copy, oldest first. The core shares
  // the list until no stage can read those records, which for a slow stage is after the stop. So
  // any thread may be the one that frees it.
  struct Owner {
    nb::object object;
    std::size_t unread_buffers;
  };
  using Owners = std::deque<Owner>;

  static void free_owners(Owners* owners);
  bool is_array_of_own_type(nb::handle record) const;
  // Probes with an empty buffer, which only an open stream gets as far as calling invalid.
  bool is_open() const { return buffers_->submit({.memory = {}, .records = 0}) == Status::invalid; }

  std::optional<Writer<std::byte>> writer_;
  std::optional<Buffers> buffers_;
  std::timed_mutex mutex_;
  std::shared_ptr<Owners> owners_{new Owners, free_owners};
  nb::object ndarray_ = nb::module_::import_("numpy").attr("ndarray");
  nb::object dtype_name_;
  nb::object dtype_;
  std::vector<Py_ssize_t> shape_;
  std::size_t record_bytes_;
};

// An output. Its results go into the list `ready`, since Python drops what a call returns if a
// signal's handler then raises.
class OutputEnd {
 public:
  // Taking a result releases the records of `inputs` that have been read. The list may grow.
  OutputEnd(const HeldRun& run, const std::string& node, const nb::list& inputs, nb::object dtype,
            nb::tuple shape, bool varies, std::optional<std::uint32_t> gpu);

  // Fetches a result unless one is ready.
  int take(double timeout, nb::handle borrow);
  // Fetches a result in any case, and leaves the ring free of all that are ready.
  int set_aside(double timeout);
  // An array of that many results, if they do not vary in length, or else of that many rows.
  nb::object allocate(std::size_t count);
  // Between two such arrays.
  void copy(std::uintptr_t to, std::uintptr_t from, std::size_t bytes) const;

  bool is_current(const HeldRun& run, const std::string& node) const;
  nb::list ready() const { return ready_; }
  std::uint64_t fetched() const { return fetched_; }

  std::timed_mutex& mutex() { return mutex_; }
  const Reader<std::byte>& reader() const { return reader_; }
  // Null unless its results lie on a GPU.
  GpuPool* gpu_pool() const { return gpu_arrays_ ? &gpu_arrays_->pool() : nullptr; }

 private:
  // A `Result` whose fields are not set yet, and maybe an array for its values.
  struct Blank {
    nb::object result;
    ResultArrays::Array values;
  };

  Status fetch(double timeout, bool borrow);
  Blank next_blank(bool borrow);
  nb::object values_of(std::span<const std::byte> bytes, ResultArrays::Array array, bool borrow);
  nb::object copy_on_gpu(const std::byte* values) const;
  void copy_borrowed();

  Reader<std::byte> reader_;
  std::timed_mutex mutex_;
  nb::list inputs_;
  nb::object result_type_;
  std::vector<nb::object> field_names_;
  bool varies_;
  nb::tuple shape_;    // without its first axis if that varies
  std::size_t bytes_;  // of that shape
  ResultArrays arrays_;
  std::optional<GpuArrays> gpu_arrays_;
  Blank blank_;
  nb::list ready_;
  bool is_last_borrowed_ = false;
  std::uint64_t fetched_ = 0;
};

}  // namespace headrace::python
