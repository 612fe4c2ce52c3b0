// Encodes and decodes the messages whose length varies.
#include "transport/ucx/wire.hpp"

#include <algorithm>

#include "base/wall_clock.hpp"
#include "formats/stored_type.hpp"

namespace headrace::detail::net {
namespace {

std::string stored_terms(const Terms& terms) {
  std::string bytes = stored(u32(terms.size()));
  for (const auto& [subject, value] : terms) {
    bytes += stored(u32(subject.size())) + subject + stored(u32(value.size())) + value;
  }
  return bytes;
}

Terms take_terms(StoredFields& fields) {
  Terms terms;
  for (auto left = fields.take<u32>(); left != 0; --left) {
    const std::string subject(fields.take(fields.take<u32>()));
    fields.require(terms.empty() || terms.rbegin()->first < subject);
    terms[subject] = fields.take(fields.take<u32>());
  }
  return terms;
}

}  // namespace

std::string encoded(const PeerCard& card) {
  return stored(card.process) + stored_terms(card.terms) + stored(u32(card.address.size())) +
         card.address;
}

PeerCard card_in(std::string_view bytes) {
  StoredFields fields(bytes, [](const std::string& /*excess*/) {
    throw Violation{"a description of itself that makes no sense"};
  });
  PeerCard card{fields.take<u32>(), take_terms(fields),
                std::string(fields.take(fields.take<u32>()))};
  fields.require(fields.are_done() && !card.address.empty());
  return card;
}

std::string encoded(const Announcement& announcement) {
  std::string bytes = stored(announcement.format) + stored(announcement.first_sequence) +
                      stored_terms(announcement.terms);
  bytes += stored(announcement.resume_from);
  for (const Windowing& cut : announcement.cuts) {
    bytes += stored(cut.first_sequence) + stored(cut.size) + stored(cut.length) + stored(cut.hop);
  }
  return bytes;
}

Announcement announcement_in(std::span<const u8> bytes) {
  StoredFields fields({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                      [](const std::string& /*excess*/) {
                        throw Violation{"a stream's description that makes no sense"};
                      });
  Announcement announcement{
      fields.take_format(), fields.take<u64>(), {}, take_terms(fields), fields.take<u64>()};
  while (!fields.are_done()) {
    const Windowing cut{fields.take<u64>(), fields.take<u32>(), fields.take<u32>(),
                        fields.take<u32>()};
    fields.require(cut.size != 0);
    announcement.cuts.push_back(cut);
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
