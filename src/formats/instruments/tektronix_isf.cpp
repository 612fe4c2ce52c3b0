// Tektronix's .isf: for each curve, the instrument's replies to WFMPRE? and CURVE?.
#include <headrace/error.hpp>
#include <map>

#include "formats/found_channels.hpp"
#include "formats/instruments/file_window.hpp"
#include "formats/instruments/readers.hpp"

namespace headrace::detail {
namespace {

constexpr std::string_view isf_padding("; \t\r\n\0", 6);

// Numbers between commas, from one position up to another.
class IsfTextDecoder : public Decoder {
 public:
  IsfTextDecoder(InputFile& file, FileWindow window, u64 first, u64 end)
      : file_(file), window_(std::move(window)), at_(first), end_(end) {}

  std::span<const u8> next(std::span<u8> /*room*/) override {
    numbers_.clear();
    while (at_ < end_ && numbers_.size() < 4096) {
      std::string_view cell = window_.view(at_, std::min<u64>(end_ - at_, 64));
      cell = cell.substr(0, cell.find(','));
      const std::optional<double> number = to_number<double>(cell);
      if (!number) file_.refuse(damage_at(at_, in_quotes(cell) + " is not a number"));
      numbers_.push_back(*number);
      at_ += cell.size() + 1;
    }
    return {reinterpret_cast<const u8*>(numbers_.data()), numbers_.size() * sizeof(double)};
  }

 private:
  InputFile& file_;
  FileWindow window_;
  u64 at_;
  u64 end_;
  std::vector<double> numbers_;
};

class IsfParser {
 public:
  explicit IsfParser(InputFile& file) : file_(file), window_(file) {}

  // Passes over what lies between commands. False at the file's end.
  bool has_more() {
    while (at_ < window_.size() && isf_padding.find(next_byte()) != std::string_view::npos) ++at_;
    return at_ < window_.size();
  }

  // A curve without a preamble of its own has that of the one before.
  std::vector<FileChannel> read_curve() {
    read_preamble();
    StoredArray array{.shape = {},
                      .is_one_record = true,
                      .unit = text("yun"),
                      .time_step = number("xin", 0),
                      .time_origin = number("xze", 0) - number("pt_o", 0) * number("xin", 0),
                      .time_unit = text("xun")};
    const bool is_text = next_byte() != '#';
    const u64 samples = is_text ? pass_text(array) : pass_block(array);
    const double frames = number("nr_fr", 1);
    if (frames > 1 && frames <= double(samples) && samples % u64(frames) == 0) {
      array.count = u64(frames);
    }
    array.shape = {{samples / array.count.value_or(1)}};
    if (const double gain = number("ymu", 0); gain != 0 && !is("wfmtyp", "dig")) {
      array.scale = Scale{.gain = gain,
                          .offset = number("yze", 0) - number("yof", 0) * gain,
                          .greatest = greatest_word(array.dtype, 8)};
    }

    const std::string name = text("wfi").substr(0, text("wfi").find(','));
    const std::string lead = name.empty() ? "" : name + " ";
    const bool has_pairs = is("pt_f", "env");
    if (has_pairs) array.time_step *= 2;
    std::vector<FileChannel> channels = has_pairs ? in_pairs(array, {lead + "min", lead + "max"})
                                                  : std::vector{channel_of(array, name)};
    for (std::size_t i = 0; i < channels.size(); ++i) {
      if (has_pairs) channels[i].id.aliases = {i == 0 ? "min" : "max"};
      if (!is_text) continue;
      channels[i].open = [&file = file_, end = at_, open = channels[i].open] {
        StoredArray decoded = open();
        file.seek(0);
        decoded.decoder = std::make_shared<IsfTextDecoder>(file, FileWindow(file),
                                                           decoded.start.value_or(0), end);
        return decoded;
      };
    }
    return channels;
  }

 private:
  char next_byte() { return window_.header(at_, 1).bytes[0]; }

  // Up to one of `ends` outside quotes, and without those.
  std::string read_until(std::string_view ends) {
    std::string word;
    for (bool is_quoted = false; is_quoted || ends.find(next_byte()) == std::string_view::npos;) {
      if (word.size() > 4096) file_.refuse(damage_at(at_, "its preamble does not end"));
      const char byte = next_byte();
      if (byte != '"') word += byte;
      is_quoted ^= byte == '"';
      ++at_;
    }
    return word;
  }

  // Ends at the curve's first byte. Keywords are kept by their short forms.
  void read_preamble() {
    while (true) {
      has_more();
      std::string keyword = in_lower_case(read_until(" ;#"));
      keyword.erase(0, keyword.rfind(':') + 1);
      while (next_byte() == ' ') ++at_;
      if (keyword.starts_with("curv")) return;
      const std::string value(trimmed(read_until(";\n")));
      for (const char* known : {"byt_n", "bn_f", "byt_o", "wfi", "nr_p", "nr_fr", "pt_f", "pt_o",
                                "xun", "xin", "xze", "yun", "ymu", "yof", "yze", "wfmtyp"}) {
        if (keyword.starts_with(known)) fields_[known] = value;
      }
    }
  }

  const std::string& text(const char* keyword) { return fields_[keyword]; }
  bool is(const char* keyword, const char* word) {
    return in_lower_case(text(keyword)).starts_with(word);
  }
  double number(const char* keyword, double otherwise) {
    const std::string& value = text(keyword);
    const std::optional<double> found = value.empty() ? otherwise : to_number<double>(value);
    if (found && std::isfinite(*found)) return *found;
    file_.refuse(damage_at(at_, "its preamble has " + in_quotes(value) + " for a number"));
  }

  // Both return the count of samples.
  u64 pass_text(StoredArray& array) {
    array.dtype = Dtype::float64;
    array.start = at_;
    u64 samples = 1;
    for (; at_ < window_.size() && next_byte() != ';' && next_byte() != ':'; ++at_) {
      if (next_byte() == '\n' || next_byte() == '\r') break;
      samples += next_byte() == ',' ? 1 : 0;
    }
    if (double(samples) < number("nr_p", 0)) {
      file_.refuse(damage_at(at_, "a curve ends after " + counted(samples, "sample")));
    }
    return samples;
  }

  // A block is "#", a count of digits, those digits of its length, and its bytes.
  u64 pass_block(StoredArray& array) {
    const std::string kind = is("bn_f", "fp") ? "float" : is("bn_f", "rp") ? "uint" : "int";
    const std::optional<Dtype> dtype = dtype_named(kind + number_text(8 * number("byt_n", 0)));
    if (!dtype || !dtype_info(*dtype).is_plain) {
      file_.refuse(damage_at(at_, "its samples have " + in_quotes(text("byt_n")) + " bytes"));
    }
    array.dtype = *dtype;
    array.big_endian = !is("byt_o", "lsb");
    const u64 digits = std::string_view("0123456789ABCDEF").find(window_.header(at_, 2).bytes[1]);
    std::optional<u64> bytes;
    if (digits == 0) bytes = u64{to_number<u32>(text("nr_p")).value_or(0)} * size_of(*dtype);
    if (digits > 0 && digits < 16) bytes = to_number<u64>(window_.header(at_ + 2, digits).bytes);
    if (!bytes || *bytes % size_of(*dtype) != 0) {
      file_.refuse(damage_at(at_, "a curve's length is no whole number of samples"));
    }
    array.start = at_ + 2 + digits;
    at_ += 2 + digits + *bytes;
    return *bytes / size_of(*dtype);
  }

  InputFile& file_;
  FileWindow window_;
  u64 at_ = 0;
  std::map<std::string, std::string> fields_;
};

}  // namespace

FileContents read_tektronix_isf(InputFile& file, const FileSettings& /*settings*/,
                                const ReadRequest& /*request*/) {
  IsfParser parser(file);
  std::vector<FileChannel> channels;
  try {
    while (channels.size() <= most_found_channels && parser.has_more()) {
      std::ranges::move(parser.read_curve(), std::back_inserter(channels));
    }
  } catch (const InputError&) {
    if (channels.empty()) throw;
    const std::string damage = "is cut off or damaged after " +
                               counted(channels.size(), "channel") + "; copy or save it again";
    for (FileChannel& channel : channels) {
      channel.open = [open = channel.open, damage] {
        StoredArray array = open();
        array.damage = damage;
        return array;
      };
    }
  }
  check_channel_count(file, channels.size());
  return {{{{}, std::move(channels)}}};
}

}  // namespace headrace::detail
