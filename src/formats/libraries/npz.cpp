// NumPy's .npz archives through libzip. Each array is a dataset.
#include <zip.h>

#include <algorithm>

#include "base/node_error.hpp"
#include "base/text.hpp"
#include "formats/libraries/seekable_file.hpp"
#include "formats/libraries/shared_library.hpp"
#include "formats/npy.hpp"

namespace headrace::detail {
namespace {

constinit SharedLibrary libzip(HEADRACE_LIBZIP);
HEADRACE_IMPORT(libzip, zip_discard, zip_fclose, zip_file_strerror, zip_fopen_index, zip_fread,
                zip_get_name, zip_get_num_entries, zip_open, zip_strerror);

class NpzDecoder : public Decoder {
 public:
  NpzDecoder(const InputFile& file, std::shared_ptr<zip_t> archive, u64 place)
      : file_(file),
        archive_(std::move(archive)),
        member_(zip_fopen_index(archive_.get(), place, 0), zip_fclose) {
    if (!member_) refuse_member(zip_strerror(archive_.get()));
  }

  StoredArray open() {
    StoredArray array = read_npy_header(file_, std::bind_front(&NpzDecoder::read, this));
    left_ = array.shape.samples() * size_of(array.dtype);
    return array;
  }

  // libzip compares the checksum on the read that meets the end, so that precedes the last piece.
  std::span<const u8> next() override {
    piece_.resize(std::min(left_, u64{120} * 1024));
    const u64 got = read(piece_.data(), piece_.size());
    left_ -= got;
    if (u8 more = 0; left_ == 0 && read(&more, 1) != 0)
      refuse_member("it is longer than its shape");
    return {piece_.data(), got};
  }

 private:
  [[noreturn]] void refuse_member(const char* problem) const {
    file_.refuse(std::string("has an array that cannot be unpacked: ") + problem +
                 "; copy it again, or save it again with numpy.savez");
  }

  u64 read(u8* to, u64 bytes) {
    const i64 got = zip_fread(member_.get(), to, bytes);
    if (got < 0) refuse_member(zip_file_strerror(member_.get()));
    return got;
  }

  const InputFile& file_;
  std::shared_ptr<zip_t> archive_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member_;
  u64 left_ = 0;
  std::vector<u8> piece_;
};

FileContents read_npz(InputFile& file, const FileSettings& /*settings*/,
                      const ReadRequest& /*request*/) {
  libzip.load_for(file);
  zip_t* opened = zip_open(SeekableFile(file).path().c_str(), ZIP_RDONLY, nullptr);
  if (opened == nullptr) {
    file.refuse("is a zip archive that is cut off or damaged; copy or save it again");
  }
  const std::shared_ptr<zip_t> archive(opened, [](zip_t* zip) { zip_discard(zip); });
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
