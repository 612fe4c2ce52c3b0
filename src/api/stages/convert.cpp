// Compiles the `convert` stage for each pair of sample types.
#include <headrace/stages/basic/convert.hpp>

#include "api/stages/built_in.hpp"
#include "backend/compiler_text.hpp"

namespace headrace::detail {
namespace {

struct Conversion {
  const StageCode* code;  // null from a complex type to a real one
  Dtype to;
};

// In the order of `ConvertSettings::Type`.
using ConvertedTypes = Types<i8, u8, i16, u16, i32, u32, float, double, f16, c64, c128>;

template <class From, class To>
const StageCode* conversion_code() {
  if constexpr (is_complex<To> || !is_complex<From>) return code_of<Convert<From, To>, void>();
  return nullptr;
}

template <class From, class... To>
Conversion conversion(ConvertSettings::Type to, Types<To...> /*types*/) {
  const Conversion all[] = {{conversion_code<From, To>(), headrace::dtype_of<To>()}...};
  return all[u32(to)];
}

FoundCode find_convert(const Graph::Vertex& vertex, const Element& element) {
  const std::optional<Dtype> from = dtype_of(element);
  if (!from) return {};
  const ConvertSettings::Type to = selector_settings<ConvertSettings>(vertex).to;
  const Conversion found = with_any_type(
      *from, [&]<class From>(From /*sample*/) { return conversion<From>(to, ConvertedTypes{}); });
  if (found.code == nullptr) {
    refuse(vertex.name, "cannot convert " + text_of(element) + " to " +
                            std::string(name_of(found.to)) +
                            ", which would lose the imaginary part; set `to` to complex64 or "
                            "complex128, or take real(z), imag(z) or abs(z) in a formula");
  }
  const std::string type =
      "headrace::Convert<" + type_name(from) + ", " + type_name(found.to) + ">";
  return {lasting(found.code), {type, {{"headrace/stages/basic/convert.hpp", nullptr}}, "", ""}};
}

}  // namespace

NodeType convert_type() {
  return with_use(RecordUse::as_next_node,
                  type_with_variants("convert", find_convert, element_of(Dtype::int16)));
}

}  // namespace headrace::detail
