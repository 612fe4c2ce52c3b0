// WAV files through libsndfile. Samples have the types and values that scipy.io.wavfile gives.
#include <endian.h>
#include <sndfile.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "formats/file_formats.hpp"
#include "formats/libraries/seekable_file.hpp"
#include "formats/libraries/shared_library.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {
namespace {

constinit SharedLibrary libsndfile(HEADRACE_LIBSNDFILE);
HEADRACE_IMPORT(libsndfile, sf_close, sf_open_virtual, sf_readf_int, sf_readf_short, sf_strerror);

// The open file, and the decoder of the encodings that only the library knows.
class WavDecoder : public Decoder {
 public:
  explicit WavDecoder(InputFile& file) : bytes_(file) {
    static constexpr auto of = [](void* self) -> auto& { return *static_cast<WavDecoder*>(self); };
    SF_VIRTUAL_IO calls{
        .get_filelen = [](void* self) -> sf_count_t { return of(self).bytes_.size(); },
        .seek = [](sf_count_t offset, int from, void* self) -> sf_count_t {
          u64& at = of(self).position_;
          return at = offset + (from == SEEK_CUR   ? at
                                : from == SEEK_END ? of(self).bytes_.size()
                                                   : 0);
        },
        .read = [](void* to, sf_count_t count, void* self) -> sf_count_t {
          u64& at = of(self).position_;
          const i64 got = std::max<i64>(pread(of(self).bytes_.descriptor(), to, count, at), 0);
          at += got;
          return got;
        },
        .write = nullptr,
        .tell = [](void* self) -> sf_count_t { return of(self).position_; }};
    // The reason for a failure is kept in a global.
    const LibraryLock lock;
    sound_.reset(sf_open_virtual(&calls, SFM_READ, &info_, this));
    if (sound_) return;
    file.refuse("is a WAV file that cannot be read (libsndfile says " +
                in_quotes(sf_strerror(nullptr)) + "); copy it again, or save it as PCM");
  }

  const SF_INFO& info() const { return info_; }
  int encoding() const { return info_.format & SF_FORMAT_SUBMASK; }
  // At first that of the first sample, unless samples are compressed in blocks.
  u64 position() const { return position_; }

  std::span<const u8> next(std::span<u8> /*room*/) override {
    piece_.resize(32768);
    const i64 frames = std::ssize(piece_) / info_.channels;
    const bool is_wide = encoding() == SF_FORMAT_PCM_24;
    const i64 got =
        is_wide ? sf_readf_int(sound_.get(), piece_.data(), frames)
                : sf_readf_short(sound_.get(), reinterpret_cast<i16*>(piece_.data()), frames);
    return {reinterpret_cast<u8*>(piece_.data()), u64(got) * info_.channels * (is_wide ? 4 : 2)};
  }

 private:
  SeekableFile bytes_;
  u64 position_ = 0;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> sound_{nullptr, sf_close};
  std::vector<int> piece_;
};

struct WavEncoding {
  int code;
  Dtype dtype;
  u32 bytes;
};

constexpr std::array<WavEncoding, 8> wav_encodings{{{SF_FORMAT_PCM_U8, Dtype::uint8, 1},
                                                    {SF_FORMAT_PCM_16, Dtype::int16, 2},
                                                    {SF_FORMAT_PCM_24, Dtype::int32, 3},
                                                    {SF_FORMAT_PCM_32, Dtype::int32, 4},
                                                    {SF_FORMAT_FLOAT, Dtype::float32, 4},
                                                    {SF_FORMAT_DOUBLE, Dtype::float64, 8},
                                                    {SF_FORMAT_ULAW, Dtype::int16, 1},
                                                    {SF_FORMAT_ALAW, Dtype::int16, 1}}};

// The bytes of samples that the header states, since libsndfile passes over a file's being cut
// off. A recorder that cannot go back to its header leaves 0 there, or nearly 2^31 or 2^32.
u64 stated_wav_bytes(const InputFile& file, std::string_view magic, u64 start, u64 size) {
  const auto number = [&](u64 position, u64 bytes) {
    u64 value = 0;
    file.read_at(position, reinterpret_cast<u8*>(&value), bytes);
    return magic == "RIFX" ? be32toh(value) : value;
  };
  const bool is_long = magic == "RF64";
  const u64 riff_bytes = is_long ? number(20, 8) : number(4, 4);
  const u64 stated = is_long ? number(28, 8) : number(start - 4, 4);
  const bool is_whole = riff_bytes + 8 == size && stated <= size - start;
  const bool is_open = stated == 0 || stated >> 62U != 0 ||
                       (!is_long && (stated == 1U << 31 || (stated >> 16U & 0x7FFFU) == 0x7FFF));
  return is_open && !is_whole ? size - start : stated;
}

FileContents read_wav(InputFile& file, const FileSettings& /*settings*/,
                      const ReadRequest& /*request*/) {
  libsndfile.load_for(file);
  const std::string magic(file.peek(4));
  const u64 size = SeekableFile(file).size();
  const auto sound = std::make_shared<WavDecoder>(file);
  const SF_INFO& info = sound->info();
  const auto* encoding = std::ranges::find(wav_encodings, sound->encoding(), &WavEncoding::code);
  if (encoding == wav_encodings.end()) {
    file.refuse("is a WAV file of compressed sound; save it as PCM or as floats");
  }
  const u64 start = std::min(sound->position(), size);
  const u64 bytes = stated_wav_bytes(file, magic, start, size);
  StoredArray array{.dtype = encoding->dtype,
                    .shape = {{bytes / encoding->bytes / info.channels}},
                    .time_step = 1.0 / info.samplerate};
  array.is_cut_off = bytes > size - start;
  if (encoding->bytes == 3) array.full_scale = 0x7FFFFF00;
  if (encoding->bytes == size_of(array.dtype)) {
    array.start = start;
    array.big_endian = magic == "RIFX";
  } else if (encoding->bytes == 3 && magic != "RIFX") {
    array.decoder = stretch_decoder(file, {{start, bytes}}, from_24_bits());
  } else {
    array.decoder = sound;
  }
  return {{{{}, interleaved(array, std::vector<std::string>(info.channels))}}};
}

const LibraryReader wav_reader("WAV", read_wav);

}  // namespace
}  // namespace headrace::detail
