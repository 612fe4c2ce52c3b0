// Matches the `hdu` setting against a FITS file's images, and lists them if it is ambiguous.
#include "formats/images/fits_choice.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

using FitsImages = std::vector<FitsImage>;

// Writers often leave EXTVER out, and then the images of one name count from 1 in their order.
FitsImages images_named(FitsImages images, std::string_view wanted) {
  const std::string name = in_lower_case(std::string(trimmed(wanted)));
  std::erase_if(images, [&](const FitsImage& image) {
    return (image.name.empty() && image.hdu == 0 ? "primary" : in_lower_case(image.name)) != name;
  });
  if (std::ranges::all_of(images, [](const FitsImage& image) { return image.version == 1; })) {
    for (std::size_t i = 0; i < images.size(); ++i) images[i].version = double(i + 1);
  }
  return images;
}

FitsImages images_matching(FitsImages images, std::string_view wanted) {
  if (wanted.empty()) return images;
  if (const std::optional<int> place = to_number<int>(wanted)) {
    std::erase_if(images, [&](const FitsImage& image) { return image.hdu != *place; });
    return images;
  }
  const std::size_t comma = wanted.rfind(',');
  FitsImages found = images_named(images, wanted);
  if (!found.empty() || comma == std::string_view::npos) return found;
  const std::optional<double> version = to_number<double>(wanted.substr(comma + 1));
  found = images_named(images, wanted.substr(0, comma));
  std::erase_if(found, [&](const FitsImage& image) { return image.version != version; });
  return found;
}

// A name that several images share is listed with its version.
std::string listed(const FitsImages& choices, const FitsImages& images) {
  constexpr std::size_t most_listed = 16;
  const auto label = [&](FitsImage image) {
    const FitsImages alike = image.name.empty() ? FitsImages() : images_named(images, image.name);
    const auto own = std::ranges::find(alike, image.hdu, &FitsImage::hdu);
    if (alike.size() > 1 && own != alike.end()) image.name += "," + number_text(own->version);
    return image.label();
  };
  std::vector<std::string> labels;
  for (std::size_t i = 0; i < std::min(choices.size(), most_listed); ++i) {
    labels.push_back(label(choices[i]));
  }
  if (choices.size() > most_listed) labels.push_back("... " + label(choices.back()));
  return joined(labels, ", ");
}

}  // namespace

std::string FitsImage::label() const {
  return number_text(hdu) + (name.empty() ? "" : " (" + in_quotes(name) + ")");
}

FitsImage choose_image(const InputFile& file, const FitsImages& images, const std::string& wanted) {
  const FitsImages found = images_matching(images, wanted);
  if (found.size() == 1) return found[0];
  const std::string problem =
      found.empty() ? "has no image in an HDU " + in_quotes(wanted)
                    : "is ambiguous: it has " + number_text(found.size()) + " images" +
                          (wanted.empty() ? "" : " called " + in_quotes(wanted));
  file.refuse(problem + "; set `hdu` to one of " + listed(found.empty() ? images : found, images));
}

}  // namespace headrace::detail
