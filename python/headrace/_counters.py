"""A run's counters. Times are in seconds."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Latency:
    """From a record's timestamp until its whole result was taken. Percentiles are within 1%."""

    p50: float
    p99: float
    p999: float
    max: float


@dataclass(frozen=True, kw_only=True)
class PacketCounters:
    """Of the nodes of type `udp`."""

    received: int
    lost: int
    late: int
    repeated: int
    foreign: int
    overflowed: int
    restarts: int


@dataclass(frozen=True, kw_only=True)
class ConnectionCounters:
    """What one connection has left out."""

    name: str  # such as "filter -> display"
    dropped: int
    leftover: int  # samples after its last whole window


@dataclass(frozen=True, kw_only=True)
class NodeCounters:
    """The times other than `latency` are estimates."""

    name: str
    type: str
    fused_into: str  # the node whose team also runs this one, or ""
    records: int
    lost: int
    waiting: int  # in the fullest ring before it, or in a source's own
    capacity: int  # of that ring; 0 if it counts bytes
    starved: float
    blocked: float
    working: float
    residence: float  # the sum of the times that records have waited for it or been in it
    latency: Latency  # of a sink's results


@dataclass(frozen=True, kw_only=True)
class Counters:
    """Once a run has stopped, `records == answered + dropped + lost`."""

    records: int
    answered: int
    dropped: int
    lost: int
    incomplete: int
    leases: int
    filtered: int
    values: int
    omitted: int
    with_nan: int
    saturated: int
    partial: int
    late: int
    latency: Latency
    elapsed: float
    packets: PacketCounters
    connections: list[ConnectionCounters]
    nodes: list[NodeCounters]


PARTS: dict[str, Any] = {
    "latency": Latency,
    "packets": PacketCounters,
    "connections": ConnectionCounters,
    "nodes": NodeCounters,
}


def counters_from(text: str) -> Counters:
    """Keys that only a later release knows are left out."""
    counters: Counters = _built(Counters, json.loads(text))
    return counters


def _built(kind: Any, tree: Any) -> Any:
    if isinstance(tree, list):
        return [_built(kind, item) for item in tree]
    members = {}
    for name in (field.name for field in dataclasses.fields(kind)):
        if name in PARTS:
            members[name] = _built(PARTS[name], tree[name])
        elif f"{name}_ns" in tree:
            members[name] = tree[f"{name}_ns"] / 1e9
        else:
            members[name] = float(tree[f"{name}_s"]) if f"{name}_s" in tree else tree[name]
    return kind(**members)
