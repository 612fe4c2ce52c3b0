// A formula whose names are bound to a node's inputs and live values, ready to become a stage.
#pragma once

#include "base/record_type.hpp"
#include "model/expression.hpp"

namespace headrace::detail::model::formula {

struct InputPort {
  std::string name;  // as its connection gives it
  Format format;
  bool is_joined = true;
  // It closes a loop, so its format is not known yet. It is taken to have the result's type.
  bool is_fed_back = false;
  // It may be shorter than the record, and then starts over as often as it takes.
  bool is_repeated = false;
};

// A name under `with`.
struct LiveValue {
  std::string name;
  bool is_complex = false;
};

// A real number within each element of a port or a live value.
struct Operand {
  u32 source;  // counts the ports, and then the live values
  u32 offset;
  Dtype dtype;

  bool operator==(const Operand&) const = default;
};

struct Formula {
  Dtype type_of(const LiveValue& value) const;
  // Whether the stage needs no more than a map has.
  bool is_map() const { return ports.size() == 1 && !may_flag && !selects; }
  bool is_divisible() const { return !is_map() && !selects && !varies && !ports[0].is_repeated; }
  // Whether a live value may differ from element to element.
  bool needs_index() const { return !live.empty() && (!varies || shape.extents.size() > 1); }
  Element output_element() const;
  Extents output_shape() const;

  std::vector<InputPort> ports;  // the first sets the pace
  std::vector<LiveValue> live;
  Extents shape;  // of the longest input
  bool varies = false;

  std::vector<Operand> operands;
  Expression expression;
  Dtype real = Dtype::float32;  // that the terms are worked out in
  std::array<u32, 2> result{};  // the terms that `elementwise::result` takes
  Dtype result_type = Dtype::float32;
  bool may_flag = false;
  bool has_64_bit_integer = false;

  // The result then says which of the first port's elements to keep.
  bool selects = false;
  std::vector<Column> columns;  // that are kept, as numbers; none for whole elements
  Dtype column_type = Dtype::float32;
};

// Throws `Mistake`.
Formula bind_formula(std::string_view text, std::vector<InputPort> ports,
                     std::vector<LiveValue> live, bool selects);

}  // namespace headrace::detail::model::formula
