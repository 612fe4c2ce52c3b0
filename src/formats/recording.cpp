// Writes and validates a recording's header.
#include "formats/recording.hpp"

#include "base/text.hpp"
#include "formats/checksums.hpp"

namespace headrace::detail {
namespace {

// The magic, the version and the header's length.
constexpr u64 recording_lead_bytes = recording_magic.size() + 2 * sizeof(u32);
constexpr u32 max_recording_header_bytes = 1U << 24;

u32 checksum_of(std::string_view bytes) { return crc32c(std::as_bytes(std::span(bytes))); }

}  // namespace

std::span<u8> RecordedHead::bytes(u32 format_version) {
  return std::span(reinterpret_cast<u8*>(this), sizeof *this)
      .subspan(format_version == 1 ? sizeof version : 0);
}

u32 RecordedHead::compute_check(u32 format_version) const {
  RecordedHead copy = *this;
  const std::span<u8> all = copy.bytes(format_version);
  return crc32c(std::as_bytes(all.first(all.size() - sizeof check)));
}

std::string recording_header(const Format& format, i64 epoch_ns) {
  const std::string fields = serialized(epoch_ns) + serialized(format);
  const std::string header = std::string(recording_magic) + serialized(recording_version) +
                             serialized(u32(recording_lead_bytes + fields.size() + sizeof(u32))) +
                             fields;
  return header + serialized(checksum_of(header));
}

bool is_recording(InputFile& file) { return file.starts_with(recording_magic); }

RecordingHeader read_recording_header(InputFile& file) {
  std::string header;
  const auto read_up_to = [&](u64 length) {
    const u64 more = length - header.size();
    header.resize(length);
    if (file.read(reinterpret_cast<u8*>(&header[length - more]), more) == more) return;
    file.refuse("is a recording that ends within its header; copy it again");
  };
  read_up_to(recording_lead_bytes);
  const auto refuse = [&](const std::string& excess) {
    file.refuse("is a recording whose header is damaged" +
                (excess.empty() ? "" : ": it claims " + excess) + "; copy it again");
  };
  FieldReader lead(header, refuse);
  lead.take(recording_magic.size());
  const auto version = lead.take<u32>();
  if (version > recording_version) {
    file.refuse("is a recording of format version " + number_text(version) +
                ", and this Headrace reads up to version " + number_text(recording_version) +
                "; use a newer release");
  }
  const auto length = lead.take<u32>();
  lead.require(version != 0 && length >= recording_lead_bytes + sizeof(u32));
  lead.require_within(length, max_recording_header_bytes, "bytes");
  read_up_to(length);

  FieldReader fields(header, refuse);
  fields.take(recording_lead_bytes);
  const auto epoch_ns = fields.take<i64>();
  Format format = fields.take_format();
  const u32 check = checksum_of(std::string_view(header).substr(0, length - sizeof(u32)));
  fields.require(fields.take<u32>() == check && fields.are_done());
  return {version, epoch_ns, std::move(format)};
}

}  // namespace headrace::detail
