// Describes a formula's stage to the planner, and checks that its inputs and arrays broadcast.
#include "model/formula/formula_code.hpp"

#include <cstring>

#include "base/text.hpp"

namespace headrace::detail::model::formula {
namespace {

// The shapes that repeat to fill a record: one value, and its last axes.
std::vector<Extents> repeating_shapes(const Formula& formula) {
  const std::vector<u64>& extents = formula.shape.extents;
  std::vector<Extents> shapes{{{1}}};
  for (u64 first = extents.size(); first-- > u64{formula.varies};) {
    const Extents last{{extents.begin() + i64(first), extents.end()}};
    if (last.samples() != shapes.back().samples()) shapes.push_back(last);
  }
  return shapes;
}

// A single row is as good as a flat list. So is a single column, unless it has a value for each
// row.
bool broadcasts(Shape given, const Formula& formula) {
  const Shape whole = formula.shape.shape();
  const bool is_flat = given.rows == 1 || whole.rows == 1 || whole.columns == 1 ||
                       (given.columns == 1 && given.rows != whole.rows);
  return (is_flat || given.columns == whole.columns) &&
         std::ranges::count(repeating_shapes(formula), given.size(), &Extents::samples) != 0;
}

// The text lasts until this thread's next call.
const char* refusal(const std::string& subject, Shape given, const Formula& formula) {
  thread_local std::string text;
  std::vector<std::string> shapes;
  for (const Extents& shape : repeating_shapes(formula)) shapes.push_back(shape.text());
  text = subject + " has " + (given.rows == 1 ? "" : number_text(given.rows) + "x") +
         number_text(given.columns) + " values, which do not fit the record; give " +
         joined(shapes, " or ");
  return text.c_str();
}

}  // namespace

FormulaCode::FormulaCode(Formula formula) : formula_(std::move(formula)) {
  for (const InputPort& port : formula_.ports) inputs.push_back({port.name, port.format.element});
  outputs = {{"out", formula_.output_element()}};
}

StageFacts FormulaCode::facts() const {
  const bool is_map = formula_.is_map();
  return {.bytes = std::max(u32(formula_.live.size() * sizeof(Array<u8>)), 1U),
          .is_map = is_map,
          .takes_index = is_map && formula_.needs_index(),
          .varies_in_count = formula_.selects || (formula_.varies && !is_map),
          .checks_sizes = true,
          .needs_shape = formula_.is_divisible(),
          .gives_axes = !is_map && !formula_.is_divisible(),
          .is_divisible = formula_.is_divisible()};
}

void FormulaCode::declare(void* stage, Declare& declare) const {
  for (u32 index = 0; index < formula_.live.size(); ++index) {
    const LiveValue& value = formula_.live[index];
    with_any_type(formula_.type_of(value), [&]<class T>(T /*number*/) {
      declare(static_cast<Array<T>*>(stage)[index],
              {.name = value.name.c_str(), .along = Along::input});
    });
  }
}

const char* FormulaCode::check(const void* stage, const RecordShape* shapes) const {
  for (u32 index = 0; index < formula_.ports.size(); ++index) {
    const InputPort& port = formula_.ports[index];
    const bool fits = port.format.varies
                          ? std::ranges::equal(std::span(port.format.shape.extents).subspan(1),
                                               std::span(formula_.shape.extents).subspan(1))
                          : broadcasts(shapes[index], formula_);
    if (!fits) return refusal("its input " + in_quotes(port.name), shapes[index], formula_);
  }
  for (u32 index = 0; index < formula_.live.size(); ++index) {
    const Array<u8> array = live_value(stage, index);
    const Shape shape = array.columns() == 0
                            ? Shape{1, array.size()}
                            : Shape{array.size() / array.columns(), array.columns()};
    if (array.size() == 0 || !broadcasts(shape, formula_))
      return refusal("`" + formula_.live[index].name + "`", shape, formula_);
  }
  return nullptr;
}

RecordShape FormulaCode::output_shape(const void* /*stage*/, RecordShape input,
                                      u32 /*port*/) const {
  return facts().gives_axes ? formula_.output_shape().shape() : input;
}

// A selection notes which elements pass.
StageMemory FormulaCode::memory(const void* /*stage*/, u32 size, Part /*part*/) const {
  return {.scratch = formula_.selects ? Scratch::bytes<u8>(size) : 0};
}

// Counts each term as a few operations, which suits a mixture of sums and functions.
u64 FormulaCode::operation_count(const void* /*stage*/, u32 size) const {
  return u64{2} * size * formula_.expression.terms.size();
}

Array<u8> FormulaCode::live_value(const void* stage, u32 index) {
  Array<u8> array;
  std::memcpy(&array, static_cast<const u8*>(stage) + index * sizeof array, sizeof array);
  return array;
}

}  // namespace headrace::detail::model::formula
