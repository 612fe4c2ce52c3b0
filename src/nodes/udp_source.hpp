// The source that puts records together from numbered UDP packets, and its settings.
#pragma once

#include <optional>
#include <string>

#include "nodes/full_scale.hpp"
#include "run/node_interface.hpp"
#include "transport/udp/socket.hpp"

namespace headrace::detail {

// The node type `udp`.
struct UdpSource {
  static constexpr const char* help = "Puts records together from numbered UDP packets";

  udp::Address address;
  std::optional<Dtype> dtype;
  Extents shape;
  bool big_endian = false;
  udp::PacketLayout packets;
  udp::Address sender;
  Duration packet_timeout = std::chrono::milliseconds(100);
  u64 records = 0;
  u32 depth = 0;
  FullScale full_scale;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(address, {"address", "Where to listen, such as 192.168.1.1:5000 or [::1]:5000"});
    declare(dtype, {"dtype", "The samples' type"});
    declare(shape, {"shape", "Samples in a record"});
    declare(big_endian, {"big_endian", "A sample's most significant byte comes first"});
    packets.parameters(declare);
    declare(sender, {"sender", "Take only the packets from this address"});
    declare(packet_timeout,
            {"packet_timeout", "How long a record waits for another packet; by default 100ms"});
    declare(records, {"records", "Stop after this many, with those that are lost", "", "", 1});
    declare(depth, {"depth", "Slots in the ring; by default 256 MiB of them, from 4 to 8192", "",
                    "", 2, 8192});
    full_scale.parameters(declare);
  }

  // Whether the vertex is such a node, whose `header` is a count of bytes and not a stage's file.
  static bool describes(const Graph::Vertex& vertex);

  // Where the pipeline is only being checked, this opens no socket.
  Source open(const std::string& node, const Startup& startup) const;
};

}  // namespace headrace::detail
