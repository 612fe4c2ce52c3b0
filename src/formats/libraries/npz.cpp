// NumPy's .npz archives through libzip. Each array is a dataset.
#include <zip.h>

#include <algorithm>
#include <cstdio>

#include "base/node_error.hpp"
#include "base/text.hpp"
#include "formats/checksums.hpp"
#include "formats/libraries/seekable_file.hpp"
#include "formats/libraries/shared_library.hpp"
#include "formats/npy.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {
namespace {

constinit SharedLibrary libzip(HEADRACE_LIBZIP);
HEADRACE_IMPORT(libzip, zip_discard, zip_fclose, zip_file_strerror, zip_fopen_index, zip_fread,
                zip_get_name, zip_get_num_entries, zip_open_from_source, zip_source_filep_create,
                zip_source_free, zip_stat_index, zip_strerror);

struct ZipArchive {
  std::shared_ptr<zip_t> zip;
  std::FILE* stream;  // which `zip` reads, and closes
};

ZipArchive open_zip(InputFile& file) {
  std::FILE* stream = std::fopen(SeekableFile(file).path().c_str(), "rbe");
  if (stream == nullptr) file.refuse("cannot be opened again: " + last_error());
  zip_source_t* source = zip_source_filep_create(stream, 0, -1, nullptr);
  if (zip_t* zip = zip_open_from_source(source, ZIP_RDONLY, nullptr)) {
    return {{zip, [](zip_t* opened) { zip_discard(opened); }}, stream};
  }
  zip_source_free(source);
  file.refuse("is a zip archive that is cut off or damaged; copy or save it again");
}

class NpzDecoder : public Decoder {
 public:
  NpzDecoder(const InputFile& file, ZipArchive archive, u64 place)
      : file_(file),
        archive_(std::move(archive)),
        member_(zip_fopen_index(archive_.zip.get(), place, 0), zip_fclose) {
    if (!member_ || zip_stat_index(archive_.zip.get(), place, 0, &stated_) != 0)
      refuse_member(zip_strerror(archive_.zip.get()));
  }

  StoredArray open() {
    StoredArray array = read_npy_header(file_, std::bind_front(&NpzDecoder::read, this));
    left_ = array.shape.samples() * size_of(array.dtype);
    // libzip's checksum takes several times as long as reading. So samples that are not compressed
    // are read from where it has stopped, and are summed here.
    if (stated_.comp_method == ZIP_CM_STORE && stated_.size == done_ + left_) {
      plain_start_ = ftello(archive_.stream) - done_;
    }
    return array;
  }

  // A wrong checksum is refused in place of the last piece.
  std::span<const u8> next(std::span<u8> room) override {
    const std::span<u8> piece = memory_.place(room, std::min(left_, PieceMemory::bytes_for(room)));
    const u64 got = read(piece.data(), piece.size());
    left_ -= got;
    if (left_ != 0) return piece.first(got);
    if (plain_start_ && crc_ != stated_.crc) refuse_member("CRC error");
    if (u8 more = 0; !plain_start_ && read(&more, 1) != 0)
      refuse_member("it is longer than its shape");
    return piece;
  }

 private:
  [[noreturn]] void refuse_member(const char* problem) const {
    file_.refuse(std::string("has an array that cannot be unpacked: ") + problem +
                 "; copy it again, or save it again with numpy.savez");
  }

  u64 read(u8* to, u64 bytes) {
    const i64 got = plain_start_ ? i64(file_.read_at(*plain_start_ + done_, to, bytes))
                                 : zip_fread(member_.get(), to, bytes);
    if (got < 0) refuse_member(zip_file_strerror(member_.get()));
    if (stated_.comp_method == ZIP_CM_STORE)
      crc_ = zip_crc32(crc_, std::as_bytes(std::span(to, got)));
    done_ += got;
    return got;
  }

  const InputFile& file_;
  ZipArchive archive_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member_;
  zip_stat_t stated_{};
  std::optional<u64> plain_start_;  // of the member, in the file
  u32 crc_ = 0;
  u64 done_ = 0;
  u64 left_ = 0;
  PieceMemory memory_;
};

FileContents read_npz(InputFile& file, const FileSettings& /*settings*/,
                      const ReadRequest& /*request*/) {
  libzip.load_for(file);
  const ZipArchive archive = open_zip(file);
  zip_t* opened = archive.zip.get();
  FileContents contents{.datasets = {}, .dataset_noun = "array"};
  for (i64 place = 0; place < zip_get_num_entries(opened, 0); ++place) {
    const char* found = zip_get_name(opened, place, 0);
    const std::string name = found != nullptr ? found : "";
    if (!name.ends_with(".npy")) continue;
    const auto open = [&file, archive, place] {
      const auto decoder = std::make_shared<NpzDecoder>(file, archive, place);
      StoredArray array = decoder->open();
      array.decoder = decoder;
      return array;
    };
    try {
      if (open().shape.extents.empty()) continue;
    } catch (const NodeError&) {  // NOLINT(bugprone-empty-catch): it is refused if it is chosen.
    }
    contents.datasets.push_back({{name.substr(0, name.rfind('.')), {name}}, {{{}, open}}});
  }
  if (contents.datasets.empty()) {
    file.refuse(
        "is a zip archive with no .npy array in it; unzip it, or save a spreadsheet as CSV");
  }
  return contents;
}

const LibraryReader npz_reader("NPZ", read_npz);

}  // namespace
}  // namespace headrace::detail
