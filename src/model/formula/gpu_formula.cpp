// Writes a formula's struct for the GPU. No text of the user's goes into it.
#include <numeric>

#include "base/text.hpp"
#include "base/typed_array.hpp"
#include "model/formula/formula_code.hpp"

namespace headrace::detail::model::formula {
namespace {

std::string type_text(Dtype type) { return std::string(dtype_info(type).cpp_type); }

std::string type_text(const Element& element) {
  if (const std::optional<Dtype> dtype = dtype_of(element)) return type_text(*dtype);
  u64 alignment = 1;
  for (const Column& column : element.columns)
    alignment = std::max<u64>(alignment, size_of(part_type(column.dtype)));
  alignment = std::gcd(alignment, element.bytes);
  return "elementwise::Row<u" + number_text(8 * alignment) + ", " +
         number_text(element.bytes / alignment) + ">";
}

std::string field_text(Dtype type, u64 offset, const std::string& element) {
  return "elementwise::field<" + type_text(type) + ", " + number_text(offset) + ">(" + element +
         ")";
}

// `value` takes element i of each port.
std::string value_function(const Formula& formula) {
  const std::string result = type_text(formula.result_type);
  std::string text = "HEADRACE_FN " + result + " value(u32 i, u32& doubts";
  for (u32 port = 0; port < formula.ports.size(); ++port)
    text += ", " + type_text(formula.ports[port].format.element) + " x" + number_text(port);
  text += ") const {\n";
  for (u32 index = 0; index < formula.live.size(); ++index) {
    text += "const auto x" + number_text(formula.ports.size() + index) +
            " = elementwise::repeated(with" + number_text(index) + ", i);\n";
  }
  const auto leaf = [&](const Term& term, const std::string& /*index*/) {
    const auto [source, offset, dtype] = formula.operands[term.operand];
    return field_text(dtype, offset, "x" + number_text(source));
  };
  return text + statements_of(formula.expression, "t", leaf) + "return elementwise::result<" +
         result + ">(t" + number_text(formula.result[0]) + ", t" + number_text(formula.result[1]) +
         ", doubts);\n}\n";
}

std::string map_function(const Formula& formula) {
  return "HEADRACE_FN " + type_text(formula.result_type) + " map(" +
         type_text(formula.ports[0].format.element) + " x" +
         (formula.needs_index() ? ", u32 i" : "") + ") const {\nu32 doubts = 0;\nreturn value(" +
         (formula.needs_index() ? "i" : "0") + ", doubts, x);\n}\n";
}

std::string size_function(const Formula& formula) {
  if (formula.is_divisible())
    return "HEADRACE_FN static Range reads(Part part) { return part.items; }\n";
  return std::string("HEADRACE_FN static u32 ") +
         (formula.selects || formula.varies ? "max_" : "") + "output_size(u32) { return " +
         number_text(formula.output_shape().samples()) + "; }\n";
}

// The body of a function that writes `row` as row `at` of a selection.
std::string row_writer(const Formula& formula) {
  std::string text = formula.columns.empty() ? "out[at] = row;\n" : "";
  for (u32 index = 0; index < formula.columns.size(); ++index) {
    const Column& column = formula.columns[index];
    text += "out[at * " + number_text(formula.columns.size()) + " + " + number_text(index) +
            "] = elementwise::column_as<" + type_text(formula.column_type) + ">(" +
            field_text(column.dtype, column.offset, "row") + ", doubts);\n";
  }
  return text;
}

std::string run_function(const Formula& formula) {
  std::string parameters;
  std::string elements;
  std::string count =
      "u32 count = " + (formula.varies ? "in0.size()" : number_text(formula.shape.samples())) +
      ";\n";
  for (u32 index = 0; index < formula.ports.size(); ++index) {
    const InputPort& port = formula.ports[index];
    const std::string name = "in" + number_text(index);
    parameters += ", In<" + type_text(port.format.element) + "> " + name;
    elements += port.is_repeated ? ", elementwise::repeated(" + name + ", i)"
                                 : ", " + name + "[i - " + name + ".offset()]";
    if (index > 0 && port.format.varies)
      count += "out.flag(elementwise::cut_to(count, " + name + ".size()));\n";
  }
  const std::string text =
      "template <class Team>\nHEADRACE_FN void run(Team team" + parameters + ", Out<" +
      type_text(formula.output_element()) + "> out" +
      (formula.is_divisible() ? ", Part part" : "") +
      (formula.selects ? ", Scratch& scratch" : "") + ") const {\n" + count +
      "const auto value_at = [&](u32 i, u32& doubts) { return value(i, doubts" + elements +
      "); };\n";
  if (formula.selects) {
    return text + "elementwise::select(team, in0, count, " +
           number_text(std::max<u64>(formula.columns.size(), 1)) +
           ", out, scratch, value_at, [&](auto row, u32 at, u32& doubts) {\n" +
           row_writer(formula) + "});\n}\n";
  }
  return text + (formula.varies ? "out.resize(count);\n" : "") + "elementwise::fill<" +
         (formula.may_flag ? "true" : "false") + ">(team, " +
         (formula.is_divisible() ? "part.items.first" : "0") + ", out, value_at);\n}\n";
}

}  // namespace

std::string text_for_gpu(const Formula& formula) {
  std::string text = "struct Formula {\nusing Real = " + type_text(formula.real) + ";\n";
  for (u32 index = 0; index < formula.live.size(); ++index)
    text += "Array<" + type_text(formula.type_of(formula.live[index])) + "> with" +
            number_text(index) + ";\n";
  return text + value_function(formula) +
         (formula.is_map() ? map_function(formula)
                           : size_function(formula) + run_function(formula)) +
         "};\n";
}

}  // namespace headrace::detail::model::formula
