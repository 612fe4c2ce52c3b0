// Generates the frames of an array of atoms, and works out which sites they show as filled.
#include "atom_records.hpp"

#include <cmath>
#include <random>

namespace headrace::bench {

AtomRecords::AtomRecords() {
  constexpr u32 pitch = 24;
  constexpr u32 margin = (side - (across - 1) * pitch) / 2;
  std::minstd_rand random(sites);
  for (u32 site = 0; site < sites; ++site) {
    corners.push_back((margin + site / across * pitch) * side + margin + site % across * pitch);
    limits.push_back(float(3000 + random() % 1000));
  }
  while (frames.size() < rotation) {
    std::vector<u16>& frame = frames.emplace_back(side * side);
    for (u16& pixel : frame) pixel = u16(90 + random() % 20);
    std::vector<u8>& answer = answers.emplace_back();
    for (u32 site = 0; site < sites; ++site) {
      const double brightness = random() % 2 == 0 ? 0 : double(150 + random() % 200);
      u32 flux = 0;
      for (u32 y = 0; y < window; ++y) {
        for (u32 x = 0; x < window; ++x) {
          const double apart = std::hypot(x - (window - 1) / 2.0, y - (window - 1) / 2.0);
          flux += frame[corners[site] + y * side + x] +=
              u16(brightness * std::exp(-apart * apart / 2));
        }
      }
      answer.push_back(u8{float(flux) > limits[site]});
    }
  }
}

void AtomRecords::write(u64 number, u16* slot) const {
  write_as_dma(slot, frames[number % rotation].data(), side * side * sizeof(u16));
}

}  // namespace headrace::bench
