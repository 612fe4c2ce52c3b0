// Reads a sink's `park`, and checks it against the commands that the sink gets.
#include "nodes/park.hpp"

#include <headrace/stages/common/numbers.hpp>

#include "base/settings.hpp"
#include "base/typed_array.hpp"
#include "formats/array_file.hpp"

namespace headrace::detail {
namespace {

constexpr Parameter park_parameter{
    .name = "park",
    .help = "The last command, whenever the run ends: one number, or one for each element",
    .min = -largest,
    .max = largest};

}  // namespace

ParameterInfo park_info() { return info_of(park_parameter, {"NUMBER,...|FILE", ""}); }

std::vector<u8> take_park(Graph::Vertex& vertex, const Format& format, CheckedNode& sink) {
  std::vector<u8> record;
  Binder(vertex).with_setting(park_parameter, [&](const Value& value) {
    const std::optional<Dtype> dtype = dtype_of(format.element);
    if (!dtype || format.varies) {
      throw Unparsable{{},
                       "is for commands of a fixed count of numbers, but these are " +
                           format.text() + "; leave it out"};
    }
    const ArraySetting setting(vertex, park_parameter, value, read_array_file);
    sink.stage.array_files = setting.files;
    const TypedArray array = setting.parsed(*dtype);
    if (array.count != 1 && array.count != format.size()) {
      throw Unparsable{{},
                       "has " + counted(array.count, "number") + ", but a command has " +
                           number_text(format.size()) + "; give one, or one for each element"};
    }
    while (record.size() < format.bytes())
      record.insert(record.end(), address_of(array, 0), address_of(array, array.count));
  });
  vertex.settings.erase(park_parameter.name);
  return record;
}

}  // namespace headrace::detail
