// The networks' layers and inputs, and their answers in float64.
#pragma once

#include <cstddef>
#include <headrace/detail/platform/arithmetic.hpp>
#include <span>
#include <vector>

namespace headrace::bench {

// 3 x 3 without padding, then ReLU and 2 x 2 pooling.
struct ConvLayer {
  u32 side;  // of its input
  u32 channels;
  u32 filters;
  std::vector<float> weights;  // filters x channels x 3 x 3
  std::vector<float> biases;

  u32 pooled_side() const { return (side - 2) / 2; }
  u32 outputs() const { return filters * pooled_side() * pooled_side(); }
};

struct DenseLayer {
  u32 inputs;
  u32 outputs;
  std::vector<float> weights;  // a row for each output
  std::vector<float> biases;
};

// Its gates take the layer's input and then its last output. They are in ONNX's order: all input
// gates, then the output, forget and cell gates.
struct LstmLayer {
  DenseLayer gates;

  u32 units() const { return gates.outputs / 4; }
  u32 inputs() const { return gates.inputs - units(); }
};

struct NetworkShape {
  std::vector<u32> filters;  // of each convolution; with any, a record is a frame of uint16
  std::vector<u32> lstm;     // the first layer's inputs, and then each one's units
  std::vector<u32> dense;    // the same; a ReLU follows all but the last
};

struct NetworkRecords {
  static constexpr u32 frame_side = 32;

  explicit NetworkRecords(const NetworkShape& shape);

  // For the trips of one run, which count from 1 and take the record `trip % rotation`.
  bool is_right(u64 trip, std::span<const float> answer) const;

  std::vector<ConvLayer> convolutions;
  std::vector<LstmLayer> lstm;
  std::vector<DenseLayer> dense;
  u32 samples = 0;
  std::vector<std::vector<std::byte>> records;
  std::vector<std::vector<double>> answers;  // to the first trips
};

}  // namespace headrace::bench
