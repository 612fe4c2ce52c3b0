// Picks the few values that matter out of XML, JSON and lines of settings. A page's JSON is often
// larger than its pixels, so none of it is parsed whole.
#include "formats/libraries/tiff_stack.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/file_choice.hpp"
#include "formats/libraries/imagej.hpp"

namespace headrace::detail {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

// What follows the first `key`, without leading space.
std::string_view after_key(std::string_view text, const std::string& key) {
  const std::size_t at = text.find(key);
  return at == nowhere ? "" : trimmed(text.substr(at + key.size()));
}

std::string_view up_to(std::string_view text, std::string_view ends) {
  return text.substr(0, text.find_first_of(ends));
}

// A number, or the inside of a string, or of a list or an object that nests no other.
std::string_view json_value(std::string_view json, const std::string& key) {
  const std::string_view value = after_key(json, '"' + key + "\":");
  const std::size_t kind = value.empty() ? nowhere : std::string_view("\"[{").find(value[0]);
  if (kind == nowhere) return trimmed(up_to(value, ",}"));
  return up_to(value.substr(1), std::string_view("\"]}").substr(kind, 1));
}

std::string xml_attribute(std::string_view tag, const std::string& name) {
  std::size_t at = 0;
  do at = tag.find(name + "=", at + 1);
  while (at != nowhere && u8(tag[at - 1]) > ' ');
  const std::string_view value = at == nowhere ? "" : tag.substr(at + name.size() + 1);
  return std::string(value.empty() ? "" : up_to(value.substr(1), value.substr(0, 1)));
}

}  // namespace

// An Image is a position. Its TiffData say which pages hold which planes, and a UUID within one
// says in which file of a set.
void TiffStack::read_ome(std::string_view xml) {
  series_.clear();
  runs_.clear();
  std::string own_uuid;
  std::optional<std::pair<u64, PageRun>> pending;
  u64 planes_before = 0;
  u64 planes = 0;
  const auto keep_pending = [&] {
    if (pending) runs_.insert_or_assign(pending->first, pending->second);
    pending.reset();
  };
  bool has_tiff_data = false;
  for (const std::string_view tag : split(xml, "<")) {
    if (tag.starts_with('/')) continue;
    std::string_view name = up_to(tag, " \t\r\n/>");
    name.remove_prefix(name.find(':') + 1);
    const auto number = [&](const std::string& key, u64 absent) {
      return to_number<u64>(xml_attribute(tag, key)).value_or(absent);
    };
    if (name == "OME") own_uuid = xml_attribute(tag, "UUID");
    if (name == "Image") series_.push_back({{}, {}, xml_attribute(tag, "Name")});
    if (series_.empty()) continue;
    Series& series = series_.back();
    if (name == "Channel") series.channel_names.push_back(xml_attribute(tag, "Name"));
    if (name == "UUID" && !own_uuid.empty() && after_key(tag, ">") != own_uuid) pending.reset();
    if (name == "Pixels" && series.axes.empty()) {
      planes_before += std::exchange(planes, 1);
      for (const char letter : xml_attribute(tag, "DimensionOrder").substr(0, 5)) {
        if (letter == 'X' || letter == 'Y') continue;
        series.axes.push_back({letter, number(std::string("Size") + letter, 1)});
        planes *= series.axes.back().length;
      }
      if (!has_tiff_data) runs_.insert({planes_before, {series_.size() - 1, 0, planes}});
    }
    if (name == "TiffData") {
      if (!std::exchange(has_tiff_data, true)) runs_.clear();
      keep_pending();
      PageRun run{series_.size() - 1, 0,
                  number("PlaneCount", xml_attribute(tag, "IFD").empty() ? planes : 1)};
      u64 stride = 1;
      for (const auto [letter, length] : series.axes) {
        run.first_plane += stride * number(std::string("First") + letter, 0);
        stride *= length;
      }
      pending = {number("IFD", 0), run};
    }
  }
  keep_pending();
}

std::optional<TiffStack::Series> TiffStack::series_in(const PageTexts& texts) const {
  Series series;
  // tifffile describes each series on its first page.
  if (const std::string_view shape = json_value(texts.description, "shape"); !shape.empty()) {
    const std::string_view letters = json_value(texts.description, "axes");
    const std::vector<std::string_view> lengths = split(shape, ",");
    for (std::size_t i = std::min({letters.find('Y'), letters.size(), lengths.size()}); i-- > 0;) {
      const char letter = letters[i] == 'R' || letters[i] == 'M' ? 'P' : letters[i];
      series.axes.push_back({letter, to_number<u64>(lengths[i]).value_or(1)});
    }
    if (letters.empty() && guesses_channels_) {
      std::vector<u64> sizes(lengths.size());
      std::ranges::transform(lengths, sizes.begin(),
                             [](auto text) { return to_number<u64>(text).value_or(1); });
      // A last axis of 1 is that of a pixel's samples.
      if (sizes.back() == 1) sizes.pop_back();
      const std::optional<std::size_t> axis = stack_channel_axis(sizes);
      if (axis && Extents{{sizes.begin(), sizes.begin() + std::ptrdiff_t(*axis)}}.samples() > 1) {
        series.axes = {{'?', sizes[*axis]}};
      }
    }
    if (!series.axes.empty() || page_ != 0) return series;
  }
  if (page_ != 0) return std::nullopt;
  if (const ImageJMetadata imagej(texts.description); !imagej.empty()) {
    for (const char letter :
         in_lower_case(std::string(imagej.find("order").value_or("czt").substr(0, 5)))) {
      if (letter == 'c') series.axes.push_back({'C', imagej.count("channels")});
      if (letter == 'z') series.axes.push_back({'Z', imagej.count("slices")});
      if (letter == 't') series.axes.push_back({'T', imagej.count("frames")});
    }
    return series;
  }
  // ScanImage's channels take turns. Its versions name the setting differently.
  for (const std::string_view text : {texts.software, texts.description}) {
    for (const char* key : {".channelSave =", ".channelsSave ="}) {
      for (const std::string_view number : split(up_to(after_key(text, key), "\r\n"), "[];, ")) {
        if (!number.empty()) series.channel_names.push_back("Channel " + std::string(number));
      }
      if (series.channel_names.empty()) continue;
      series.axes = {{'C', series.channel_names.size()}};
      return series;
    }
  }
  const std::string_view saved = after_key(texts.description, "state.acq.numberOfChannelsSave=");
  return Series{{{'C', to_number<u64>(up_to(saved, "\r\n")).value_or(1)}}};
}

// NDTiff lists a page's Axes, of which any but channel, time and z make up its position.
PagePlace TiffStack::micro_manager_place(std::string_view json) {
  PagePlace place{.position_name = std::string(json_value(json, "PositionName")),
                  .channel_name = std::string(json_value(json, "Channel"))};
  std::string position(json_value(json, "PositionIndex"));
  std::string channel(json_value(json, "ChannelIndex"));
  if (const std::string_view axes = json_value(json, "Axes"); !axes.empty()) {
    std::vector<std::string> others;
    for (const std::string_view entry : split(axes, ",")) {
      const std::string name(up_to(after_key(entry, "\""), "\""));
      if (name != "channel" && name != "time" && name != "z")
        others.emplace_back(json_value(entry, name));
    }
    position = joined(others, ",");
    channel = json_value(axes, "channel");
    if (place.position_name.empty() && !to_number<u64>(position)) place.position_name = position;
    if (!channel.empty() && !to_number<i64>(channel)) place.channel_name = channel;
  }
  const auto number_of = [](std::map<std::string, u64>& seen, const std::string& key) {
    const std::optional<u32> number = to_number<u32>(key);
    return number ? u64{*number}
                  : seen.try_emplace(key, (u64{1} << 32) + seen.size()).first->second;
  };
  place.position = number_of(positions_, position);
  place.channel = number_of(channels_, channel);
  return place;
}

std::optional<PagePlace> TiffStack::place_next(const PageTexts& texts) {
  if (page_ == 0 && texts.description.find("OME>") != nowhere) {
    read_ome(texts.description);
    is_ome_ = !runs_.empty();
    if (!is_ome_ && texts.micro_manager.empty()) {
      file_.refuse(
          "is one file of an OME-TIFF set, and does not say which channels its pages are; save the "
          "set as one file");
    }
  }
  const bool is_described = !is_ome_ && !texts.micro_manager.empty();
  if (std::optional<Series> series = is_ome_ || is_described ? std::nullopt : series_in(texts)) {
    series_ = {*series};
    runs_ = {{page_, {0}}};
  }
  const u64 page = page_++;
  describes_pages_ |= is_described;
  if (is_described) return micro_manager_place(texts.micro_manager);

  const auto after = runs_.upper_bound(page);
  if (after == runs_.begin()) return std::nullopt;
  const auto& [first_page, run] = *std::prev(after);
  if (page - first_page >= run.pages) return std::nullopt;
  const Series& series = series_[run.series];
  PagePlace place{.position = run.series, .position_name = series.name};
  u64 plane = run.first_plane + page - first_page;
  u64 positions = 1;
  for (const Axis& axis : series.axes) {
    const u64 length = std::max<u64>(axis.length, 1);
    place.is_guess |= axis.letter == '?';
    if (axis.letter == 'C' || axis.letter == '?') place.channel = plane % length;
    if (axis.letter == 'P')
      place.position += plane % length * std::exchange(positions, positions * length);
    plane /= length;
  }
  if (place.channel < series.channel_names.size())
    place.channel_name = series.channel_names[place.channel];
  return place;
}

}  // namespace headrace::detail
