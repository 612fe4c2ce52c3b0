// Lists and opens OpenCL devices, and wraps the calls on them.
#include "backend/opencl/device.hpp"

#include <algorithm>
#include <headrace/error.hpp>

#include "base/text.hpp"

namespace headrace::detail::opencl {
namespace {

// Calls a function whose last argument receives its error code.
template <class Function, class... Arguments>
void* create(const char* action, Function function, Arguments... arguments) {
  Code code = 0;
  void* result = function(arguments..., &code);
  check(code, action);
  return result;
}

// `ask(bytes, to, &needed)` is one of the clGet...Info calls.
template <class Ask>
std::string text_from(Ask ask) {
  size_t bytes = 0;
  ask(0, nullptr, &bytes);
  std::string text(bytes + 1, 0);
  ask(bytes, text.data(), nullptr);
  return std::string(trimmed(text.substr(0, text.find('\0'))));
}

// 0 where the device does not support the query.
template <class T>
T fact_of(Handle device, u32 which) {
  T value{};
  return loader().clGetDeviceInfo(device, which, sizeof value, &value, nullptr) == 0 ? value : T{};
}

DeviceFacts facts_of(Handle device) {
  const auto text = [device](u32 which) {
    return text_from([&](size_t bytes, void* to, size_t* needed) {
      loader().clGetDeviceInfo(device, which, bytes, to, needed);
    });
  };
  constexpr u64 sharing = device_svm_fine_grain_buffer | device_svm_atomics;
  const u64 type = fact_of<u64>(device, device_type);
  // "OpenCL MAJOR.MINOR ..."
  const std::string version = text(device_version) + " 1";
  return {.name = text(device_name),
          .is_gpu = (type & device_type_gpu) != 0,
          .is_cpu = (type & device_type_cpu) != 0,
          .has_float64 = fact_of<u64>(device, device_double_fp_config) != 0,
          .claims_sharing = (fact_of<u64>(device, device_svm_capabilities) & sharing) == sharing,
          .major_version = to_number<u32>(split(version, " .")[1]).value_or(1),
          .compute_units = std::max(fact_of<u32>(device, device_max_compute_units), 1U),
          .largest_group = fact_of<size_t>(device, device_max_work_group_size)};
}

// `ask(room, to, &count)` is one of the clGet...IDs calls, which fail if there are none.
template <class Ask>
std::vector<Handle> handles_from(Ask ask) {
  u32 count = 0;
  if (ask(0, nullptr, &count) != 0) return {};
  std::vector<Handle> handles(count);
  if (ask(count, handles.data(), nullptr) != 0) return {};
  return handles;
}

// Some drivers cannot be started by two threads at once, which this also rules out.
const std::vector<Handle>& all_devices() {
  static const std::vector<Handle> devices = [] {
    std::vector<Handle> found;
    for (Handle platform : handles_from(loader().clGetPlatformIDs)) {
      const std::vector<Handle> its = handles_from([&](u32 room, Handle* to, u32* count) {
        return loader().clGetDeviceIDs(platform, device_type_all, room, to, count);
      });
      found.insert(found.end(), its.begin(), its.end());
    }
    std::ranges::stable_partition(found, [](Handle device) { return facts_of(device).is_gpu; });
    return found;
  }();
  return devices;
}

}  // namespace

Event::Event(Handle event) : event_(event, loader().clReleaseEvent) {}

bool Event::has_finished() const {
  if (!event_) return true;
  i32 status = 0;
  check(loader().clGetEventInfo(event_.get(), event_command_execution_status, sizeof status,
                                &status, nullptr),
        "ask after a command");
  check(std::min(status, complete), "run a kernel");
  return status == complete;
}

void Queue::write(const Object& buffer, const u8* host, u64 first, u64 limit) const {
  check(loader().clEnqueueWriteBuffer(handle(), buffer.get(), 0, first, limit - first, host + first,
                                      0, nullptr, nullptr),
        "send records");
}

Event Queue::read(const Object& buffer, u8* host, u64 first, u64 limit) const {
  Handle event = nullptr;
  check(loader().clEnqueueReadBuffer(handle(), buffer.get(), 0, first, limit - first, host + first,
                                     0, nullptr, &event),
        "fetch results");
  loader().clFlush(handle());
  return Event(event);
}

void Queue::launch(const Kernel& kernel, u32 groups, u32 team, Handle* event) const {
  const size_t local = team;
  const size_t global = local * groups;
  check(loader().clEnqueueNDRangeKernel(handle(), kernel.handle(), 1, nullptr, &global, &local, 0,
                                        nullptr, event),
        "launch a kernel");
}

Event Queue::launch_now(const Kernel& kernel, u32 groups, u32 team) const {
  Handle event = nullptr;
  launch(kernel, groups, team, &event);
  loader().clFlush(handle());
  return Event(event);
}

std::vector<DeviceFacts> Device::list() try {
  std::vector<DeviceFacts> list;
  for (Handle device : all_devices()) list.push_back(facts_of(device));
  return list;
} catch (const Absent&) {
  return {};
}

// Never destroyed: a driver may have shut down before this library's destructors run.
Device& Device::get(u32 number) {
  const std::vector<Handle>& handles = all_devices();
  if (handles.empty()) throw Absent("no OpenCL device was found");
  if (number >= handles.size()) {
    std::vector<std::string> names;
    for (const DeviceFacts& facts : list()) {
      names.push_back(number_text(names.size()) + " (" + facts.name + ")");
    }
    throw InputError("OpenCL has no `device` " + number_text(number) + "; give " +
                     joined(names, ", "));
  }
  static std::mutex mutex;
  static auto& devices = *new std::map<u32, Device*>;
  const std::scoped_lock lock(mutex);
  Device*& device = devices[number];
  if (device == nullptr) device = new Device(handles[number]);
  return *device;
}

Device::Device(Handle device)
    : facts(facts_of(device)),
      device_(device),
      context_(create("open the OpenCL device", loader().clCreateContext, nullptr, 1U, &device_,
                      nullptr, nullptr)) {}

Object Device::build(const std::string& text, bool resident) const {
  const char* start = text.c_str();
  Object program(
      create("make a program", loader().clCreateProgramWithSource, context_, 1U, &start, nullptr),
      loader().clReleaseProgram);
  const char* sharing = facts.major_version < 3 ? "-w -cl-std=CL2.0" : "-w -cl-std=CL3.0";
  const Code code = loader().clBuildProgram(program.get(), 1, &device_, resident ? sharing : "-w",
                                            nullptr, nullptr);
  if (code == build_program_failure) {
    throw BuildFailure(text_from([&](size_t bytes, void* to, size_t* needed) {
      loader().clGetProgramBuildInfo(program.get(), device_, program_build_log, bytes, to, needed);
    }));
  }
  check(code, "compile a stage");
  return program;
}

Kernel Device::kernel(const std::string& text, bool resident) {
  const std::scoped_lock lock(mutex_);
  auto program = programs_.find(text);
  if (program == programs_.end()) program = programs_.emplace(text, build(text, resident)).first;
  return Kernel(
      {create("make a kernel", loader().clCreateKernel, program->second.get(), "headrace_kernel"),
       loader().clReleaseKernel});
}

Queue Device::queue() const {
  return Queue({create("make a queue", loader().clCreateCommandQueue, context_, device_, u64{0}),
                [](Handle queue) {
                  loader().clFinish(queue);
                  loader().clReleaseCommandQueue(queue);
                }});
}

Object Device::buffer(u64 bytes, const u8* contents) const {
  const u64 flags = mem_read_write | (contents != nullptr ? mem_copy_host_ptr : 0);
  return {create("allocate a buffer", loader().clCreateBuffer, context_, flags, bytes,
                 const_cast<u8*>(contents)),
          loader().clReleaseMemObject};
}

// Drivers pin a buffer that they allocate for the host. It stays mapped, and no kernel sees it.
Memory Device::staging(u64 bytes) const {
  const Object buffer(create("allocate a buffer", loader().clCreateBuffer, context_,
                             mem_read_write | mem_alloc_host_ptr, bytes, nullptr),
                      loader().clReleaseMemObject);
  const Queue own = queue();
  void* mapped = create("map a buffer", loader().clEnqueueMapBuffer, own.handle(), buffer.get(), 1U,
                        map_read_write, size_t{0}, bytes, 0U, nullptr, nullptr);
  return {static_cast<u8*>(mapped), [buffer, own](u8* memory) {
            loader().clEnqueueUnmapMemObject(own.handle(), buffer.get(), memory, 0, nullptr,
                                             nullptr);
            own.finish();
          }};
}

Memory Device::allocate_svm(u64 bytes) const {
  void* memory = loader().clSVMAlloc(
      context_, mem_read_write | mem_svm_fine_grain_buffer | mem_svm_atomics, bytes, 0);
  if (memory == nullptr) throw Error("cannot share " + bytes_text(bytes) + " with " + facts.name);
  return {static_cast<u8*>(memory),
          [context = context_](u8* shared) { loader().clSVMFree(context, shared); }};
}

}  // namespace headrace::detail::opencl
