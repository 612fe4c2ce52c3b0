// Solves for a plate's temperature with one launch, and saves it as raw floats if it is given a
// file's name. The solver is in jacobi.hpp.
#include <cstdio>
#include <fstream>
#include <vector>

#include "jacobi.hpp"

int main(int count, char** arguments) try {
  using namespace std::chrono_literals;
  constexpr unsigned side = 64;
  headrace::Resident device;
  auto* plate = device.allocate<float>(side * side);

  const auto solve =
      headrace::iterate(device, Jacobi<side>{plate, {1e-6F}}, {.blocks = Jacobi<side>::blocks});
  while (!solve.wait(500ms)) std::printf("%lu sweeps so far\n", solve.steps());

  // By symmetry, the centre tends to a quarter.
  std::vector<float> cells(side * side);
  device.read(cells, plate);
  const float centre =
      (cells[(side / 2 - 1) * side + side / 2] + cells[side / 2 * side + side / 2]) / 2;
  std::printf("converged after %lu sweeps; the centre is at %.2f\n", solve.steps(), centre);
  if (count > 1) {
    std::ofstream file(arguments[1], std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.write(reinterpret_cast<const char*>(cells.data()), side * side * sizeof(float)).flush();
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
