"""Ports of loopback, for the tests that start several processes."""

import itertools
import os
import socket

NUMBERS = itertools.count(os.getpid() * 211)
# An abstract socket for each port keeps other tests from it until this process ends.
CLAIMS = []


def free_port():
    """Below the ports that the system hands out, which UCX's own sockets take."""
    while True:
        port = 20_000 + next(NUMBERS) % 10_000
        with socket.socket() as probe, socket.socket(socket.AF_UNIX) as claim:
            try:
                claim.bind(f"\0headrace-port-{port}")
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            CLAIMS.append(claim.detach())
        return port
