// SigMF recordings: a file of samples and one of JSON, side by side or in a tar archive.
#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "formats/file_formats.hpp"
#include "formats/libraries/tar.hpp"

namespace headrace::detail {
namespace {

class SigmfMetadata {
 public:
  SigmfMetadata(const InputFile& file, Stretch text) : file_(file) {
    // Annotations may be most of the text, and are not kept.
    const auto is_wanted = [](int depth, Json::parse_event_t event, const Json& parsed) {
      return depth != 1 || event != Json::parse_event_t::key || parsed != "annotations";
    };
    root_ = Json::parse(text_in(file, text), is_wanted, false);
    if (!member(root_, "global").is_object()) refuse_metadata("it is no JSON with a global object");
  }

  // The name of the file with the samples, if that is not the usual one.
  std::string data_name() const {
    const std::string name = text("core:dataset");
    if (name.find('/') == std::string::npos) return name;
    refuse_metadata("core:dataset " + in_quotes(name) + " is not a file in the same folder");
  }

  // `other_file` is `holder`, unless that is the input itself.
  std::vector<FileChannel> channels(const InputFile& holder, Stretch data,
                                    std::shared_ptr<InputFile> other_file) const {
    constexpr u64 most_channels = 65536;
    const u64 ways = count(global(), "core:num_channels", 1);
    if (ways == 0 || ways > most_channels) {
      refuse_metadata("core:num_channels is " + number_text(ways) + ", and not 1 to 65536");
    }
    const auto [part, is_complex, big_endian] = datatype();
    const u64 frame_bytes = ways * size_of(part) * (is_complex ? 2 : 1);
    const std::vector<Stretch> stretches = captures(data, frame_bytes);
    u64 bytes = 0;
    for (const Stretch& stretch : stretches) bytes += stretch.bytes;

    StoredArray array{.dtype = part,
                      .big_endian = big_endian,
                      .shape = {{bytes / frame_bytes}},
                      .other_file = std::move(other_file)};
    NumberConversion conversion;
    if (is_complex) {
      const NumberConversion floats = to_floats(part, big_endian);
      array.dtype = floats.to_bytes == sizeof(float) ? Dtype::complex64 : Dtype::complex128;
      if (part != Dtype::float32 && part != Dtype::float64) {
        conversion = floats;
        array.big_endian = false;
      }
    }
    if (stretches.size() == 1 && conversion.convert == nullptr) {
      array.start = stretches[0].start;
    } else {
      array.decoder = stretch_decoder(holder, stretches, conversion);
    }
    const Json& rate = member(global(), "core:sample_rate");
    if (rate.is_number() && rate > 0) array.time_step = 1 / rate.get<double>();
    if (bytes % frame_bytes != 0) array.damage = "is cut off within its last sample; copy it again";
    return interleaved(array, std::vector<std::string>(ways));
  }

 private:
  using Json = nlohmann::json;

  struct Datatype {
    Dtype part;
    bool is_complex;
    bool big_endian;
  };

  [[noreturn]] void refuse_metadata(const std::string& problem) const {
    file_.refuse("has SigMF metadata that cannot be used: " + problem +
                 "; correct it, or give the samples as a raw file, with `dtype`");
  }

  static const Json& member(const Json& object, const char* key) {
    static const Json absent;
    return object.contains(key) ? object[key] : absent;
  }
  const Json& global() const { return member(root_, "global"); }

  std::string text(const char* key) const {
    const Json& value = member(global(), key);
    return value.is_string() ? value.get<std::string>() : "";
  }

  u64 count(const Json& object, const char* key, u64 absent = 0) const {
    const Json& value = member(object, key);
    if (value.is_null()) return absent;
    const double number = value.is_number() ? value.get<double>() : -1;
    if (number >= 0 && number < 0x1p63 && number == std::floor(number)) return value.get<u64>();
    refuse_metadata(std::string(key) + " is not a count");
  }

  // Such as cu8 or rf32_le.
  Datatype datatype() const {
    const std::string name = text("core:datatype");
    for (const DtypeInfo& info : dtypes) {
      const std::string code = info.numpy_code[0] + number_text(8 * info.bytes);
      for (const std::string order : {"_le", "_be", ""}) {
        if (!info.is_plain || (order.empty() && info.bytes > 1)) continue;
        if (name != "r" + code + order && name != "c" + code + order) continue;
        return {info.dtype, name[0] == 'c', order == "_be"};
      }
    }
    refuse_metadata("core:datatype " + in_quotes(name) +
                    " is none such as cf32_le, ri16_be or cu8");
  }

  // The samples, without the header that each capture may start with and the file's trailer.
  std::vector<Stretch> captures(Stretch data, u64 frame_bytes) const {
    const auto take = [&](u64 items, u64 item_bytes) {
      if (items > data.bytes / item_bytes) {
        file_.refuse("has fewer samples than its SigMF metadata states; copy both files again");
      }
      const Stretch taken{data.start, items * item_bytes};
      data = {data.start + taken.bytes, data.bytes - taken.bytes};
      return taken;
    };
    std::vector<Stretch> stretches;
    const Json& list = member(root_, "captures");
    std::optional<u64> position;  // of the next sample, as the captures count
    for (const Json& capture : list) {
      const u64 start = count(capture, "core:sample_start");
      const u64 offset = count(global(), "core:offset");
      if (!position) position = start >= offset ? offset : 0;
      const u64 header_bytes = count(capture, "core:header_bytes");
      if (header_bytes == 0) continue;
      if (start < *position) refuse_metadata("its captures are out of order");
      if (start > *position) stretches.push_back(take(start - *position, frame_bytes));
      take(header_bytes, 1);
      position = start;
    }
    const Stretch rest = data;
    stretches.push_back(
        {rest.start, rest.bytes - take(count(global(), "core:trailing_bytes"), 1).bytes});
    return stretches;
  }

  const InputFile& file_;
  Json root_;
};

std::string path_beside(const std::string& path, const std::string& name) {
  return name.empty() ? companion_of(path)
                      : std::filesystem::path(path).replace_filename(name).string();
}

FileContents read_sigmf_archive(const InputFile& file) {
  FileContents contents{.datasets = {}, .dataset_noun = "recording"};
  const std::map<std::string, Stretch> members = tar_members(file);
  for (const auto& [path, text] : members) {
    const std::string name = std::filesystem::path(path).stem();
    // macOS puts a file's attributes into a member whose name starts so.
    if (!path.ends_with(".sigmf-meta") || name.starts_with("._")) continue;
    const SigmfMetadata metadata(file, text);
    const auto data = members.find(path_beside(path, metadata.data_name()));
    if (data == members.end()) {
      file.refuse("lacks the samples of " + in_quotes(path) + "; copy or save it again");
    }
    contents.datasets.push_back({{name}, metadata.channels(file, data->second, nullptr)});
  }
  if (!contents.datasets.empty()) return contents;
  file.refuse(
      "is a tar archive with no .sigmf-meta in it; unpack it, or if it is cut off copy it again");
}

FileContents read_sigmf(InputFile& file, const FileSettings& settings,
                        const ReadRequest& /*request*/) {
  const std::string companion = companion_of(settings.path);
  if (companion.empty()) return read_sigmf_archive(file);
  const auto whole = [](const InputFile& part) { return Stretch{0, part.remaining().value_or(0)}; };
  if (settings.path.ends_with("data")) {
    if (std::error_code ignored; !std::filesystem::exists(companion, ignored)) {
      file.refuse("has no SigMF metadata in " + in_quotes(companion) +
                  "; put that beside it, or set `dtype` to read it as raw");
    }
    const InputFile text(file.node(), companion);
    return {{{{}, SigmfMetadata(text, whole(text)).channels(file, whole(file), nullptr)}}};
  }
  const SigmfMetadata metadata(file, whole(file));
  const auto data =
      std::make_shared<InputFile>(file.node(), path_beside(settings.path, metadata.data_name()));
  return {{{{}, metadata.channels(*data, whole(*data), data)}}};
}

const LibraryReader sigmf_reader("SIGMF", read_sigmf);

}  // namespace
}  // namespace headrace::detail
