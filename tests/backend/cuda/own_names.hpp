// Compiled-in stages: one with names that Headrace also has, and one with CUDA code.
#include <cstdint>

struct Shape {
  std::uint32_t sides = 3;
};

template <class T>
T lesser(T a, T b) {
  return a + b;
}

struct Gate {
  u32 map(u32 x, headrace::Shape record) const {
    return lesser(x, Shape{}.sides) + headrace::lesser(record.columns, 100U);
  }
};

struct Doubled {
  static constexpr bool cuda_only = true;

  template <class Team>
  void run(Team /*team*/, [[maybe_unused]] In<u32> in, [[maybe_unused]] Out<u32> out) const {
#ifdef __CUDACC__
    for (u32 i = threadIdx.x; i < in.size(); i += blockDim.x) out[i] = 2 * in[i];
#endif
  }
};
