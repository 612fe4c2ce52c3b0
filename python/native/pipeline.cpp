// Binds pipelines, and converts Python's settings to `Value`s.
#include <bit>
#include <headrace/find_windows.hpp>
#include <headrace/model.hpp>

#include "native.hpp"

namespace headrace::python {
namespace {

Value::Table table_of(nb::handle table);

// Text comes as bytes, since a path need not be UTF-8.
std::string text_of(const nb::bytes& text) { return {text.c_str(), text.size()}; }

Value value_of(nb::handle value) {
  if (nb::isinstance<nb::bytes>(value)) return text_of(nb::borrow<nb::bytes>(value));
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (nb::isinstance<nb::dict>(value)) return table_of(value);
  if (nb::isinstance<nb::list>(value)) {
    Value::List list;
    for (const nb::handle item : value) list.push_back(value_of(item));
    return list;
  }
  // A `_settings.PlainArray`.
  const auto fields = nb::cast<nb::tuple>(value);
  return Value(TypedArray{Dtype(nb::cast<std::uint8_t>(fields[0])),
                          std::bit_cast<const void*>(nb::cast<std::uintptr_t>(fields[1])),
                          nb::cast<std::size_t>(fields[2]), nb::cast<std::uint32_t>(fields[3]),
                          nb::cast<bool>(fields[4])});
}

Value::Table table_of(nb::handle table) {
  Value::Table entries;
  for (const auto& [key, value] : nb::cast<nb::dict>(table)) {
    entries.emplace_back(nb::cast<std::string>(key), value_of(value));
  }
  return entries;
}

// Each one's name, its description, and the names of its settings that are lengths of time.
nb::list all_node_types() {
  nb::list types;
  for (const NodeTypeInfo& type : node_types()) {
    nb::list times;
    for (const ParameterInfo& one : type.parameters) {
      if (one.form == "TIME") times.append(one.name);
    }
    types.append(nb::make_tuple(type.name, to_text(type), times));
  }
  return types;
}

nb::list list_of(const std::vector<ModelTensor>& tensors) {
  nb::list list;
  for (const auto& [name, dtype, shape] : tensors)
    list.append(nb::make_tuple(nb::bytes(name.data(), name.size()), dtype, shape));
  return list;
}

nb::tuple tensors_of_model(nb::handle path, nb::handle state) {
  const std::string file = value_of(path).text();
  const Value pairs = value_of(state);
  ModelInfo info;
  {
    const WithoutGil released;
    info = model_info(file, pairs);
  }
  return nb::make_tuple(list_of(info.inputs), list_of(info.outputs));
}

}  // namespace

Settings settings_of(nb::handle settings) {
  const Value::Table table = table_of(settings);
  return {table.begin(), table.end()};
}

void bind_pipeline(nb::module_& module) {
  using Text = const std::string&;
  using End = const std::pair<std::string, std::string>&;
  nb::class_<HeldPipeline>(module, "Pipeline")
      .def(nb::init<>())
      .def_static("from_tree",
                  [](nb::handle tree, const nb::bytes& path) {
                    return HeldPipeline(pipeline_from(table_of(tree), text_of(path)));
                  })
      .def("add",
           [](HeldPipeline& self, Text name, Text type, nb::handle settings) {
             // The GIL guards the pipeline, so the arrays are copied before it is touched.
             Settings all = settings_of(settings);
             {
               const WithoutGil released;
               all = with_own_arrays(name, std::move(all));
             }
             self->pipeline.add(name, type, std::move(all));
           })
      .def("add_launched",
           [](HeldPipeline& self, Text name, nb::object call, nb::handle settings) {
             self->pipeline.add_launched(name, launch_function(std::move(call)),
                                         settings_of(settings));
           })
      .def("connect",
           [](HeldPipeline& self, End from, End to, std::uint32_t depth, std::uint8_t policy,
              bool delay, std::uint32_t window, std::uint32_t overlap, std::optional<bool> fuse,
              bool hold) {
             self->pipeline.connect({from.first, from.second}, {to.first, to.second},
                                    {depth, Policy(policy), delay, window, overlap, fuse, hold});
           })
      .def("add_process", [](HeldPipeline& self, Text name,
                             Text address) { self->pipeline.add_process(name, address); })
      .def("with_options",
           [](const HeldPipeline& self, nb::handle settings) {
             HeldPipeline copy(*self);
             copy->options = run_options_from(settings_of(settings), self->options);
             return copy;
           })
      .def("device", [](const HeldPipeline& self) { return self->options.device; })
      .def("check", [](const HeldPipeline& self, bool dot) {
        const WithoutGil released;
        return self->pipeline.check(self->options, dot ? PlanFormat::dot : PlanFormat::text);
      });

  module.def("node_types", all_node_types);
  module.def("model_info", tensors_of_model);
  module.def("find_windows", [](nb::handle reference, nb::handle settings) {
    const Value frame = value_of(reference);
    const Settings all = settings_of(settings);
    const WithoutGil released;
    return *find_windows(frame, all).array();
  });
}

}  // namespace headrace::python
