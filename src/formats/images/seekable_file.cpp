// Copies a pipe, or a file that needs padding, to a temporary file.
#include "formats/images/seekable_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <vector>

#include "base/text.hpp"

namespace headrace::detail {

SeekableFile::SeekableFile(InputFile& file) : file_(file), descriptor_(file.descriptor().number()) {
  constexpr u64 most_from_a_pipe = u64{4} << 30;
  struct stat status{};
  // Standard input may be a file of which others have read a part.
  if (fstat(descriptor_, &status) == 0 && file.remaining() == u64(status.st_size)) {
    size_ = status.st_size;
  } else {
    make_copy(most_from_a_pipe);
  }
}

void SeekableFile::pad_to(u64 size) {
  if (!copy_) make_copy(size);
  if (ftruncate(descriptor_, off_t(size)) != 0) refuse_copy();
  size_ = size;
}

void SeekableFile::make_copy(u64 most) {
  copy_.reset(std::tmpfile());
  if (!copy_) refuse_copy();
  std::vector<u8> bytes(u64{1} << 20);
  size_ = 0;
  while (const u64 got = file_.read(bytes.data(), bytes.size())) {
    size_ += got;
    if (size_ > most) file_.refuse("is past the limit of 4 GiB for a pipe; give it as a file");
    if (std::fwrite(bytes.data(), 1, got, copy_.get()) != got) refuse_copy();
  }
  if (std::fflush(copy_.get()) != 0) refuse_copy();
  descriptor_ = fileno(copy_.get());
}

void SeekableFile::refuse_copy() const {
  file_.refuse("cannot be copied to a temporary file: " + last_error() + "; make room in /tmp");
}

}  // namespace headrace::detail
