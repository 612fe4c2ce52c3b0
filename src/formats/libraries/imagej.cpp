// Parses ImageJ's metadata, and applies its calibration to the pixels.
#include "formats/libraries/imagej.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

// Looks each pixel of 8 or 16 bits up in a table.
template <class Level>
class CalibratedDecoder : public Decoder {
 public:
  CalibratedDecoder(StoredArray stored, std::vector<Level> levels)
      : stored_(std::move(stored)), levels_(std::move(levels)) {}

  std::span<const u8> next(std::span<u8> /*room*/) override {
    if (left_.empty()) left_ = stored_.decoder->next({});
    const u64 size = size_of(stored_.dtype);
    const u64 count = std::min<u64>(left_.size() / size, piece_.size());
    const u64 high = stored_.big_endian ? 0 : 1;
    for (u64 i = 0; i < count; ++i) {
      piece_[i] =
          levels_[size == 1 ? left_[i] : 256U * left_[2 * i + high] + left_[2 * i + 1 - high]];
    }
    left_ = left_.subspan(count * size);
    return {reinterpret_cast<const u8*>(piece_.data()), count * sizeof(Level)};
  }

 private:
  StoredArray stored_;
  std::vector<Level> levels_;
  std::span<const u8> left_;
  std::vector<Level> piece_ = std::vector<Level>(16384);
};

template <class Level>
StoredArray through_polynomial(StoredArray stored, Dtype dtype, const std::vector<double>& terms,
                               bool clips) {
  std::vector<Level> levels(u64{1} << (8 * size_of(stored.dtype)));
  for (std::size_t pixel = 0; pixel < levels.size(); ++pixel) {
    double value = 0;
    for (std::size_t i = terms.size(); i-- > 0;) value = value * double(pixel) + terms[i];
    levels[pixel] = Level(clips ? std::max(value, 0.0) : value);
  }
  stored.decoder = std::make_shared<CalibratedDecoder<Level>>(stored, std::move(levels));
  stored.dtype = dtype;
  stored.big_endian = false;
  return stored;
}

[[noreturn]] void refuse_calibration(const InputFile& file) {
  file.refuse(
      "has an ImageJ calibration that is no polynomial of unsigned pixels; convert it to 32-bit in "
      "ImageJ, or remove the calibration");
}

}  // namespace

std::optional<std::string_view> ImageJMetadata::find(const std::string& key) const {
  for (const std::string_view line : split(text_, "\n")) {
    if (line.starts_with(key + "=")) return line.substr(key.size() + 1);
  }
  return std::nullopt;
}

u32 ImageJMetadata::count(const std::string& key) const {
  return to_number<u32>(find(key).value_or("1")).value_or(1);
}

// `cf` numbers the function, and `c0`, `c1` and so on are its coefficients.
StoredArray calibrated(const InputFile& file, const ImageJMetadata& metadata, StoredArray stored) {
  constexpr u32 last_polynomial = 3;  // from 0, the straight line
  constexpr u32 none = 20;
  const u32 function = to_number<u32>(metadata.find("cf").value_or("0")).value_or(~0U);
  // ImageJ holds wider pixels as floats, which it never calibrates.
  if (size_of(stored.dtype) > 2 || function == none || (function == 0 && !metadata.find("c0"))) {
    return stored;
  }
  if (function > last_polynomial) refuse_calibration(file);
  std::vector<double> terms;
  for (u32 i = 0; i < function + 2; ++i) {
    terms.push_back(
        to_number<double>(metadata.find("c" + number_text(i)).value_or("")).value_or(NAN));
    if (!std::isfinite(terms.back())) refuse_calibration(file);
  }
  const bool clips = metadata.find("zeroclip") == "true";
  const bool marks_signed = terms == std::vector<double>{-32768, 1} && !clips;
  if (terms == std::vector<double>{0, 1} || (marks_signed && stored.dtype == Dtype::int16)) {
    return stored;
  }
  if (stored.dtype != Dtype::uint8 && stored.dtype != Dtype::uint16) refuse_calibration(file);
  return marks_signed ? through_polynomial<i16>(stored, Dtype::int16, terms, clips)
                      : through_polynomial<double>(stored, Dtype::float64, terms, clips);
}

}  // namespace headrace::detail
