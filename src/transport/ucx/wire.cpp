// Encodes and decodes the messages whose length varies.
#include "transport/ucx/wire.hpp"

#include <algorithm>

#include "base/wall_clock.hpp"
#include "formats/serialized_type.hpp"

namespace headrace::detail::net {
namespace {

std::string stored_fingerprint(const Fingerprint& fingerprint) {
  std::string bytes = serialized(u32(fingerprint.size()));
  for (const auto& [subject, value] : fingerprint) {
    bytes += serialized(u32(subject.size())) + subject + serialized(u32(value.size())) + value;
  }
  return bytes;
}

Fingerprint take_fingerprint(FieldReader& fields) {
  Fingerprint fingerprint;
  for (auto left = fields.take<u32>(); left != 0; --left) {
    const std::string subject(fields.take(fields.take<u32>()));
    fields.require(fingerprint.empty() || fingerprint.rbegin()->first < subject);
    fingerprint[subject] = fields.take(fields.take<u32>());
  }
  return fingerprint;
}

}  // namespace

std::string encoded(const PeerCard& card) {
  return serialized(card.process) + stored_fingerprint(card.fingerprint) +
         serialized(u32(card.address.size())) + card.address;
}

PeerCard card_in(std::string_view bytes) {
  FieldReader fields(bytes, [](const std::string& /*excess*/) {
    throw Violation{"a description of itself that makes no sense"};
  });
  PeerCard card{fields.take<u32>(), take_fingerprint(fields),
                std::string(fields.take(fields.take<u32>()))};
  fields.require(fields.are_done() && !card.address.empty());
  return card;
}

std::string encoded(const Announcement& announcement) {
  std::string bytes = serialized(announcement.format) + serialized(announcement.first_sequence) +
                      stored_fingerprint(announcement.fingerprint);
  bytes += serialized(announcement.resume_from) + serialized(announcement.format.full_scale);
  bytes += serialized(u8{announcement.format.has_tags});
  for (const Windowing& cut : announcement.windowings) {
    bytes += serialized(cut.first_sequence) + serialized(cut.size) + serialized(cut.length) +
             serialized(cut.hop);
  }
  return bytes;
}

Announcement announcement_in(std::span<const u8> bytes) {
  FieldReader fields({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                     [](const std::string& /*excess*/) {
                       throw Violation{"a stream's description that makes no sense"};
                     });
  Announcement announcement{
      fields.take_format(), fields.take<u64>(), {}, take_fingerprint(fields), fields.take<u64>()};
  announcement.format.full_scale = fields.take<u32>();
  const u8 has_tags = fields.take<u8>();
  fields.require(has_tags <= 1);
  announcement.format.has_tags = has_tags != 0;
  while (!fields.are_done()) {
    const Windowing cut{fields.take<u64>(), fields.take<u32>(), fields.take<u32>(),
                        fields.take<u32>()};
    fields.require(cut.size != 0);
    announcement.windowings.push_back(cut);
  }
  return announcement;
}

std::string line_in(std::span<const u8> bytes) {
  require(bytes.size() <= max_failure_bytes, "a line that is too long");
  std::string line(bytes.begin(), bytes.end());
  std::ranges::replace_if(line, [](u8 c) { return c < ' ' || c > '~'; }, '?');
  return line;
}

u64 epoch_ns() {
  static const u64 epoch = unix_time_of_zero_ns();
  return epoch;
}

}  // namespace headrace::detail::net
