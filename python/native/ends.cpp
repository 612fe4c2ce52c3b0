// Pushes records and takes results, and binds the ends that do so.
#include "ends.hpp"

#include <array>
#include <headrace/copy.hpp>

namespace headrace::python {
namespace {

// How long a `take` waits before it lets go of the GIL: a little over a small record's round trip.
constexpr Duration wait_with_gil = std::chrono::microseconds(10);

// Calls `step(timeout)` with the mutex, which `lock` then still holds. A first try of up to
// `brief`, if there is one, keeps the GIL, since getting that back from a busy thread takes
// milliseconds.
template <class Step>
Status attempt(Lock& lock, Status not_yet, double timeout, std::optional<Duration> brief,
               Step step) {
  Status status = not_yet;
  if (brief) {
    if (lock.try_lock()) status = step(std::min(*brief, from_seconds(timeout)));
    if (status != not_yet || timeout <= 0) return status;
  }
  const Clock::time_point deadline = Clock::now() + from_seconds(timeout);
  const WithoutGil released;
  if (lock || lock.try_lock_until(deadline)) status = step(deadline - Clock::now());
  return status;
}

std::span<std::byte> memory_at(std::uintptr_t address, std::size_t bytes) {
  return {reinterpret_cast<std::byte*>(address), bytes};
}

nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

std::size_t bytes_in(nb::handle dtype, const std::vector<Py_ssize_t>& shape) {
  auto bytes = nb::cast<std::size_t>(dtype.attr("itemsize"));
  for (const Py_ssize_t extent : shape) bytes *= extent;
  return bytes;
}

int get_buffer(PyObject* object, Py_buffer* view, int flags) {
  const ArrayMemory& memory = *nb::inst_ptr<ArrayMemory>(object);
  return PyBuffer_FillInfo(view, object, const_cast<std::byte*>(memory.bytes.data()),
                           std::ssize(memory.bytes), int{memory.is_read_only}, flags);
}

}  // namespace

InputEnd::InputEnd(const HeldRun& run, const std::string& node, bool is_zero_copy, nb::object dtype,
                   std::vector<Py_ssize_t> shape)
    : dtype_name_(interned("dtype")),
      dtype_(std::move(dtype)),
      shape_(std::move(shape)),
      record_bytes_(bytes_in(dtype_, shape_)) {
  if (is_zero_copy) {
    buffers_ = run->buffers(node);
  } else {
    writer_ = run->writer<std::byte>(node);
  }
}

int InputEnd::push(nb::handle record, std::uintptr_t address, std::uint64_t tag,
                   std::optional<double> timestamp, const std::vector<std::pair<u32, u32>>& ranges,
                   std::uint32_t flags, double timeout) {
  std::optional<BufferOf> on_host;
  if (writer_) {
    if (!is_array_of_own_type(record)) return unfit;
    if (!on_host.emplace(record, PyBUF_STRIDES).is_packed_as(shape_)) return unfit;
    address = reinterpret_cast<std::uintptr_t>(on_host->bytes().data());
  }
  std::vector<Range> own_ranges;
  for (const auto& [first, last] : ranges) own_ranges.push_back({first, last});
  Metadata metadata{.tag = tag, .ranges = own_ranges, .flags = flags};
  if (timestamp) metadata.timestamp = Clock::time_point(from_seconds(*timestamp));

  release();
  std::optional<Duration> brief;
  if (buffers_ || record_bytes_ < large_bytes) brief = Duration::zero();
  Lock lock(mutex_, std::defer_lock);
  const Status status = attempt(lock, Status::full, timeout, brief, [&](Duration left) {
    register_records(address, address);
    return put(address, metadata, left);
  });
  if (status == Status::ok) hold_owner(record, 1);
  return int(status);
}

bool InputEnd::is_current(const HeldRun& run, const std::string& node) const try {
  return writer_ ? *writer_ == run->writer<std::byte>(node) : *buffers_ == run->buffers(node);
} catch (const InputError&) {
  return false;
}

// A subclass may carry a unit or a mask.
bool InputEnd::is_array_of_own_type(nb::handle record) const {
  if (!record.type().is(ndarray_)) return false;
  const nb::object dtype = nb::getattr(record, dtype_name_);
  return dtype.is(dtype_) || dtype.equal(dtype_);
}

bool InputEnd::count_lost(double timeout) {
  Lock lock(mutex_, std::defer_lock);
  return Status::ok == attempt(lock, Status::full, timeout, Duration::zero(), [&](Duration) {
           writer_ ? writer_->count_lost() : buffers_->count_lost();
           return Status::ok;
         });
}

void InputEnd::release() {
  while (!owners_->empty()) {
    if (owners_.use_count() != 1) {
      // A run that is over hands every buffer back, even one that a stage is still reading.
      if (!buffers_->reclaim(Duration::zero()) || !is_open()) return;
      if (--owners_->front().unread_buffers != 0) continue;
    }
    const nb::object owner = std::move(owners_->front().object);
    owners_->pop_front();
  }
}

// The core gets the list of owners once, so that it does not keep each for the whole run.
void InputEnd::register_records(std::uintptr_t first, std::uintptr_t last) const {
  if (!buffers_) return;
  buffers_->register_memory(memory_at(first, last - first + record_bytes_),
                            owners_.use_count() == 1 ? owners_ : nullptr);
}

Status InputEnd::put(std::uintptr_t address, const Metadata& metadata, Duration timeout) const {
  const std::span record = memory_at(address, record_bytes_);
  return writer_ ? writer_->push(record, metadata, timeout)
                 : buffers_->submit({.memory = record, .metadata = metadata}, timeout);
}

bool InputEnd::lend_all(std::uintptr_t first, std::size_t count, std::ptrdiff_t stride) const {
  if (!buffers_ || stride <= 0) return false;
  const Buffer buffer{.memory = memory_at(first, (count - 1) * stride + record_bytes_),
                      .records = u32(count),
                      .stride = std::size_t(stride)};
  return buffers_->submit(buffer, Duration::zero()) == Status::ok;
}

void InputEnd::hold_owner(nb::handle owner, std::size_t buffers) {
  if (buffers_ && buffers != 0) owners_->push_back({nb::borrow(owner), buffers});
}

void InputEnd::free_owners(Owners* owners) {
  with_gil([&] { delete owners; });
}

OutputEnd::OutputEnd(const HeldRun& run, const std::string& node, const nb::list& inputs,
                     nb::object dtype, nb::tuple shape, bool varies,
                     std::optional<std::uint32_t> gpu)
    : reader_(run->reader<std::byte>(node)),
      inputs_(inputs),
      result_type_(nb::module_::import_("headrace._ends").attr("Result")),
      varies_(varies),
      shape_(std::move(shape)),
      bytes_(bytes_in(dtype, nb::cast<std::vector<Py_ssize_t>>(shape_))),
      arrays_(dtype) {
  if (gpu) gpu_arrays_.emplace(std::move(dtype), *gpu);
  for (const char* name :
       {"values", "sequence", "timestamp", "tag", "version", "flags", "omitted"}) {
    field_names_.push_back(interned(name));
  }
}

bool OutputEnd::is_current(const HeldRun& run, const std::string& node) const try {
  return reader_ == run->reader<std::byte>(node);
} catch (const InputError&) {
  return false;
}

int OutputEnd::take(double timeout, nb::handle borrow) {
  // Results that vary in length are gathered in memory that a longer one replaces.
  const bool borrows = !varies_ && nb::bool_(borrow);
  if (!borrows) copy_borrowed();
  return int(!ready_.empty() ? Status::ok : fetch(timeout, borrows));
}

int OutputEnd::set_aside(double timeout) {
  copy_borrowed();
  return int(fetch(timeout, false));
}

nb::object OutputEnd::allocate(std::size_t count) {
  const nb::object shape = nb::make_tuple(count) + shape_;
  return gpu_arrays_ ? gpu_arrays_->allocate(shape, count * bytes_).object
                     : arrays_.allocate(shape, count * bytes_).object;
}

void OutputEnd::copy(std::uintptr_t to, std::uintptr_t from, std::size_t bytes) const {
  const WithoutGil released;
  if (!gpu_arrays_) return parallel_copy(memory_at(from, bytes), memory_at(to, bytes).data());
  gpu_pool()->copy(memory_at(to, bytes).data(), memory_at(from, bytes).data(), bytes, 1, bytes);
}

// The `take` that fetched it was interrupted.
void OutputEnd::copy_borrowed() {
  if (!std::exchange(is_last_borrowed_, false) || ready_.empty()) return;
  const nb::object result = ready_[ready_.size() - 1];
  const nb::object values = result.attr("values");
  result.attr("values") =
      gpu_arrays_ ? copy_on_gpu(nb::cast<const GpuMemory&>(values.attr("_memory")).address)
                  : values.attr("copy")();
}

nb::object OutputEnd::copy_on_gpu(const std::byte* values) const {
  auto [array, memory] = gpu_arrays_->allocate(shape_, bytes_);
  copy(std::uintptr_t(memory), std::uintptr_t(values), bytes_);
  return std::move(array);
}

// The objects are made before the wait, while the record is on its way in any case.
Status OutputEnd::fetch(double timeout, bool borrow) {
  Blank blank = next_blank(borrow);
  Result<std::byte> result;
  Lock lock(mutex_, std::defer_lock);
  const Status status = attempt(lock, Status::empty, timeout, wait_with_gil, [&](Duration left) {
    return (result = reader_.take(left)).status;
  });
  if (status == Status::ok) {
    const std::chrono::duration<double> timestamp = result.timestamp.time_since_epoch();
    const std::array<nb::object, 7> fields{
        values_of(result.values, std::move(blank.values), borrow),
        nb::cast(result.sequence),
        nb::cast(timestamp.count()),
        nb::cast(result.tag),
        nb::cast(result.version),
        nb::cast(result.flags),
        nb::cast(result.omitted)};
    for (std::size_t i = 0; i < fields.size(); ++i) {
      nb::setattr(blank.result, field_names_[i], fields.at(i));
    }
    ready_.append(blank.result);
    is_last_borrowed_ = borrow;
    ++fetched_;
  } else {
    blank_ = std::move(blank);
  }
  if (lock) lock.unlock();
  for (const nb::handle input : inputs_) nb::cast<InputEnd&>(input).release();
  return status;
}

// `Result.__init__` is Python code, in which a signal's handler could raise.
OutputEnd::Blank OutputEnd::next_blank(bool borrow) {
  Blank blank = std::move(blank_);
  if (!blank.result) {
    auto* type = reinterpret_cast<PyTypeObject*>(result_type_.ptr());
    blank.result = nb::steal(PyType_GenericAlloc(type, 0));
    if (!blank.result) throw nb::python_error();
  }
  if (!blank.values.object && !borrow && !varies_ && !gpu_arrays_ && bytes_ < large_bytes) {
    blank.values = arrays_.allocate(shape_, bytes_);
  }
  return blank;
}

nb::object OutputEnd::values_of(std::span<const std::byte> bytes, ResultArrays::Array array,
                                bool borrow) {
  // This end keeps the ring allocated.
  if (gpu_arrays_)
    return borrow ? gpu_arrays_->view(shape_, bytes.data(), nb::find(this))
                  : copy_on_gpu(bytes.data());
  if (borrow)
    return arrays_.view(shape_, {bytes, true, std::make_shared<nb::object>(nb::find(this))});
  if (varies_) {
    array = arrays_.allocate(nb::make_tuple(bytes.size() / bytes_) + shape_, bytes.size());
  } else if (!array.object) {
    array = arrays_.allocate(shape_, bytes_);
  }
  const auto released = without_gil_for(bytes.size());
  parallel_copy(bytes, array.memory);
  return std::move(array.object);
}

void bind_ends(nb::module_& module) {
  static const std::array<PyType_Slot, 2> buffer_slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {0, nullptr}}};
  const nb::class_<ArrayMemory> memory(module, "ArrayMemory", nb::type_slots(buffer_slots.data()));
  nb::class_<InputEnd>(module, "InputEnd")
      .def(
          nb::init<const HeldRun&, const std::string&, bool, nb::object, std::vector<Py_ssize_t>>(),
          nb::keep_alive<1, 2>())
      .def("push", &InputEnd::push, nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg(), nb::arg(), nb::arg())
      .def("is_current", &InputEnd::is_current)
      .def("release", &InputEnd::release)
      .def("count_lost", &InputEnd::count_lost)
      .def("close", &InputEnd::close);
  nb::class_<OutputEnd>(module, "OutputEnd")
      .def(nb::init<const HeldRun&, const std::string&, const nb::list&, nb::object, nb::tuple,
                    bool, std::optional<std::uint32_t>>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::keep_alive<1, 2>())
      .def("take", &OutputEnd::take, nb::arg(), nb::arg().none())
      .def("set_aside", &OutputEnd::set_aside)
      .def("copy", &OutputEnd::copy)
      .def("allocate", &OutputEnd::allocate)
      .def("is_current", &OutputEnd::is_current)
      .def("ready", &OutputEnd::ready)
      .def("fetched", &OutputEnd::fetched);
}

}  // namespace headrace::python
