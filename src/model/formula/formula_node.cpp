// Reads the settings of a `formula` or a `select`, at the start and while it runs.
#include "model/formula/formula_node.hpp"

#include <cstring>

#include "base/settings.hpp"
#include "base/typed_array.hpp"
#include "model/formula/formula_code.hpp"
#include "model/formula/syntax.hpp"

namespace headrace::detail::model {
namespace formula {
namespace {

constexpr u32 max_live_values = 64;
constexpr u32 max_columns = 256;

const char* text_setting(bool selects) { return selects ? "where" : "formula"; }

// The inputs, by the names that their connections give.
std::vector<InputPort> ports_of(const std::string& node, const CodeRequest& request) {
  std::vector<InputPort> ports;
  for (const auto& [name, format] : request.inputs)
    ports.push_back({name, format, !request.held_inputs.contains(name)});
  for (const std::string& name : request.delayed_inputs) {
    if (request.inputs.contains(name)) continue;
    const auto known = request.delayed_formats.find(name);
    const bool is_known = known != request.delayed_formats.end();
    ports.push_back({name, is_known ? known->second : Format{}, false, !is_known});
  }
  if (ports.size() > max_input_ports) {
    refuse(node, "has " + number_text(ports.size()) + " inputs, past the limit of " +
                     number_text(max_input_ports) + "; split it into several nodes");
  }
  return ports;
}

// Columns of one type keep it. Others become the narrower float that holds them all.
void choose_columns(const std::string& node, const std::vector<std::string>& names,
                    Formula& formula) {
  const std::vector<Column>& all = formula.ports[0].format.element.columns;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(all, name, &Column::name);
    if (found == all.end()) {
      std::vector<std::string> known;
      for (const Column& column : all) known.push_back(column.name);
      refuse(node, "`columns` " + in_quotes(name) + " is not a column of its input, which has " +
                       printable(joined(known, ", ")) + suggestion(name, known));
    }
    formula.columns.push_back(*found);
  }
  if (names.empty()) return;
  if (formula.output_shape().samples() > max_samples) {
    refuse(node, "`columns` would make " + formula.output_shape().text() +
                     " values, past the limit of " + number_text(max_samples) + "; list fewer");
  }
  formula.column_type = formula.columns[0].dtype;
  if (std::ranges::count(formula.columns, formula.column_type, &Column::dtype) == std::ssize(names))
    return;
  formula.column_type = Dtype::float32;
  for (const Column& column : formula.columns) {
    if (dtype_info(column.dtype).is_complex) {
      refuse(node, "`columns` " + in_quotes(column.name) +
                       " is complex, and the others are not of its type; select it on its own");
    }
    if (size_of(column.dtype) >= 4 && column.dtype != Dtype::float32)
      formula.column_type = Dtype::float64;
  }
}

// The first of a setting's integers that float64 would round, if it has one.
std::optional<std::string> inexact_integer(const Value& value) {
  const auto is_rounded = [](long double number) { return double(number) != number; };
  if (const TypedArray* array = value.typed_array()) {
    const bool is_signed = array->dtype == Dtype::int64;
    for (u64 i = 0; (is_signed || array->dtype == Dtype::uint64) && i < array->count; ++i) {
      u64 bits = 0;
      std::memcpy(&bits, address_of(*array, i), sizeof bits);
      if (is_signed ? is_rounded(i64(bits)) : is_rounded(bits)) return text_at(*array, i);
    }
    return std::nullopt;
  }
  const std::string text = value.text();
  for (const std::string_view item : split(text, ",[]")) {
    if (is_rounded(to_number<i64>(item).value_or(0)) ||
        is_rounded(to_number<u64>(item).value_or(0)))
      return std::string(item);
  }
  return std::nullopt;
}

// Reads the files among a formula's live values, and checks what their arrays cannot.
class LiveValues {
 public:
  LiveValues(const Graph::Vertex& vertex, const Value::Table& with, ArrayLoader load_array)
      : load_array_(std::move(load_array)) {
    if (with.size() > max_live_values) {
      refuse(vertex.name, "`with` has " + number_text(with.size()) + " names, past the limit of " +
                              number_text(max_live_values));
    }
    for (const auto& [name, value] : with) {
      if (!is_name(name) || name.size() > 64 || name == "with") {
        refuse(vertex.name, "`with` " + in_quotes(name) +
                                " cannot be a name here; use up to 64 letters, digits and _");
      }
      const auto [entry, is_new] = first_.emplace(name, numbers_of(vertex, name, value, &files));
      if (!is_new) refuse(vertex.name, "`with` has " + in_quotes(name) + " twice; remove one");
      const TypedArray* array = entry->second.typed_array();
      declared.push_back({name, array != nullptr && dtype_info(array->dtype).is_complex});
    }
  }

  Settings translate(const Graph::Vertex& vertex, bool is_change) {
    Settings settings = vertex.settings;
    if (!is_change) {
      for (const LiveValue& value : declared) {
        if (!settings.contains(value.name)) continue;
        refuse(vertex.name,
               "`" + value.name + "` is a name under `with` too; remove or rename one");
      }
      settings.merge(first_);
    }
    for (const LiveValue& value : declared) {
      const auto given = settings.find(value.name);
      if (given == settings.end()) continue;
      given->second = numbers_of(vertex, value.name, given->second, nullptr);
      const auto inexact = meets_64_bit_integer ? inexact_integer(given->second) : std::nullopt;
      if (!inexact) continue;
      refuse(vertex.name,
             "`" + value.name + "` " + in_quotes(*inexact) +
                 " would be rounded to float64; write it in the formula, or send it "
                 "to an input of int64 with `hold`",
             given->second.line);
    }
    return settings;
  }

  std::vector<LiveValue> declared;
  std::vector<std::string> files;  // of the first values
  bool meets_64_bit_integer = false;

 private:
  Value numbers_of(const Graph::Vertex& vertex, const std::string& name, const Value& value,
                   std::vector<std::string>* paths) const {
    if (!names_file(value)) return value;
    if (value.text() == "true" || value.text() == "false") return value.text() == "true" ? 1 : 0;
    try {
      const LoadedArray loaded = load_array_(vertex, {.name = name.c_str()}, value);
      if (paths != nullptr) paths->push_back(loaded.path);
      return loaded.numbers;
    } catch (const NodeError& error) {
      refuse(vertex.name, "`" + name + "` " + error.details().problem, value.line);
    }
  }

  ArrayLoader load_array_;
  Settings first_;
};

Value::Table table_in(const std::string& node, const Value& with) {
  if (with.table() != nullptr) return *with.table();
  refuse(node,
         "`with` " + in_quotes(with.text()) + " is not a table; give one such as { gain = 2 }",
         with.line);
}

std::vector<std::string> names_in(const std::string& node, const Value& columns) {
  std::vector<std::string> names;
  const std::string text = columns.text();
  if (columns.list() != nullptr) {
    for (const Value& name : *columns.list()) names.push_back(name.text());
  } else {
    for (const std::string_view name : split(text, ",")) names.emplace_back(trimmed(name));
  }
  if (names.empty() || names.size() > max_columns) {
    refuse(node,
           "`columns` lists " + number_text(names.size()) + "; give from 1 to " +
               number_text(max_columns),
           columns.line);
  }
  return names;
}

// A change may name a live value alone, as `with.NAME`, or in a table `with`.
Settings flattened_change(const Graph::Vertex& vertex) {
  Settings settings;
  const auto add = [&](const std::string& name, const Value& value) {
    if (!settings.emplace(name, value).second)
      refuse(vertex.name, in_quotes(name) + " is set twice; remove one");
  };
  for (const auto& [key, value] : vertex.settings) {
    if (key == "with") {
      for (const auto& [name, inner] : table_in(vertex.name, value)) add(name, inner);
    } else {
      add(key.starts_with("with.") ? key.substr(5) : key, value);
    }
  }
  return settings;
}

NodeTypeInfo type_info(bool selects) {
  NodeTypeInfo info{"formula", "Works an expression out for each element",
                    {},        {"out"},
                    {},        {Backend::cuda, Backend::cpu}};
  if (selects) {
    info.name = "select";
    info.help = "Keeps the rows for which a condition holds";
    info.parameters = {{"where", "TEXT", "",
                        "The condition, as a formula, such as \"height > 200 and width < 9\"", ""},
                       {"columns", "NAME,...", "", "Gives only these, as rows of numbers", ""}};
  } else {
    info.parameters = {{"formula", "TEXT", "",
                        "As in Python, such as \"a - 0.5 * b\". Names are inputs, or their columns",
                        ""}};
  }
  info.parameters.push_back({"with", "{NAME = NUMBER,...|FILE, ...}", "",
                             "Further names, each a number or an array", "", true});
  return info;
}

FormulaSpec spec_of(const Graph::Vertex& vertex, bool selects) {
  FormulaSpec spec{.text = "True", .selects = selects};
  Binder binder(vertex);
  binder(spec.text, {text_setting(selects)});
  if (selects)
    binder.with_setting({"columns"},
                        [&](auto& value) { spec.columns = names_in(vertex.name, value); });
  binder.with_setting({"with"}, [&](auto& value) { spec.with = table_in(vertex.name, value); });
  Placement().parameters(binder);
  binder.finish();
  if (!vertex.settings.contains(text_setting(selects)) && spec.columns.empty()) {
    refuse(vertex.name, selects ? "needs a `where`, such as \"height > 200\", or `columns`"
                                : "needs a `formula`, such as \"2 * x + 1\"");
  }
  return spec;
}

FoundCode generate_node(const Graph::Vertex& vertex, const CodeRequest& request, bool selects) {
  FormulaSpec spec = spec_of(vertex, selects);
  const std::vector<ParameterInfo> own = type_info(selects).parameters;
  for (const auto& [name, value] : spec.with) {
    if (std::ranges::count(own, name, &ParameterInfo::name) != 0)
      refuse(vertex.name, "`with` " + in_quotes(name) + " is a setting's name; choose another");
  }
  FoundCode found = generate_from(spec, vertex, request);
  found.translate = [own, translate = std::move(found.translate)](Graph::Vertex given,
                                                                  bool is_change) {
    if (is_change) given.settings = flattened_change(given);
    for (const ParameterInfo& parameter : own) {
      if (given.settings.erase(parameter.name) == 0 || !is_change) continue;
      refuse(given.name, "`" + parameter.name +
                             "` is fixed while running; start a new run, and put what changes "
                             "under `with`");
    }
    return translate(given, is_change);
  };
  return found;
}

}  // namespace
}  // namespace formula

FoundCode generate_from(const FormulaSpec& spec, const Graph::Vertex& vertex,
                        const CodeRequest& request) {
  using namespace formula;
  const auto live = std::make_shared<LiveValues>(vertex, spec.with, request.load_array);
  Formula bound;
  try {
    bound = bind_formula(spec.text, ports_of(vertex.name, request), live->declared, spec.selects);
  } catch (const Mistake& mistake) {
    refuse(vertex.name,
           std::string("`") + text_setting(spec.selects) + "` " + mistake.describe(spec.text));
  }
  choose_columns(vertex.name, spec.columns, bound);
  live->meets_64_bit_integer = bound.has_64_bit_integer;
  return {code_for_cpu(bound),
          {.type = "Formula",
           .headers = {{"headrace/stages/model/elementwise.hpp", nullptr}},
           .path = "",
           .contents = "",
           .generated = text_for_gpu(bound),
           .is_generated = true},
          std::bind_front(&LiveValues::translate, live),
          live->files};
}

NodeTypeInfo formula_info() { return formula::type_info(false); }
NodeTypeInfo select_info() { return formula::type_info(true); }

FoundCode generate_formula(const Graph::Vertex& vertex, const CodeRequest& request) {
  return formula::generate_node(vertex, request, false);
}

FoundCode generate_select(const Graph::Vertex& vertex, const CodeRequest& request) {
  return formula::generate_node(vertex, request, true);
}

}  // namespace headrace::detail::model
