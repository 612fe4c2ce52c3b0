// Writes the code and the weights that a network's node gets on a GPU, for emulator.hpp.
//
// Usage: write_network STEM INPUT_TYPE INPUT_SHAPE [SETTING=VALUE...]
#include <fstream>
#include <iostream>

#include "support/kernels.hpp"

int main(int count, char** given) try {
  using namespace headrace;
  const std::vector<std::string> arguments(given + 1, given + count);
  Settings settings;
  for (const std::string& text : std::span(arguments).subspan(3))
    settings.emplace(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
  Pipeline pipeline;
  pipeline.add("in", "input", {{"dtype", arguments[1]}, {"shape", arguments[2]}});
  pipeline.add("net", "onnx", settings);
  pipeline.add("out", "output");
  pipeline.connect({"in", "out"}, {"net", "in"});
  pipeline.connect({"net", "out"}, {"out", "in"});

  const detail::Plan plan = test::plan_for_gpu(pipeline);
  const detail::CheckedNode& node = plan.checked.nodes[1];
  std::ofstream code(arguments[0] + ".hpp");
  code << node.stage.source.generated << "constexpr emulator::Sizes sizes{"
       << node.stage.placement.team_size << ", " << node.requirements.memory.scratch << ", "
       << node.requirements.memory.broadcast << ", " << node.requirements.kept_size << "};\n";
  for (const detail::StageValues::ArrayMember& array : node.stage.values.arrays) {
    std::ofstream(arguments[0] + "." + array.name, std::ios::binary)
        .write(reinterpret_cast<const char*>(array.bytes->data()), i64(array.bytes->size()));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
