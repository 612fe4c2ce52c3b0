// A network as a list of steps of one kind. Layers, poolings, normalisations and activations are
// all such steps, and data movers are only the layouts by which a step reads.
#pragma once

#include <algorithm>
#include <compare>
#include <headrace/detail/stage/dtype_table.hpp>
#include <optional>
#include <stdexcept>

#include "model/expression.hpp"

namespace headrace::detail::model {

// A float holds every place in a program's memory exactly.
inline constexpr u64 max_run_time_values = u64{1} << 24;
inline constexpr u64 max_constant_values = u64{1} << 27;
inline constexpr u32 max_steps = 8192;

// Says what is wrong with a model, in words that follow the name of the node at fault.
struct ModelError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Dims = std::vector<i64>;

// Maps the numbers from 0 to offsets, as the digits of a number with a base for each axis do. The
// slowest axis comes first. No axis has length 1, and no two neighbours could be one.
struct Layout {
  struct Axis {
    u32 length;
    i64 stride;
    auto operator<=>(const Axis&) const = default;
  };

  // Adds a faster axis.
  void append(u32 length, i64 stride);
  i64 at(u64 index) const;
  // `at` of `count` numbers from `first`.
  std::vector<i32> offsets(u32 first, u32 count) const;
  bool varies() const;
  bool is_dense() const { return axes.empty() || (axes.size() == 1 && axes[0].stride == 1); }
  auto operator<=>(const Layout&) const = default;

  std::vector<Axis> axes;
};

// The layout whose offsets these are, less the first. Empty if there is none.
std::optional<Layout> layout_of(std::span<const i32> offsets);

// Axes that several layouts of one size share, with each layout's stride along each.
struct Nest {
  Dims lengths;
  std::vector<Dims> strides;  // by layout
  auto operator<=>(const Nest&) const = default;
};

// Empty if the layouts' axes cut across one another.
std::optional<Nest> nest_of(const std::vector<Layout>& layouts, u64 size);

// Where a block's part of `size` values starts. The last blocks' parts overlap the one before, so
// that all are equally long.
inline u32 first_of_part(u32 block, u32 each, u32 size) {
  return std::min(block * each, size - each);
}

struct Buffer {
  enum class Kind : u8 { constant, input, computed };

  Kind kind = Kind::computed;
  u32 size = 0;
  std::vector<double> values = {};  // if it is constant
  u32 at = 0;                       // otherwise: its place in a block's memory, once it has one
  u32 held = 0;                     // if a block holds only its own part: how long that is

  // Where its first value would lie in this block's memory.
  i64 start_in(u32 block) const {
    return held == 0 ? at : i64{at} - first_of_part(block, held, size);
  }
};

// For result i and summand k of a step, the value at `offset + kept.at(i) + summed.at(k)`.
struct Operand {
  u32 buffer = 0;
  i64 offset = 0;
  Layout kept = {};
  Layout summed = {};
  u32 reach = 0;  // the greatest index that a lookup adds

  // The least and the greatest offset that it reads.
  std::pair<i64, i64> span() const;
  auto operator<=>(const Operand&) const = default;
};

// An expression with its operands. Its value is that of its last term.
struct Computation {
  Expression expression;
  std::vector<Operand> operands;

  bool operator==(const Computation&) const = default;
};

struct Place {
  u32 buffer;
  u32 index;
  bool operator==(const Place&) const = default;
};

// For each i below `size`:
//
//   total     = `summand` for (i, 0), (i, 1), ... (i, depth - 1), combined by `combine`
//   output[i] = `result` for i, which may use the total
struct Step {
  u32 output = 0;  // a buffer
  u32 size = 0;
  u32 depth = 0;         // with 0 there is no summand and no total
  Op combine = Op::add;  // or `multiply`, `minimum` or `maximum`
  Computation summand;
  Computation result;
  // If there are any, the step only copies a value from each. They lie in one buffer, or in
  // computed ones, or at a number that fills gaps. Distributing a program turns them into a lookup.
  std::vector<Place> places;
  std::vector<u32> gathered;  // the buffers of those places, from then on
  std::string name;           // of the model's node

  // Whether the summand is operand 0 times operand 1, and is added up.
  bool is_product() const;
  // The summand's, and then the result's.
  std::vector<Operand> operands() const;
  // The buffers that it reads, each once.
  std::vector<u32> sources() const;
  // The axes that its operands share, among its results and among its summands.
  std::optional<Nest> kept_nest() const;
  std::optional<Nest> summed_nest() const;
};

// One of a model's inputs or outputs. Its buffer holds its values in order.
struct ProgramPort {
  std::string name;
  Dims shape;
  Dtype type;
  u32 buffer;
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<ProgramPort> inputs;
  std::vector<ProgramPort> outputs;
  bool has_doubles = false;  // a computed tensor is float64, or has integers that need it

  bool is_constant(u32 buffer) const { return buffers[buffer].kind == Buffer::Kind::constant; }
  // Whether the step is a product with a constant: a layer of the network.
  bool is_layer(const Step& step) const {
    return step.is_product() && is_constant(step.summand.operands[0].buffer);
  }
};

}  // namespace headrace::detail::model
