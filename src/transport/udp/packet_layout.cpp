// Parses and checks the settings for the layout of packets.
#include "transport/udp/packet_layout.hpp"

#include "base/node_error.hpp"

namespace headrace::detail::udp {

void parse(const Value& value, const Parameter& /*parameter*/, CounterField& out) {
  const std::string text = value.text();
  const std::vector<std::string_view> parts = split(text, ",");
  if (parts.size() == 3) {
    const std::optional<u16> offset = to_number<u16>(parts[0]);
    const u32 bytes = to_number<u32>(parts[1]).value_or(0);
    const std::string_view order = trimmed(parts[2]);
    if (offset && bytes >= 1 && bytes <= 8 && (order == "big" || order == "little")) {
      out = {*offset, bytes, order == "big"};
      return;
    }
  }
  reject(text,
         "is not a counter; give its offset, its 1 to 8 bytes, and big or little, such as 0,4,big");
}

Syntax syntax_of(const CounterField& /*value*/, const Parameter& /*parameter*/) {
  return {"OFFSET,BYTES,big|little", ""};
}

PacketLayout PacketLayout::for_records(u64 bytes, const std::string& node) const {
  if (sequence.bytes == 0) {
    refuse(node,
           "needs `sequence`: the offset, bytes and byte order of each packet's number, such as "
           "0,4,big");
  }
  const u32 counter_end = sequence.offset + sequence.bytes;
  PacketLayout layout = *this;
  layout.record_bytes = bytes;
  if (header == 0) layout.header = counter_end;
  if (layout.header < counter_end) {
    refuse(node, "`sequence` ends past the `header` of " + counted(header, "byte") +
                     "; give a header of at least " + number_text(counter_end));
  }
  if (layout.header + std::max(payload, 1U) > max_packet_bytes) {
    refuse(node, "`header` and `payload` come to more than a packet's " +
                     number_text(max_packet_bytes) + " bytes; give less");
  }
  if (payload > bytes) {
    refuse(node, "a `payload` of " + number_text(payload) + " bytes is more than a record's " +
                     number_text(bytes) + "; give a `shape` that holds all of a packet's samples");
  }
  if (first_packet > sequence.mask()) {
    refuse(node, "`first_packet` " + number_text(first_packet) +
                     " does not fit in `sequence`; give at most " + number_text(sequence.mask()));
  }
  const u64 packets =
      divide_up<u64>(bytes, payload != 0 ? payload : max_packet_bytes - layout.header);
  if (packets > max_packets()) {
    refuse(node, "a record takes " + number_text(packets) +
                     " packets, and this `sequence` allows " + number_text(max_packets()) +
                     "; give a smaller `shape`");
  }
  return layout;
}

}  // namespace headrace::detail::udp
