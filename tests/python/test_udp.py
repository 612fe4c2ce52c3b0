"""Records from UDP packets, on loopback."""

import socket
import struct

from support import Case

import headrace


class Udp(Case):
    def test_packets_become_a_record_and_are_counted(self):
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            address = probe.getsockname()
        pipeline = headrace.Pipeline()
        pipeline.add(
            "card",
            "udp",
            address=f"127.0.0.1:{address[1]}",
            dtype="int16",
            shape=4,
            header=4,
            sequence=(0, 2, "little"),
            packet_timeout=60,
            records=1,
        )
        pipeline.connect("card", pipeline.add("out", "output"))
        run = self.start(pipeline)
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for number, *samples in (1, 7, 8), (1, 7, 8), (0, 5, 6):
                sender.sendto(struct.pack("<H2x2h", number, *samples), address)
        self.assertEqual([result.values.tolist() for result in run.reader()], [[5, 6, 7, 8]])
        packets = run.counters().packets
        self.assertEqual((packets.received, packets.repeated, packets.lost), (3, 1, 0))
