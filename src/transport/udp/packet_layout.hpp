// How a record is cut into numbered packets, and the settings that say so.
#pragma once

#include <algorithm>
#include <string>

#include "base/setting_syntax.hpp"

namespace headrace::detail::udp {

inline constexpr u32 max_packet_bytes = 65507;  // the most that IPv4 carries

// Where a header has the packet's number. With no bytes, it has not been given.
struct CounterField {
  u32 offset = 0;
  u32 bytes = 0;
  bool is_big_endian = false;

  u64 mask() const { return ~u64{0} >> (64 - 8 * bytes); }
  u64 read(const u8* header) const {
    u64 number = 0;
    for (u32 i = 0; i < bytes; ++i) number |= u64{header[place_of(i)]} << (8 * i);
    return number;
  }
  void write(u64 number, u8* header) const {
    for (u32 i = 0; i < bytes; ++i) header[place_of(i)] = u8(number >> (8 * i));
  }
  // Of the byte with that significance.
  u32 place_of(u32 byte) const { return offset + (is_big_endian ? bytes - 1 - byte : byte); }
};

void parse(const Value& value, const Parameter& parameter, CounterField& out);
Syntax syntax_of(const CounterField& value, const Parameter& parameter);

struct PacketLayout {
  CounterField sequence;
  u32 header = 0;
  u32 payload = 0;  // 0 where the packets are to show it
  u64 first_packet = 0;
  u64 record_bytes = 0;  // from `for_records`

  template <class Declare>
  void parameters(Declare& declare) {
    declare(sequence, {"sequence", "Where each packet has its number, such as 0,4,big"});
    declare(header,
            {"header", "What comes before a packet's samples; by default up to its number's end",
             "bytes", "", 1, max_packet_bytes - 1});
    declare(payload, {"payload", "The samples in a packet, needed if a record's last has fewer",
                      "bytes", "", 1, max_packet_bytes - 1});
    declare(first_packet,
            {"first_packet", "The number from which the sender counts", "", "", 0, 0x1p53});
  }

  // The settings, checked and with their defaults. Throws `InputError`.
  PacketLayout for_records(u64 bytes, const std::string& node) const;

  // In a record. Several records must fit between two wraps, or old could not be told from new.
  u64 max_packets() const { return std::min<u64>(sequence.mask() / 4 + 1, 65536); }
  // Whether packets of that payload make up a record with none left over.
  bool divides_evenly(u64 bytes) const {
    return record_bytes % bytes == 0 && record_bytes / bytes <= max_packets();
  }
};

}  // namespace headrace::detail::udp
