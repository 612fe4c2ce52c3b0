// Compiles the `convert` stage for each pair of sample types.
#include <headrace/stages/basic/convert.hpp>
#include <headrace/stages/basic/convert_pairs.hpp>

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

template <class From, class To>
FoundCode pairs_code(bool has_rows) {
  const std::string types = "<" + type_name(headrace::dtype_of<From>()) + ", " +
                            type_name(headrace::dtype_of<To>()) + ">";
  return {lasting(has_rows ? code_of<ConvertRowsOfPairs<From, To>, void>()
                           : code_of<ConvertPairs<From, To>, void>()),
          {(has_rows ? "headrace::ConvertRowsOfPairs" : "headrace::ConvertPairs") + types,
           {{"headrace/stages/basic/convert_pairs.hpp", nullptr}},
           "",
           ""}};
}

FoundCode find_pairs(const Graph::Vertex& vertex, const Format& input) {
  using Type = ConvertSettings::Type;
  const Type to = vertex.settings.contains("to") ? selector_settings<ConvertSettings>(vertex).to
                                                 : Type::complex64;
  if (to != Type::complex64 && to != Type::complex128)
    refuse(vertex.name, "`pairs` makes complex values; set `to` to complex64 or complex128");
  const std::optional<Dtype> from = dtype_of(input.element);
  if (!from) return {};
  const bool has_rows = input.shape.shape().rows > 1 && input.shape.shape().columns > 2;
  return with_any_type(*from, [&]<class From>(From /*sample*/) -> FoundCode {
    if constexpr (is_complex<From>) {
      refuse(vertex.name, "`pairs` is for real samples, but these are " + text_of(input.element) +
                              " already; leave it out");
    } else if constexpr (is_integer<From> && sizeof(From) == 8) {
      return {};
    } else {
      return to == Type::complex64 ? pairs_code<From, c64>(has_rows)
                                   : pairs_code<From, c128>(has_rows);
    }
  });
}

FoundCode find_convert(const Graph::Vertex& vertex, const Format& input) {
  if (selector_settings<ConvertSettings>(vertex).pairs) return find_pairs(vertex, input);
  const Element& element = input.element;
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
  return with_use(RecordUse::as_next_node, type_by_format("convert", find_convert));
}

}  // namespace headrace::detail
