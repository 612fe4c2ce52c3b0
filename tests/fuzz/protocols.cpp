// Fuzz targets for what other processes send.
#include <sstream>

#include "../support/packets.hpp"
#include "api/assemble.hpp"
#include "control/array_settings.hpp"
#include "control/packed_graph.hpp"
#include "control/protocol.hpp"
#include "graph/processes.hpp"
#include "target.hpp"
#include "transport/ucx/key_handshake.hpp"
#include "transport/ucx/wire.hpp"
#include "transport/udp/socket.hpp"

namespace headrace::detail::fuzzing {
namespace {

void fuzz_remote(Input bytes) {
  attempt<Error>([&] {
    const std::optional<Message> message = message_in(bytes);
    if (!message) return;
    const Value value = unpacked(message->body);
    expect(packed(unpacked(packed(value))) == packed(value), "the same value, packed again");
    parse_every_way(value);
    attempt<Error>([&] { run_files_in(value); });
    attempt<Error>([&] { rewiring_in(value); });
    graph_in(value);
  });
}

void fuzz_wire(Input bytes) {
  const std::span data(reinterpret_cast<const u8*>(bytes.data()), bytes.size());
  attempt<net::Violation>([&] { net::line_in(data); });
  attempt<net::Violation>([&] {
    expect(net::encoded(net::announcement_in(data)) == bytes, "the same bytes, encoded again");
  });
  attempt<net::Violation>(
      [&] { expect(net::encoded(net::card_in(bytes)) == bytes, "the same card, encoded again"); });
}

// The bytes stand for the other end's, from the start and from after a true proof.
void fuzz_handshake(Input bytes) {
  using net::Handshake;
  const net::Key key({});
  for (const u32 true_rounds : {0, 1, 2}) {
    Handshake caller(key, Handshake::Role::caller, "card");
    Handshake listener(key, Handshake::Role::listener, "card");
    if (true_rounds > 0) listener.receive(std::exchange(caller.unsent, {}));
    if (true_rounds > 1) caller.receive(listener.unsent);
    listener.receive(caller.unsent.substr(0, true_rounds > 1 ? net::Key::proof_size : 0));
    for (Handshake* end : {&caller, &listener}) {
      end->receive(bytes);
      expect(end->state() != Handshake::State::done, "nobody admitted without the key");
    }
  }
}

// The bytes are a setting of a `udp` node. Then four of them pick a layout, and each further three
// a packet's step from the last number, its size, and what happens after it.
void fuzz_packets(Input bytes) {
  udp::PacketLayout layout;
  udp::Address address;
  attempt<Unparsable>([&] { parse(std::string(bytes), {}, layout.sequence); });
  // The C library opens a socket to find the interface that follows a '%'.
  if (bytes.find('%') == Input::npos)
    attempt<Unparsable>([&] { parse(std::string(bytes), {}, address); });
  if (bytes.size() < 4) return;
  const auto byte = [&](u64 i) -> u32 { return u8(bytes[i]); };
  constexpr u32 payload = 4;
  const bool is_stated = byte(0) >= 128;
  layout = {
      {byte(0) / 8 % 4, 1 + byte(0) % 8, byte(0) % 64 >= 32}, 0, is_stated ? payload : 0, byte(1)};
  const u32 record_bytes = (1 + byte(2) % 64) * payload + (is_stated ? byte(2) / 64 : 0);
  if (!attempt([&] { layout = layout.for_records(record_bytes, "in"); })) return;

  test::PacketHarness harness(layout, payload, 2 + byte(3));
  std::vector<test::Arrival> batch;
  u64 number = 0;
  for (u64 i = 4; i + 2 < bytes.size(); i += 3) {
    const u32 event = byte(i + 2);
    number += u64(i64(i8(bytes[i]))) << (event >= 128 ? byte(i + 1) % 64 : 0);
    // The harness checks records in parts of its own payload, so no other size may be learnt.
    const u32 size = byte(i + 1) >= 240 ? byte(i + 1) % 8 : payload;
    const bool is_learnable = !is_stated && size != 0 && layout.divides_evenly(size);
    batch.push_back({number, is_learnable ? payload : size, event % 128 == 127});
    if (event % 8 > 3 && batch.size() < test::PacketHarness::max_batch) continue;
    harness.receive(std::exchange(batch, {}));
    if (event % 8 == 1) harness.fall_silent();
    if (event % 8 >= 2) harness.hold_slots(event % 8 == 2);
  }
  harness.finish();
  const PacketCounters& counters = harness.counters();
  expect(counters.late + counters.repeated + counters.foreign <= counters.received,
         "no packet counted twice");
}

}  // namespace

std::vector<Target> protocol_targets() {
  return {
      {"remote", fuzz_remote},
      {"wire", fuzz_wire},
      {"handshake", fuzz_handshake},
      {"packets", fuzz_packets},
  };
}

}  // namespace headrace::detail::fuzzing
