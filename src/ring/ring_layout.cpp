// Works out a ring's sizes, and the addresses that its writer and each reader use.
#include "ring/ring_layout.hpp"

namespace headrace::detail {
namespace {

u64 in_lines(u64 bytes) { return round_up<u64>(bytes, line_bytes); }

// The parts of a view that depend neither on where the ring lies nor on its readers.
RingView shape_of(const RingSpec& spec) {
  RingView view{};
  view.mode = spec.mode;
  view.depth = spec.depth;
  view.element_bytes = spec.element_bytes;
  view.size = spec.size;
  view.head_words = spec.head_words();
  view.lanes = (spec.mode.in_pieces() || spec.mode.in_parts()) ? spec.writer_lanes : 1;
  view.planes = spec.planes;
  view.copy_words = u32(in_lines(view.heads_bytes(view.mode)) / sizeof(u64));
  if (spec.mode.in_pieces()) {
    view.pieces_at = in_lines(spec.pieces * sizeof(Payload));
    view.piece_bytes = round_up<u64>(u64{spec.piece_size} * spec.element_bytes, 16);
    view.body_bytes = in_lines(view.pieces_at + spec.pieces * view.piece_bytes);
  } else if (spec.mode.in_parts()) {
    view.item_size = spec.size / spec.planes / spec.items;
    view.piece_bytes = u64{spec.size} / spec.planes * spec.element_bytes;
    view.body_bytes = in_lines(spec.mode.has_body() ? view.piece_bytes * spec.planes
                                                    : view.stamped_words() * sizeof(u64));
  } else if (spec.mode.has_body() && !spec.mode.is_channel()) {
    view.pieces_at = spec.mode.is_indirect() ? 0 : in_lines(u64{spec.size} * spec.element_bytes);
    view.piece_bytes = in_lines(divide_up(spec.sent_ranges, spec.range_lanes) * sizeof(Range));
    view.body_bytes = view.pieces_at + spec.range_lanes * view.piece_bytes;
  }
  return view;
}

}  // namespace

u32 RingSpec::head_words() const {
  if (mode.is_channel()) return u32(words_for(element_bytes));
  const bool has_body = mode.has_body() || mode.in_parts();
  return u32(words_for(sizeof(Head) + (has_body ? 0 : u64{size} * element_bytes)));
}

u64 RingSpec::slot_bytes() const {
  const RingView view = shape_of(*this);
  return view.copy_words * sizeof(u64) + view.body_bytes;
}

RingLayout::RingLayout(const RingSpec& spec, BumpAllocator& allocator,
                       BumpAllocator& body_allocator)
    : bytes_(allocator.size()) {
  if (spec.mode.is_queue()) {
    writer_.mode = spec.mode;
    writer_.depth = spec.depth;
    writer_.element_bytes = spec.element_bytes;
    writer_.released = allocator.take<PaddedWord>(spec.writer_teams);
    writer_.heads = allocator.take<u64>(u64{spec.writer_teams} << spec.depth);
    readers_ = {writer_};
    bytes_ = allocator.size() - bytes_;
    return;
  }

  // Readers without copies of the heads share the first.
  writer_ = shape_of(spec);
  for (const RingSpec::Reader& reader : spec.readers) {
    writer_.readers += reader.teams;
    if (!reader.has_copies) writer_.copies = 1;
  }
  u32 copy = writer_.copies;
  for (const RingSpec::Reader& reader : spec.readers) {
    if (reader.has_copies) writer_.copies += reader.lanes;
  }
  writer_.slot_words = writer_.copies * writer_.copy_words;
  writer_.released_copies = spec.writer_is_remote ? spec.writer_teams : 1;
  writer_.released = allocator.take<PaddedWord>(u64{writer_.released_copies} * writer_.readers);
  writer_.latest = allocator.take<LatestSlots>(spec.mode.keeps_latest() ? 1 : 0);
  writer_.heads = allocator.take<u64>(u64{spec.depth} * writer_.slot_words);
  bytes_ = allocator.size() - bytes_ + spec.depth * writer_.body_bytes;
  writer_.bodies = body_allocator.take(spec.depth * writer_.body_bytes);

  u32 team = 0;
  for (const RingSpec::Reader& reader : spec.readers) {
    RingView& view = readers_.emplace_back(writer_);
    view.released += team;
    team += reader.teams;
    view.copies = reader.has_copies ? reader.lanes : 1;
    if (!reader.has_copies) continue;
    view.heads += u64{copy} * view.copy_words;
    copy += reader.lanes;
  }
}

}  // namespace headrace::detail
