// Keeps a block of the file, so that many small headers cost few system calls.
#include "formats/instruments/file_window.hpp"

#include "base/text.hpp"

namespace headrace::detail {

std::string BinaryFields::text(u64 offset, u64 size) const {
  const std::string_view field = bytes.substr(std::min<u64>(offset, bytes.size()), size);
  return std::string(trimmed(field.substr(0, field.find('\0'))));
}

FileWindow::FileWindow(InputFile& file)
    : file_(&file),
      origin_(file.remaining() ? std::optional(file.position()) : std::nullopt),
      size_(origin_ ? file.remaining().value_or(0) : file.peek(block_bytes).size()) {}

// After a long jump the next is likely to be long too, so little is read ahead.
void FileWindow::move_to(u64 position, u64 bytes) {
  constexpr u64 long_jump = 4096;
  const bool is_near = position >= first_ && position - first_ < held_ + long_jump;
  first_ = position;
  held_ = std::min(std::max(bytes, is_near ? block_bytes : 256), size_ - std::min(position, size_));
  if (held_ == 0) return;
  block_.resize(std::max<u64>(block_.size(), held_));
  held_ = origin_ ? file_->read_at(*origin_ + position, reinterpret_cast<u8*>(block_.data()), held_)
                  : file_->peek(size_).copy(block_.data(), held_, position);
}

BinaryFields FileWindow::header(u64 position, u64 bytes, bool big_endian) {
  const std::string_view found = view(position, bytes);
  if (found.size() < bytes) file_->refuse(damage_at(size_, "it ends within a header"));
  return {found, big_endian};
}

std::string damage_at(u64 position, const std::string& what) {
  return "is cut off or damaged at byte " + number_text(position) + ": " + what +
         "; copy or save it again";
}

}  // namespace headrace::detail
