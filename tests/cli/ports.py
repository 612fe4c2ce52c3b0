"""Ports of loopback, for the tests that start several processes."""

import itertools
import os
import socket

NUMBERS = itertools.count(os.getpid() * 211)


def free_port():
    """Below the ports that the system hands out, which UCX's own sockets take."""
    while True:
        port = 20_000 + next(NUMBERS) % 10_000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
