// The networks as a CUDA graph: a kernel for each layer, with its bias, activation and pooling. The
// first kernel fetches the record and counts the trip, and the last stores the answer in the host.
#include "baselines/runtime.cuh"

namespace headrace::bench {
namespace {

constexpr u32 layer_threads = 128;
constexpr u32 layer_warps = layer_threads / 32;

struct LayerWeights {
  const float* weights;
  const float* biases;
};

__device__ u32 thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void fetch_record(const float* in, u32 samples, float* x, u32* trip) {
  const u32 i = thread_number();
  if (i < samples) x[i] = in[i];
  if (i == 0) ++*trip;
}

// A warp's work. Rows and `x` are padded with zeros to `quads` vectors of four.
__device__ float row_sum(LayerWeights layer, u32 row, const float* x, u32 quads) {
  const float bias = layer.biases[row];
  const float4* weights = reinterpret_cast<const float4*>(layer.weights) + row * quads;
  float sum = 0;
#pragma unroll 8
  for (u32 k = threadIdx.x % 32; k < quads; k += 32) {
    const float4 w = weights[k];
    const float4 v = reinterpret_cast<const float4*>(x)[k];
    sum += w.x * v.x + w.y * v.y + w.z * v.z + w.w * v.w;
  }
  return warp_sum(sum) + bias;
}

__global__ void hidden_layer(LayerWeights layer, u32 rows, const float* x, u32 quads, float* y) {
  const u32 row = thread_number() / 32;
  if (row >= rows) return;
  const float sum = row_sum(layer, row, x, quads);
  if (threadIdx.x % 32 == 0) y[row] = fmaxf(sum, 0);
}

__global__ void last_layer(LayerWeights layer, u32 rows, const float* x, u32 quads, const u32* trip,
                           Stamped* out) {
  const u32 row = thread_number() / 32;
  if (row >= rows) return;
  const u32 stamp = *trip;
  const float sum = row_sum(layer, row, x, quads);
  if (threadIdx.x % 32 == 0) answer(out + row, {sum, stamp});
}

// Two LSTM layers keep their vectors in a row, so that each layer's input and old output are one
// vector: the record, the first's old and new outputs, and the second's old and new outputs.
__global__ void fetch_and_age(const float* in, u32 samples, u32 units, float* vectors, u32* trip) {
  const u32 i = thread_number();
  if (i < samples) {
    vectors[i] = in[i];
  } else if (const u32 k = i - samples; k < 2 * units) {
    float* old = vectors + samples + k / units * 2 * units + k % units;
    old[0] = old[units];
  }
  if (i == 0) ++*trip;
}

// A block for each unit, and a warp for each of its gates.
__global__ void lstm_layer(LayerWeights layer, const float* x, u32 quads, float* cells, float* y) {
  __shared__ float gates[4];
  const u32 unit = blockIdx.x;
  const u32 gate = threadIdx.x / 32;
  const float old_cell = cells[unit];
  const float sum = row_sum(layer, gate * gridDim.x + unit, x, quads);
  if (threadIdx.x % 32 == 0) gates[gate] = gate == 3 ? tanhf(sum) : 1 / (1 + expf(-sum));
  __syncthreads();
  if (threadIdx.x != 0) return;
  const float cell = gates[2] * old_cell + gates[0] * gates[3];
  cells[unit] = cell;
  y[unit] = gates[1] * tanhf(cell);
}

// One pooled value. `Channels` neighbouring threads each take a channel's 4 x 4 samples.
template <u32 Channels, class Sample>
__device__ float pooled_value(const float* taps, float bias, const Sample* corner, u32 side) {
  float most = 0;
#pragma unroll
  for (u32 place = 0; place < 4; ++place) {
    float sum = 0;
#pragma unroll
    for (u32 tap = 0; tap < 9; ++tap) {
      const u32 at = (place / 2 + tap / 3) * side + place % 2 + tap % 3;
      sum += taps[tap] * float(corner[at]);
    }
#pragma unroll
    for (u32 apart = Channels / 2; apart > 0; apart /= 2) sum += __shfl_xor_sync(~0U, sum, apart);
    most = fmaxf(most, sum + bias);
  }
  return most;
}

// A block for each pooled row, which fetches its four rows of the frame, and a thread for each
// value.
__global__ void frame_layer(LayerWeights layer, const uint4* frame, float* y, u32* trip) {
  constexpr u32 side = NetworkRecords::frame_side;
  constexpr u32 pooled = (side - 2) / 2;
  constexpr u32 row_vectors = side * sizeof(u16) / sizeof(uint4);
  __shared__ uint4 band[4 * row_vectors];
  const u32 filter = threadIdx.x / pooled;
  const u32 column = threadIdx.x % pooled;
  const float bias = layer.biases[filter];
  float taps[9];
#pragma unroll
  for (u32 tap = 0; tap < 9; ++tap) taps[tap] = layer.weights[filter * 9 + tap];
  if (threadIdx.x < 4 * row_vectors)
    band[threadIdx.x] = frame[2 * blockIdx.x * row_vectors + threadIdx.x];
  if (thread_number() == blockDim.x - 1) ++*trip;
  __syncthreads();
  y[(filter * pooled + blockIdx.x) * pooled + column] =
      pooled_value<1>(taps, bias, reinterpret_cast<const u16*>(band) + 2 * column, side);
}

constexpr u32 inner_channels = 16;

// A thread for each channel of each value. They fill whole blocks.
template <u32 Side>
__global__ void inner_layer(LayerWeights layer, const float* x, float* y) {
  constexpr u32 pooled = (Side - 2) / 2;
  const u32 channel = thread_number() % inner_channels;
  const u32 output = thread_number() / inner_channels;
  const u32 filter = output / (pooled * pooled);
  const float* corner =
      x + (channel * Side + output / pooled % pooled * 2) * Side + output % pooled * 2;
  const float value = pooled_value<inner_channels>(
      layer.weights + (filter * inner_channels + channel) * 9, layer.biases[filter], corner, Side);
  if (channel == 0) y[output] = value;
}

// Owns a network's memory, and lists its launches.
class NetworkKernels {
 public:
  NetworkKernels(const NetworkRecords& network, const std::byte* in, Stamped* out,
                 cudaStream_t stream)
      : stream_(stream) {
    const auto* samples = reinterpret_cast<const float*>(in);
    const float* x = nullptr;
    if (!network.convolutions.empty()) {
      x = add_convolutions(network.convolutions, reinterpret_cast<const uint4*>(in));
    } else if (!network.lstm.empty()) {
      x = add_lstm(network.lstm, samples);
    } else {
      x = add_fetch(samples, network.samples);
    }
    for (const DenseLayer& layer : network.dense)
      x = add_dense(layer, x, &layer == &network.dense.back() ? out : nullptr);
  }

  void enqueue() const {
    for (const auto& launch : launches_) launch();
    check(cudaGetLastError());
  }

 private:
  template <class... Parameters, class... Arguments>
  void add(void (*kernel)(Parameters...), u32 blocks, u32 threads, Arguments... arguments) {
    launches_.emplace_back(
        [=, stream = stream_] { kernel<<<blocks, threads, 0, stream>>>(arguments...); });
  }

  float* copy_of(const std::vector<float>& values) {
    return memory_.emplace_back(copied_to_device(values)).get();
  }

  float* zeros(u32 count) { return copy_of(std::vector<float>(u64{divide_up(count, 4U)} * 4)); }

  LayerWeights padded(const DenseLayer& layer) {
    const u64 columns = u64{divide_up(layer.inputs, 4U)} * 4;
    std::vector<float> weights(layer.outputs * columns);
    for (u64 row = 0; row < layer.outputs; ++row)
      std::copy_n(&layer.weights[row * layer.inputs], layer.inputs, &weights[row * columns]);
    return {copy_of(weights), copy_of(layer.biases)};
  }

  // Each of these gives the vector that its kernels leave.
  const float* add_fetch(const float* in, u32 samples) {
    float* x = zeros(samples);
    add(fetch_record, divide_up(samples, 256U), 256, in, samples, x, trip_.get());
    return x;
  }

  const float* add_convolutions(const std::vector<ConvLayer>& layers, const uint4* frame) {
    float* x = nullptr;
    for (const ConvLayer& layer : layers) {
      const LayerWeights weights{copy_of(layer.weights), copy_of(layer.biases)};
      float* y = zeros(layer.outputs());
      if (x == nullptr) {
        add(frame_layer, layer.pooled_side(), layer.filters * layer.pooled_side(), weights, frame,
            y, trip_.get());
      } else {
        const u32 threads = layer.outputs() * inner_channels;
        require(layer.channels == inner_channels && threads % layer_threads == 0 &&
                    (layer.side == 15 || layer.side == 6),
                "the baseline has no kernel for a convolution");
        add(layer.side == 15 ? inner_layer<15> : inner_layer<6>, threads / layer_threads,
            layer_threads, weights, x, y);
      }
      x = y;
    }
    return x;
  }

  const float* add_lstm(const std::vector<LstmLayer>& layers, const float* in) {
    const u32 samples = layers[0].inputs();
    const u32 units = layers[0].units();
    require(layers.size() == 2 && layers[1].units() == units && samples % 4 == 0 && units % 4 == 0,
            "the baseline has no kernel for an LSTM");
    float* x = zeros(samples + 4 * units);
    add(fetch_and_age, divide_up(samples + 2 * units, layer_threads), layer_threads, in, samples,
        units, x, trip_.get());
    for (const LstmLayer& layer : layers) {
      float* y = x + layer.gates.inputs;
      add(lstm_layer, units, 4 * 32, padded(layer.gates), x, layer.gates.inputs / 4, zeros(units),
          y);
      x = y;
    }
    return x;
  }

  // Only the last layer has an `out`.
  const float* add_dense(const DenseLayer& layer, const float* x, Stamped* out) {
    const u32 blocks = divide_up(layer.outputs, layer_warps);
    const u32 quads = divide_up(layer.inputs, 4U);
    if (out != nullptr) {
      add(last_layer, blocks, layer_threads, padded(layer), layer.outputs, x, quads, trip_.get(),
          out);
      return nullptr;
    }
    float* y = zeros(layer.outputs);
    add(hidden_layer, blocks, layer_threads, padded(layer), layer.outputs, x, quads, y);
    return y;
  }

  cudaStream_t stream_;
  std::shared_ptr<u32[]> trip_ = on_device<u32>(1);
  std::vector<std::shared_ptr<float[]>> memory_;
  std::vector<std::function<void()>> launches_;
};

}  // namespace

Measurement network_by_graph(const NetworkRecords& records, u32 count) {
  const u64 bytes = records.records[0].size();
  std::vector<float> values(records.dense.back().outputs);
  const auto in = pinned<std::byte>(bytes);
  const auto out = pinned<Stamped>(values.size());
  const auto stream = new_stream();
  const NetworkKernels kernels(records, in.get(), out.get(), stream.get());
  const auto launch = launcher(Launching::by_graph, stream.get(), [&] { kernels.enqueue(); });
  return time_trips(
      count, [&](u32 /*i*/) { check(cudaStreamSynchronize(stream.get())); },
      [&](u32 i, Clock::time_point /*start*/) {
        copy_as_dma(in.get(), records.records[i % rotation].data(), bytes);
        finish_dma();
        launch();
        collect(out.get(), i, values);
      },
      [&](u32 i) { return records.is_right(i, values); });
}

}  // namespace headrace::bench
