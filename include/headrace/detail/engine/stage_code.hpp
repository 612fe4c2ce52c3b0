// What the host knows of a stage and calls on it, without knowing its type. A user's header is
// built into a shared object with this file, which therefore uses neither Headrace's library nor
// the standard one.
#pragma once

#include <headrace/detail/engine/invoke_stage.hpp>
#include <headrace/detail/engine/lease.hpp>
#include <headrace/detail/stage/dtype_table.hpp>
#include <headrace/detail/stage/parameter.hpp>
#include <headrace/detail/team/multi_block_team.hpp>

namespace headrace::detail {

using HostTeam = MultiBlockTeam<Solo, Lease>;

// NOLINTBEGIN(*-virtual-class-destructor): these are never owned through their interface.

// The visitor that is passed to a stage's `parameters`.
class Declare {
 public:
  enum class Kind : u8 { truth, number, choice, limits, baseline, gate, button, ranges, array };

  template <class T>
  void operator()(T& member, const Parameter& parameter) {
    if constexpr (__is_enum(T)) {
      visit(&member, Kind::choice, headrace::dtype_of<__underlying_type(T)>(), parameter);
    } else if constexpr (Number<T>) {
      visit(&member, is_same<T, bool> ? Kind::truth : Kind::number, headrace::dtype_of<T>(),
            parameter);
    } else {
      visit(&member, kind_of(member), Dtype::uint8, parameter);
    }
  }

  template <class T>
  void operator()(Array<T>& member, const Parameter& parameter) {
    visit(&member, Kind::array, headrace::dtype_of<T>(), parameter);
  }

 private:
  // `dtype` is that of a number, a choice or an array's elements.
  virtual void visit(void* member, Kind kind, Dtype dtype, const Parameter& parameter) = 0;

  static Kind kind_of(const Limits& /*member*/) { return Kind::limits; }
  static Kind kind_of(const Baseline& /*member*/) { return Kind::baseline; }
  static Kind kind_of(const Gate& /*member*/) { return Kind::gate; }
  static Kind kind_of(const Button& /*member*/) { return Kind::button; }
  static Kind kind_of(const Ranges& /*member*/) { return Kind::ranges; }
};

// The allocator that is passed to a stage's `derive`.
class Derive {
 public:
  // Makes `member` an array of `size` zeros, and returns them for filling in. With `columns`, it is
  // a matrix.
  template <class T>
  T* operator()(Array<T>& member, u32 size, Along along = Along::nothing, u32 columns = 0) {
    return static_cast<T*>(make(&member, headrace::dtype_of<T>(), size, along, columns));
  }

 private:
  virtual void* make(void* member, Dtype dtype, u32 size, Along along, u32 columns) = 0;
};

// A visitor that is called for each port in order, and after each for its element's columns.
class PortLister {
 public:
  // With no `name`, the port has the one that the stage's facts give it.
  virtual void port(bool is_input, u32 element_bytes, const char* name) = 0;
  virtual void column(const char* name, Dtype dtype, u32 offset) = 0;
};

// What is known of a stage from its type alone.
struct StageFacts {
  const char* help = "";
  const char* input_names = "";  // joined by '|'
  const char* output_names = "";
  const char* opencl = nullptr;  // its body in OpenCL C
  u32 bytes = 0;
  u32 state_bytes = 0;
  u32 kept_element_bytes = 0;
  u32 min_samples = 0;
  u32 threads = 0;  // these two are 0 unless it asks for a number
  u32 blocks = 0;
  bool is_map = false;
  bool is_generic = false;
  bool takes_index = false;
  bool varies_in_count = false;
  bool lists_outputs = false;  // it takes `Outs`: its one listed port stands for `output_count`
  bool checks_sizes = false;
  bool takes_context = false;
  bool takes_shared_memory = false;
  bool needs_shape = false;
  bool needs_axes = false;
  bool gives_axes = false;
  bool is_divisible = false;
  bool exchanges = false;
  bool gives_last_result = false;
  bool is_cuda_only = false;
};

// Such a stage's function is never compiled for the CPU.
template <class Stage>
concept CudaOnly = requires { requires bool(Stage::cuda_only); };

// The bytes of working memory that one call of a stage needs.
struct StageMemory {
  u64 scratch = 0;
  u64 shared = 0;
  u64 exchanged = 0;  // in its longest array
  u64 broadcast = 0;  // by each block, in its longest broadcast

  bool fits_in(const StageMemory& other) const {
    return scratch <= other.scratch && shared <= other.shared && exchanged <= other.exchanged &&
           broadcast <= other.broadcast;
  }
};

// Calls a stage's functions without knowing its type. Each `stage` points at the struct itself.
// `size` and `input` describe its first input.
class StageCode {
 public:
  virtual StageFacts facts() const = 0;
  virtual void list_ports(PortLister& /*lister*/) const {}
  virtual void construct(void* /*stage*/) const {}
  virtual void construct_state(void* /*state*/) const {}
  virtual void declare(void* /*stage*/, Declare& /*declare*/) const {}

  // The defaults suit a stage that gives what it takes, and needs nothing.
  virtual const char* check(const void* /*stage*/, const RecordShape* /*inputs*/) const {
    return nullptr;
  }
  virtual void derive(void* /*stage*/, RecordShape /*input*/, Derive& /*derive*/) const {}
  virtual u32 output_count(const void* /*stage*/) const { return 1; }
  virtual RecordShape output_shape(const void* /*stage*/, RecordShape input, u32 /*port*/) const {
    return input;
  }
  virtual u32 output_full_scale(const void* /*stage*/, u32 /*input*/) const { return 0; }
  virtual u32 planes(const void* /*stage*/, u32 /*port*/) const { return 1; }
  virtual u32 items(const void* /*stage*/, RecordShape input) const { return input.size(); }
  virtual Range reads(const void* /*stage*/, Part part) const { return part.items; }
  virtual StageMemory memory(const void* /*stage*/, u32 /*size*/, Part /*part*/) const {
    return {};
  }
  virtual u32 kept_size(const void* /*stage*/, u32 /*size*/) const { return 0; }
  virtual u64 operation_count(const void* /*stage*/, u32 /*size*/) const { return 0; }
  virtual u32 lead_samples(const void* /*stage*/) const { return 0; }

  // Comes before `run`, if an input has raw samples.
  virtual void flag_samples(const void* /*stage*/, const HostTeam& /*team*/, Call& /*call*/,
                            const StageHeader& /*stage_header*/) const {}
  virtual void run(const void* stage, const HostTeam& team, Call& call,
                   const StageHeader& stage_header) const = 0;
};

// NOLINTEND(*-virtual-class-destructor)

}  // namespace headrace::detail
