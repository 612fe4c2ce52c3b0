// Measures a file, and copies one that needs padding.
#include "formats/libraries/seekable_file.hpp"

#include <algorithm>
#include <vector>

namespace headrace::detail {

SeekableFile::SeekableFile(InputFile& file)
    : file_(file), size_(file.position() + file.remaining().value_or(0)) {}

void SeekableFile::pad_to(u64 size) {
  std::vector<u8> bytes;
  u64 done = 0;
  file_.continue_with_copy([&] {
    bytes.assign(std::min(size - done, u64{1} << 20), 0);
    file_.read_at(done, bytes.data(), bytes.size());
    done += bytes.size();
    return std::span<const u8>(bytes);
  });
  size_ = size;
}

}  // namespace headrace::detail
