// The `taper` node: a formula that multiplies each row of a record by a window.
#include <cmath>

#include "api/stages/spectra/nodes.hpp"
#include "api/stages/spectra/windows.hpp"
#include "base/typed_array.hpp"
#include "model/formula/formula_node.hpp"

namespace headrace::detail {
namespace {

constexpr Parameter taper_kind{
    .name = "kind",
    .help = "A window of scipy.signal.get_window, such as hann or kaiser,8.6, or its values",
    .min = -largest,
    .max = largest};

// A file's name has a dot or a slash before any comma, and a window's has neither.
bool names_window(const Value& value) {
  const Value::List* list = value.list();
  const Value& first = list != nullptr && !list->empty() ? list->front() : value;
  return names_file(first) && split(first.text(), ",")[0].find_first_of("./") == std::string::npos;
}

// Turns a node's `kind` into the formula's array.
class TaperWindow {
 public:
  TaperWindow(const Format& input, ArrayLoader load_array)
      : shape_(input.shape.shape()), load_array_(std::move(load_array)) {}

  // Empty if the vertex has no `kind`.
  std::optional<Value> given_to(const Graph::Vertex& vertex,
                                std::vector<std::string>* files = nullptr) const {
    std::optional<Value> window;
    Binder(vertex).with_setting(taper_kind, [&](const Value& value) {
      if (names_window(value)) {
        window = named(value.text());
        return;
      }
      const ArraySetting array(vertex, taper_kind, value, load_array_);
      if (files != nullptr) *files = array.files;
      window = checked(array.parsed(Dtype::float64));
    });
    return window;
  }

  Value named(const std::string& kind) const { return window_of(kind, shape_.columns); }

 private:
  Value checked(TypedArray array) const {
    const u32 frame_rows = shape_.axes.count > 1 ? shape_.axes[shape_.axes.count - 2] : 1;
    const bool is_list = array.columns <= 1 || array.columns == array.count;
    if (is_list && array.count == shape_.columns) {
      array.columns = 0;
    } else if (array.columns != shape_.columns || array.count != u64{frame_rows} * shape_.columns) {
      const std::string rows = is_list ? "" : number_text(array.count / array.columns) + "x";
      throw Unparsable{{},
                       "has " + rows + number_text(is_list ? array.count : array.columns) +
                           " values, but a signal has " + counted(shape_.columns, "sample") +
                           "; give one for each, or a window's name such as hann"};
    }
    return Value(array);
  }

  RecordShape shape_;
  ArrayLoader load_array_;
};

FoundCode find_taper(const Graph::Vertex& vertex, const CodeRequest& request) {
  const Format& input = request.inputs.begin()->second;
  if (!dtype_of(input.element)) return {};
  if (input.varies) {
    refuse(vertex.name, "needs records of one length, but gets " + input.text() +
                            "; connect an output whose count is fixed");
  }
  check_points(vertex, 1, input.size());
  const TaperWindow window(input, request.load_array);
  std::vector<std::string> files;
  const std::optional<Value> given = window.given_to(vertex, &files);
  const Value first = given ? *given : window.named("hann");

  CodeRequest unnamed = request;
  unnamed.inputs = {{"in", input}};
  unnamed.delayed_inputs = {};
  FoundCode found = model::generate_from({"x * kind", {{"kind", first}}}, vertex, unnamed);
  found.files = files;
  // A finite window makes no NaN, so the next stage need not look for one.
  found.source.is_generated = false;
  found.translate = [window, translate = std::move(found.translate)](Graph::Vertex own,
                                                                     bool is_change) {
    const std::optional<Value> changed = is_change ? window.given_to(own) : std::nullopt;
    own.settings.erase("kind");
    if (changed) own.settings.emplace("kind", *changed);
    return translate(own, is_change);
  };
  return found;
}

}  // namespace

NodeType taper_type() {
  NodeTypeInfo info{"taper", "Multiplies each signal by a window, before a Fourier transform",
                    {"in"},  {"out"},
                    {},      {Backend::cuda, Backend::cpu}};
  info.parameters = {{"kind", "NAME|NUMBER,...|FILE", "", taper_kind.help, "hann", true}};
  return with_use(RecordUse::as_next_node, {info, {}, find_taper, {}});
}

}  // namespace headrace::detail
