// Compiles the `convert` stage for each pair of sample types.
#include <headrace/stages/basic/convert.hpp>

#include "api/stages/built_in.hpp"
#include "backend/compiler_text.hpp"

namespace headrace::detail {
namespace {

struct Conversion {
  const StageCode* code;
  Dtype to;
};

// The list of types is in the order of `ConvertSettings::Type`.
template <class From, class... To>
Conversion conversion(ConvertSettings::Type to, Types<To...> /*types*/) {
  const Conversion all[] = {{code_of<Convert<From, To>, void>(), headrace::dtype_of<To>()}...};
  return all[u32(to)];
}

FoundCode find_convert(const Graph::Vertex& vertex, const Element& element) {
  const std::optional<Dtype> from = dtype_of(element);
  if (!from) return {};
  const ConvertSettings::Type to = selector_settings<ConvertSettings>(vertex).to;
  const Conversion found = with_type(
      *from, [&]<class From>(From /*sample*/) { return conversion<From>(to, UsualSamples{}); });
  const std::string type =
      "headrace::Convert<" + type_name(from) + ", " + type_name(found.to) + ">";
  return {found.code, {type, {{"headrace/stages/basic/convert.hpp", nullptr}}, "", ""}};
}

}  // namespace

NodeType convert_type() {
  return type_with_variants("convert", find_convert, element_of(Dtype::int16));
}

}  // namespace headrace::detail
