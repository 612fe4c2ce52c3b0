// cuFFT between two resident stages: one tapers a record, and the other takes the bins' power.
#include <cufft.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <headrace/headrace.hpp>
#include <numbers>
#include <vector>

namespace {

void check(cufftResult result) {
  if (result != CUFFT_SUCCESS) throw headrace::Error("cuFFT's error " + std::to_string(result));
}

}  // namespace

int main() try {
  constexpr int points = 4096;
  cufftHandle plan = 0;
  if (cufftPlan1d(&plan, points, CUFFT_R2C, 1) != CUFFT_SUCCESS) throw headrace::Error("no GPU");
  const auto transform = [plan](const headrace::Launch& launch) {
    check(cufftSetStream(plan, launch.stream));
    check(cufftExecR2C(plan, const_cast<float*>(launch.record_as<float>().data()),
                       launch.result_as<cufftComplex>().data()));
  };

  headrace::Pipeline pipeline;
  const auto card = pipeline.add("card", "input", {{"dtype", "float32"}, {"shape", points}});
  const auto taper = pipeline.add("taper", "taper", {{"kind", "hann"}});
  const auto fft =
      pipeline.add_launched("fft", transform, {{"dtype", "complex64"}, {"shape", points / 2 + 1}});
  const auto power = pipeline.add("power", "formula", {{"formula", "abs(z) ** 2"}});
  pipeline.connect(card.out, taper.in);
  pipeline.connect(taper.out, fft.in);
  pipeline.connect(fft.out, power.in);
  pipeline.connect(power.out, pipeline.add("spectra", "output").in);

  headrace::Run run(pipeline, {.backend = headrace::Backend::cuda});
  std::vector<float> record(points);
  for (const int tone : {50, 700, 1999}) {
    for (int i = 0; i < points; ++i)
      record[i] = float(std::sin(2 * std::numbers::pi * tone * i / points));
    if (run.writer<float>("card").push(record) != headrace::Status::ok) break;
    const auto spectrum = run.reader<float>("spectra").take().values;
    std::printf("a tone in bin %td\n", std::ranges::max_element(spectrum) - spectrum.begin());
  }
  run.stop();
  check(cufftDestroy(plan));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
