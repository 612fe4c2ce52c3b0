// Finds what each name of a formula stands for, lowers the formula, and chooses its types.
#include "model/formula/formula.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "base/text.hpp"
#include "model/formula/functions.hpp"
#include "model/formula/syntax.hpp"

namespace headrace::detail::model::formula {
namespace {

// A connection in the middle of a chain may name the node's output instead.
bool is_unnamed(const InputPort& port) { return port.name == "in" || port.name == "out"; }

template <class T>
bool fits_in(const Quantity& a) {
  return a.least >= Bound{std::numeric_limits<T>::min()} &&
         a.most <= Bound{std::numeric_limits<T>::max()};
}

// The first port sets the pace, and has the record's length if it can. A selection's has the rows.
void order_ports(Formula& formula) {
  const auto extent_of = [](const InputPort& port) {
    return std::tuple(!port.is_fed_back, port.format.varies, port.format.size(),
                      port.format.shape.extents.size());
  };
  std::vector<InputPort>& ports = formula.ports;
  const Format longest = std::ranges::max(ports, {}, extent_of).format;
  formula.shape = longest.shape;
  formula.varies = longest.varies;
  for (InputPort& port : ports) {
    port.is_repeated = port.is_fed_back || (formula.varies ? !port.format.varies
                                                           : port.format.size() != longest.size());
  }
  std::ranges::stable_sort(ports, std::greater{}, [&](const InputPort& port) {
    return std::tuple(port.is_joined, formula.selects && is_unnamed(port), extent_of(port));
  });
  if (!formula.selects) return;
  const bool is_clear =
      is_unnamed(ports[0]) || std::ranges::none_of(std::span(ports).subspan(1), [](auto& port) {
        return port.is_joined && !port.is_repeated;
      });
  if (!is_clear || ports[0].is_repeated) {
    throw Mistake{"cannot tell which input has the rows",
                  "connect the longest with no port's name, no `hold` and no `delay`"};
  }
}

class Lowering {
 public:
  Lowering(const std::vector<SyntaxNode>& nodes, Formula formula)
      : nodes_(nodes), formula_(std::move(formula)) {
    for (u32 index = 0; index < formula_.ports.size(); ++index) {
      const InputPort& port = formula_.ports[index];
      const bool is_plain = dtype_of(port.format.element).has_value();
      for (const Column& column : port.format.element.columns) {
        const Operand operand{index, u32(column.offset), column.dtype};
        if (!is_plain) meanings_.emplace(column.name, operand);
        if (!is_unnamed(port))
          meanings_.emplace(port.name + (is_plain ? "" : "." + column.name), operand);
      }
    }
    for (u32 index = 0; index < formula_.live.size(); ++index)
      meanings_.emplace(formula_.live[index].name,
                        Operand{u32(formula_.ports.size()) + index, 0, {}});
  }

  Formula lower() && {
    name_the_unnamed();
    std::vector<Quantity> quantities;
    for (const SyntaxNode& node : nodes_) {
      try {
        quantities.push_back(quantity_of(node, quantities));
      } catch (Mistake& mistake) {
        mistake.at = node.at;
        throw;
      }
    }
    check_all_used();
    set_result(formula_.selects ? is_true(quantities.back()) : quantities.back());
    return std::move(formula_);
  }

 private:
  Scalar number(double value) { return {&draft_, draft_.expression.number(value)}; }

  std::vector<std::string> known_names() const {
    std::vector<std::string> names;
    for (const auto& [name, operand] : meanings_) names.push_back(name);
    return names;
  }

  // A plain input with no port's name takes the name that means nothing else. Of several such, the
  // first that does not look like a slip of the pen is the input, and the next is the mistake.
  void name_the_unnamed() {
    const auto port = std::ranges::find_if(formula_.ports, is_unnamed);
    if (port == formula_.ports.end() || !dtype_of(port->format.element)) return;
    const std::vector<std::string> known = known_names();
    std::vector<std::string> free;
    for (const SyntaxNode& node : nodes_) {
      if (node.kind == SyntaxNode::Kind::name && is_name(node.name) &&
          !meanings_.contains(node.name) && !constant_named(node.name, number(0)))
        free.push_back(node.name);
    }
    if (free.empty()) return;
    const auto unlike = std::ranges::find_if(
        free, [&](const std::string& name) { return suggestion(name, known).empty(); });
    meanings_.emplace(
        unlike != free.end() ? *unlike : free[0],
        Operand{u32(port - formula_.ports.begin()), 0, *dtype_of(port->format.element)});
  }

  [[noreturn]] void refuse_name(const std::string& name) const {
    std::vector<std::string> names = known_names();
    std::string cure = "connect an input to that port, or give it under `with`";
    if (!names.empty()) cure = "it knows " + printable(joined(names, ", ")) + ", so " + cure;
    std::ranges::copy(constant_names(), std::back_inserter(names));
    const std::string last = name.substr(name.rfind('.') + 1);
    std::string nearest = suggestion(name, names);
    if (nearest.empty()) nearest = suggestion(last, names);
    if (last != name && (last == "real" || last == "imag")) nearest = "write " + last + "(z)";
    throw Mistake{"has the unknown name " + in_quotes(name), nearest.empty() ? cure : nearest};
  }

  Scalar operand(Operand wanted) {
    std::vector<Operand>& operands = formula_.operands;
    const auto index = u32(std::ranges::find(operands, wanted) - operands.begin());
    if (index == operands.size()) operands.push_back(wanted);
    return {&draft_, draft_.expression.operand(index)};
  }

  // The type and offset of a live value's operands are settled with the formula's own type.
  Quantity named(const std::string& name) {
    if (!meanings_.contains(name)) {
      const std::optional<Quantity> constant = constant_named(name, number(0));
      if (!constant) refuse_name(name);
      return *constant;
    }
    if (meanings_.count(name) > 1) {
      throw Mistake{"has two meanings for " + in_quotes(name),
                    "rename one, or write a column as PORT." + printable(name)};
    }
    const Operand whole = meanings_.find(name)->second;
    used_.insert(whole.source);
    const auto part = [&](Dtype dtype, u32 offset) {
      return operand({whole.source, whole.offset + offset, dtype});
    };
    if (whole.source < formula_.ports.size()) return input_of(whole.dtype, part);
    return formula_.live[whole.source - formula_.ports.size()].is_complex
               ? complex(part({}, 0), part({}, 1), {})
               : real(part({}, 0), {});
  }

  Quantity quantity_of(const SyntaxNode& node, const std::vector<Quantity>& earlier) {
    switch (node.kind) {
      case SyntaxNode::Kind::integer: return whole_number(number(0), node.integer);
      case SyntaxNode::Kind::real: return real(number(node.real), {});
      case SyntaxNode::Kind::imaginary: return complex(number(0), number(node.real), {});
      case SyntaxNode::Kind::name: return named(node.name);
      case SyntaxNode::Kind::call: break;
    }
    std::vector<Quantity> arguments;
    for (const u32 argument : node.arguments) arguments.push_back(earlier[argument]);
    return call_function(node.name, arguments);
  }

  // The first input may only set the pace, or bring the rows.
  void check_all_used() const {
    const std::vector<InputPort>& ports = formula_.ports;
    for (u32 source = 0; source < ports.size() + formula_.live.size(); ++source) {
      if (used_.contains(source)) continue;
      if (source >= ports.size()) {
        throw Mistake{"does not use " + in_quotes(formula_.live[source - ports.size()].name),
                      "remove it from `with`"};
      }
      if (source == 0) continue;
      throw Mistake{"does not use its input " + in_quotes(ports[source].name),
                    "remove that connection"};
    }
  }

  // An integer that may pass 64 bits is a float64, unless it comes from integers of that size.
  static Dtype type_for(const Quantity& result) {
    const bool is_wide = result.origin.width == Width::float64;
    switch (result.kind) {
      case Kind::truth: return Dtype::uint8;
      case Kind::real: return is_wide ? Dtype::float64 : Dtype::float32;
      case Kind::complex: return is_wide ? Dtype::complex128 : Dtype::complex64;
      case Kind::integer: break;
    }
    if (fits_in<i32>(result)) return Dtype::int32;
    if (fits_in<i64>(result)) return Dtype::int64;
    if (!fits_in<u64>(result) && !result.origin.has_64_bit_integer) return Dtype::float64;
    return result.least >= 0 ? Dtype::uint64 : Dtype::int64;
  }

  void set_result(const Quantity& result) {
    const Dtype type = formula_.result_type = type_for(result);
    const bool is_long = formula_.has_64_bit_integer = result.origin.has_64_bit_integer;
    const bool is_integer = result.is_whole() && type != Dtype::float64;
    const bool keeps_second = is_integer || is_long || result.kind == Kind::complex;
    formula_.may_flag =
        is_integer ? result.origin.may_fail || !(fits_in<i64>(result) || fits_in<u64>(result))
                   : is_long && result.has_rest();
    draft_.needs_doubles |= result.is_whole() && result.reach() >= 0x1p24;
    formula_.real = draft_.needs_doubles ? Dtype::float64 : Dtype::float32;
    formula_.result = {(is_integer ? result.value : real_part(result)).place,
                       (keeps_second ? result.second : number(0)).place};
    formula_.expression = finish(draft_, formula_.result);
    for (Operand& operand : formula_.operands) {
      if (operand.source >= formula_.ports.size())
        operand = {operand.source, operand.offset * size_of(formula_.real), formula_.real};
    }
  }

  const std::vector<SyntaxNode>& nodes_;
  Formula formula_;
  Draft draft_;
  std::multimap<std::string, Operand> meanings_;
  std::set<u32> used_;  // sources
};

}  // namespace

Dtype Formula::type_of(const LiveValue& value) const {
  if (!value.is_complex) return real;
  return real == Dtype::float32 ? Dtype::complex64 : Dtype::complex128;
}

Element Formula::output_element() const {
  if (!selects) return detail::element_of(result_type);
  return columns.empty() ? ports[0].format.element : detail::element_of(column_type);
}

Extents Formula::output_shape() const {
  if (!selects) return shape;
  return columns.empty() ? Extents{{shape.samples()}} : Extents{{shape.samples(), columns.size()}};
}

// What comes back round a loop is first taken for a float, and then for what that gives.
Formula bind_formula(std::string_view text, std::vector<InputPort> ports,
                     std::vector<LiveValue> live, bool selects) {
  const std::vector<SyntaxNode> nodes = parse_formula(text);
  Formula unbound;
  unbound.ports = std::move(ports);
  unbound.live = std::move(live);
  unbound.selects = selects;
  order_ports(unbound);
  const auto lowered_with = [&](Dtype fed_back) {
    for (InputPort& port : unbound.ports) {
      if (port.is_fed_back) port.format.element = detail::element_of(fed_back);
    }
    return Lowering(nodes, unbound).lower();
  };
  const Formula formula = lowered_with(Dtype::float32);
  const bool has_loop = std::ranges::any_of(unbound.ports, &InputPort::is_fed_back);
  return has_loop && !selects ? lowered_with(formula.result_type) : formula;
}

}  // namespace headrace::detail::model::formula
