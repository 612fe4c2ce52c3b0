// The table of file formats, with those that are known but not read.
#include "formats/file_formats.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <utility>

#include "formats/event_text.hpp"
#include "formats/instrument_text.hpp"
#include "formats/instruments/file_window.hpp"
#include "formats/instruments/readers.hpp"
#include "formats/npy.hpp"
#include "formats/pgm.hpp"
#include "formats/recording_reader.hpp"

namespace headrace::detail {
namespace {

using namespace std::string_view_literals;

const LibraryReader* last_library_reader = nullptr;

bool is_named(const FileSettings& settings, std::string_view endings) {
  const std::string path = in_lower_case(settings.path);
  return std::ranges::any_of(split(endings, " "), [&](auto end) { return path.ends_with(end); });
}

// The signature may follow a block of the user's own, whose size is a power of two from 512.
bool is_hdf5(InputFile& file, const FileSettings& /*settings*/) {
  constexpr std::string_view signature = "\x89HDF\r\n\x1A\n";
  const u64 size = file.remaining().value_or(0);
  std::string found(signature.size(), '\0');
  for (u64 at = 512; at < size && found != signature; at *= 2) {
    file.read_at(at, reinterpret_cast<u8*>(found.data()), found.size());
  }
  return found == signature || file.starts_with(signature);
}

// It has no magic. A variable starts with its type, its size, whether it is complex, and its name.
bool is_matlab_4(InputFile& file, const FileSettings& settings) {
  if (settings.dtype && !is_named(settings, ".mat")) return false;
  std::array<u32, 5> head{};
  file.peek(sizeof head).copy(reinterpret_cast<char*>(head.data()), sizeof head);
  const bool is_swapped = head[4] > 0xFFFF;
  for (u32& word : head) word = is_swapped ? be32toh(word) : word;
  const u32 type = head[0] - (is_swapped ? 1000 : 0);
  if (type > 52 || type % 10 > 2 || head[3] > 1 || head[4] < 2 || head[4] > 64) return false;
  const std::string_view start = file.peek(sizeof head + head[4]);
  return start.size() == sizeof head + head[4] && start.ends_with('\0') &&
         std::isalpha(u8(start[sizeof head])) != 0;
}

// A table may have any name, or come through a pipe.
bool is_text(InputFile& file, const FileSettings& settings) {
  if (is_named(settings, ".csv .tsv .txt")) return true;
  if (settings.dtype || file.peek(1).empty()) return false;
  return std::ranges::none_of(file.peek(4096), [](unsigned char c) { return c < '\t'; });
}

bool mentions(InputFile& file, u64 within, std::string_view word) {
  return file.peek(within).find(word) != std::string_view::npos;
}

// Its versions share no magic. Most have a scale at one of these places, as a number and its
// prefix's place among y, z, a and so on. The latest has the model's name.
bool is_siglent(InputFile& file, const FileSettings& settings) {
  if (settings.dtype || !is_named(settings, ".bin")) return false;
  const BinaryFields head{file.peek(8192)};
  const auto has_scale = [&](u64 at) {
    return head.at<double>(at) > 1e-12 && head.at<double>(at) < 1e12 &&
           head.at<u32>(at + 8) - 1 < 16;
  };
  return std::ranges::any_of(std::array{0x10, 0x14, 0x18, 0xA84, 0xDB8, 0x1B68}, has_scale) ||
         (head.at<u32>(0) == 6 && mentions(file, 40, "SDS"));
}

constexpr const char* export_csv = "export it as CSV";
constexpr const char* save_npy = "save the samples as .npy";
constexpr const char* save_grey = "save one colour of it as TIFF, PGM or .npy";
constexpr const char* unpack_first = "unpack it, or pipe it from zcat, bzcat, xzcat or zstdcat";

// The first that matches is taken. Any other file is raw.
const std::vector<FileFormat>& file_formats() {
  using File = InputFile&;
  using Given = const FileSettings&;
  static const std::vector<FileFormat> table{
      {.name = "a SigMF recording",
       .test = [](File, Given given) { return !given.dtype && !companion_of(given.path).empty(); },
       .option = "SIGMF",
       .library = "nlohmann-json3-dev",
       .seeks = true},
      {.name = "a .npy file", .magics = {npy_magic}, .read = read_npy},
      {.name = "a recording", .magics = {recording_magic}, .read = read_recording},
      {.name = "a FITS file",
       .magics = {"SIMPLE  ="},
       .option = "FITS",
       .library = "libcfitsio-dev",
       .seeks = true},
      {.name = "a TIFF file",
       .magics = {"II*\0"sv, "MM\0*"sv, "II+\0\x08\0"sv, "MM\0+\0\x08"sv},
       .option = "TIFF",
       .library = "libtiff-dev",
       .seeks = true},
      {.name = "a Netpbm file",
       .test = [](File file, Given) { return is_netpbm(file); },
       .read = read_pgm},

      // General containers.
      {.name = "a MATLAB file",
       .magics = {"MATLAB 5.0"},
       .option = "MATLAB",
       .library = "libmatio-dev",
       .seeks = true},
      {.name = "a MATLAB 4 file",
       .test = is_matlab_4,
       .option = "MATLAB",
       .library = "libmatio-dev",
       .seeks = true,
       .is_guess = true},
      {.name = "a MATLAB 7.3 file",
       .magics = {"MATLAB 7.3"},
       .option = "HDF5",
       .library = "libhdf5-dev",
       .seeks = true},
      {.name = "an HDF5 file",
       .test = is_hdf5,
       .option = "HDF5",
       .library = "libhdf5-dev",
       .seeks = true},
      {.name = "a WAV file",
       .magics = {"RIFF", "RIFX", "RF64"},
       .test = [](File file, Given) { return file.peek(12).ends_with("WAVE"); },
       .option = "WAV",
       .library = "libsndfile1-dev",
       .seeks = true},
      {.name = "a zip archive, such as .npz",
       .magics = {"PK\3\4"},
       .option = "NPZ",
       .library = "libzip-dev",
       .seeks = true},
      {.name = "a PNG picture", .magics = {"\x89PNG"}, .option = "PNG", .library = "libpng-dev"},
      {.name = "a tar archive, such as .sigmf",
       .test = [](File file,
                  Given given) { return !given.dtype && file.peek(262).rfind("ustar") == 257; },
       .option = "SIGMF",
       .library = "nlohmann-json3-dev",
       .seeks = true},

      // Instruments' own formats.
      {.name = "a LeCroy trace", .test = is_lecroy, .read = read_lecroy, .seeks = true},
      {.name = "a Tektronix .isf file",
       .magics = {":WFMP", ":WFMO", "WFMP", "WFMO", "BYT_N"},
       .read = read_tektronix_isf,
       .seeks = true},
      {.name = "a Tektronix .wfm file",
       .magics = {"\x0F\x0F:WFM#", "\xF0\xF0:WFM#"},
       .read = read_tektronix_wfm,
       .seeks = true},
      {.name = "a Keysight or Rigol .bin file",
       .magics = {"AG01", "AG03", "AG10", "RG01", "RG03"},
       .read = read_keysight_bin,
       .seeks = true},
      {.name = "a Siglent .bin file", .test = is_siglent, .advice = export_csv, .is_guess = true},
      {.name = "a Rohde & Schwarz waveform's header",
       .magics = {"<?xml"},
       .test = [](File file, Given) { return mentions(file, 256, "SaveItemType"); },
       .advice = export_csv},

      // Not read.
      {.name = "a TDMS file", .magics = {"TDSm", "TDSh"}, .advice = "convert it with npTDMS"},
      {.name = "a Rigol .wfm file",
       .magics = {"\xA5\xA5\0\0"sv, "\xA5\xA5\x38\0"sv, "\xA5\xA5\xA4\1", "\xA1\xA5\0\0"sv,
                  "\x01\xFF\xFF\xFF\xA5\xA5"},
       .advice = export_csv},
      {.name = "a Saleae capture", .magics = {"<SALEAE>"}, .advice = export_csv},
      {.name = "an Axon ABF file", .magics = {"ABF ", "ABF2"}, .advice = save_npy},
      {.name = "an MDF file", .magics = {"MDF     "}, .advice = export_csv},
      {.name = "a ROOT file", .magics = {"root\0"sv}, .advice = save_npy},
      {.name = "a NetCDF 3 file", .magics = {"CDF\1", "CDF\2", "CDF\5"}, .advice = save_npy},
      {.name = "an HDF4 file", .magics = {"\x0E\3\x13\1"}, .advice = save_npy},
      {.name = "a Parquet or Arrow table",
       .magics = {"PAR1\x15", "ARROW1\0"sv},
       .advice = save_npy},
      {.name = "an SQLite database", .magics = {"SQLite format 3"}, .advice = export_csv},
      {.name = "an .xls or other Office file",
       .magics = {"\xD0\xCF\x11\xE0"},
       .advice = export_csv},
      {.name = "a Python pickle", .magics = {"\x80\4\x95", "\x80\5\x95"}, .advice = save_npy},
      {.name = "a packet capture",
       .magics = {"\xD4\xC3\xB2\xA1", "\x4D\x3C\xB2\xA1", "\n\r\r\n\x1C\0"sv},
       .advice = save_npy},
      {.name = "compressed sound",
       .magics = {"fLaC", "OggS", "ID3\3", "ID3\4"},
       .advice = save_npy},
      {.name = "a JPEG or GIF picture",
       .magics = {"\xFF\xD8\xFF", "GIF87a", "GIF89a"},
       .advice = save_grey},
      {.name = "a video or a microscope's own file",
       .magics = {"RIFF", "\x1A\x45\xDF\xA3", "ZISRAWFILE", "\xDA\xCE\xBE\x0A"},
       .advice = "save its frames as TIFF"},
      {.name = "a PDF document", .magics = {"%PDF-"}, .advice = save_npy},
      {.name = "compressed with gzip", .magics = {"\x1F\x8B"}, .advice = unpack_first},
      {.name = "compressed with bzip2, xz or zstd",
       .magics = {"BZh91AY", "\xFD\x37zXZ", "\x28\xB5\x2F\xFD"},
       .advice = unpack_first},
      {.name = "UTF-16 text",
       .magics = {"\xFF\xFE", "\xFE\xFF"},
       .test =
           [](File file, Given given) {
             return !given.dtype && std::ranges::count(file.peek(32), '\0') == 15;
           },
       .advice = "save it as UTF-8"},

      // These have no magic, so they come after all that do.
      {.name = "a .wfm file of a Rigol, or of another oscilloscope",
       .test = [](File, Given given) { return !given.dtype && is_named(given, ".wfm"); },
       .advice = export_csv,
       .is_guess = true},
      {.name = "a CAEN WaveDump binary file",
       .test = is_wavedump,
       .read = read_wavedump,
       .is_guess = true},
      {.name = "a CAEN CoMPASS binary file",
       .test = is_compass,
       .read = read_compass,
       .seeks = true,
       .is_guess = true},
      {.name = "a digitizer's events in text",
       .test = [](File file, Given given) { return is_text(file, given) && has_events(file); },
       .read = read_events,
       .seeks = true},
      {.name = "text", .test = is_text, .read = read_text},
  };
  return table;
}

}  // namespace

LibraryReader::LibraryReader(const char* option, FormatReader read) noexcept
    : option_(option), read_(read), next_(std::exchange(last_library_reader, this)) {}

FormatReader LibraryReader::find(std::string_view option) {
  const LibraryReader* reader = last_library_reader;
  while (reader != nullptr && reader->option_ != option) reader = reader->next_;
  return reader != nullptr ? reader->read_ : nullptr;
}

std::string companion_of(const std::string& path) {
  const std::string stem = path.substr(0, path.rfind('-') + 1);
  if (path.ends_with(".sigmf-meta")) return stem + "data";
  return path.ends_with(".sigmf-data") ? stem + "meta" : "";
}

const FileFormat* format_of(InputFile& file, const FileSettings& settings) {
  // A user who gives `dtype` and `offset` knows the header, and wants the raw bytes after it.
  const bool skips_header = settings.dtype && settings.offset != 0;
  for (const FileFormat& format : file_formats()) {
    if (skips_header && format.read != read_npy && format.read != read_recording &&
        format.read != read_text) {
      continue;
    }
    // Raw samples may start with a short magic by chance.
    const auto starts = [&](std::string_view magic) {
      return (magic.size() >= 4 || !settings.dtype || format.test != nullptr) &&
             file.starts_with(magic);
    };
    if (!format.magics.empty() && std::ranges::none_of(format.magics, starts)) continue;
    if (format.test == nullptr || format.test(file, settings)) return &format;
  }
  return nullptr;
}

std::string guess_notice(const FileFormat& format, const FileSettings& settings) {
  if (!format.is_guess || is_named(settings, ".mat")) return "";
  return std::string("taken for ") + format.name + "; for raw samples set `dtype` and `shape`";
}

FileContents read_contents(InputFile& file, const FileFormat& format, const FileSettings& settings,
                           const ReadRequest& request) {
  const std::string is = std::string("is ") + format.name;
  if (format.advice != nullptr) file.refuse(is + ", which is not read; " + format.advice);
  const FormatReader read =
      format.option != nullptr ? LibraryReader::find(format.option) : format.read;
  if (read == nullptr) {
    file.refuse(is + ", which this build cannot read; save it as .npy, or install " +
                format.library + " and build or pip install Headrace again (with HEADRACE_" +
                format.option + "=ON; a C++ program must link headrace::images)");
  }
  if (settings.offset != 0 || settings.record_header != 0 || settings.big_endian) {
    file.refuse(is +
                ", which knows its layout; leave out `offset`, `record_header` and `big_endian`");
  }
  if (format.seeks) file.make_seekable();
  FileContents contents = read(file, settings, request);
  std::erase_if(contents.datasets, [](const Dataset& dataset) { return dataset.channels.empty(); });
  if (contents.datasets.empty()) file.refuse(is + " that holds no samples; give another file");
  for (Dataset& dataset : contents.datasets) {
    for (FileChannel& channel : dataset.channels) channel.id.name = channel_name(channel.id.name);
  }
  return contents;
}

void refuse_unknown(InputFile& file, RecordKind record_kind) {
  if (file.peek(1).empty()) file.refuse("is empty; give a .npy file or raw samples");
  file.refuse(
      std::string("is neither UTF-8 text nor a known format, such as .npy, FITS or TIFF; ") +
      (record_kind == RecordKind::whole
           ? "save it as one, or in a pipeline file give a raw one as { path, dtype, shape }"
           : "for raw binary samples, set `dtype` and `shape`"));
}

}  // namespace headrace::detail
