// Helpers that compile the built-in stages for the CPU. Those that compile slowly have their own
// files.
#pragma once

#include <string>

#include "api/catalog.hpp"
#include "base/settings.hpp"

namespace headrace::detail {

using RealOrComplexSamples = Types<i8, u8, i16, u16, i32, u32, float, double, c64, c128>;

// `type` is the struct's qualified name, and `header` its file as it is included.
template <class Stage, class Samples = UsualSamples>
CompiledStage built_in(const char* type, const char* header) {
  static const CompiledStage::Header own{header, nullptr};
  return compile_in<Stage>(type, &own, 1, Samples{});
}

// For a stage that is a template over its floating-point type: picks float where that holds the
// samples exactly, and otherwise double.
template <template <class> class Stage>
FoundCode code_by_real(const std::string& type, const char* header, const Element& element) {
  FoundCode found =
      code_in(built_in<Stage<float>, Types<i8, u8, i16, u16, float>>("<float>", header), element);
  if (found.code == nullptr) {
    found = code_in(built_in<Stage<double>, Types<i32, u32, double>>("<double>", header), element);
  }
  found.source.type.insert(0, type);
  return found;
}

// Parses only the settings that select which stage a node is. Binding that stage checks the rest.
template <class Selector>
Selector selector_settings(const Graph::Vertex& vertex) {
  Selector settings;
  Binder binder(vertex);
  settings.parameters(binder);
  return settings;
}

// A type of node with several stages, among which `find` picks. The help describes the one for
// `usual` elements.
NodeType type_with_variants(const std::string& name,
                            FoundCode (*find)(const Graph::Vertex&, const Element&),
                            const Element& usual);

// The same where the input's shape matters too. The help describes the stage for a row of int16.
NodeType type_by_format(const std::string& name,
                        FoundCode (*find)(const Graph::Vertex&, const Format&));

// The setting `continuous`, for a stage that takes a whole record as one signal. It refuses several
// rows, which might be channels as well as pieces.
bool is_one_continuous_signal(const Graph::Vertex& vertex, const Format& input);

NodeType convert_type();
NodeType peaks_type();
std::vector<NodeType> filter_types();
std::vector<NodeType> frame_types();
std::vector<NodeType> servo_types();
std::vector<NodeType> spectra_types();
std::vector<NodeType> spot_types();

}  // namespace headrace::detail
