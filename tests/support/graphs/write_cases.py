"""Writes random graphs, and NumPy's results for them, to a file for random_graph.cpp.

Each line starts with a word that says what it holds:

    graph SEED
    node NAME TYPE [KEY=VALUE]...
    connect FROM TO DEPTH DELAY WINDOW OVERLAP
    records SOURCE SEED SIZE PATTERN        a 0 in the pattern is a lost record
    results SINK [SEQUENCE COUNT CHECKSUM]...
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np
import reference
from reference import U32, Record, Stream, each, indices, only

GRAPHS = 200
RECORDS = 40
# They lie on both sides of each limit: a warp's load, a head's room, and one block's share.
SIZES = (1, 2, 7, 40, 45, 212, 213, 700, 9000)


@dataclass(frozen=True)
class Output:
    port: str
    stream: Stream
    size: int  # the most, where it varies
    varies: bool = False
    cut: str = ""  # outputs with the same can be joined


class Graph:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.lines = [f"graph {seed}"]
        self.outputs: list[Output] = []
        self.unread: set[str] = set()
        self.nodes = 0

        size = self.random.choice(SIZES)
        for number in range(self.random.randint(1, 2)):
            self.add_source(size, 2 * seed + number)
        steps = [
            *(self.add_affine, self.add_ripple, self.add_prefix, self.add_digest, self.add_boxcar),
            *(self.add_keep, self.add_select, self.add_split, self.add_route, self.add_cut),
            *(self.add_total, self.add_loop, self.add_window, self.add_join, self.add_join),
        ]
        for _ in range(self.random.randint(3, 9)):
            # Mostly the newest, which makes chains that can be fused.
            newest = self.random.random() < 0.65
            self.random.choice(steps)(
                self.outputs[-1] if newest else self.random.choice(self.outputs)
            )
        for output in self.outputs:
            if output.port in self.unread or self.random.random() < 0.1:
                self.add_sink(output)

    def node(self, kind: str, **settings: object) -> str:
        self.nodes += 1
        name = f"{kind.lower()}{self.nodes}"
        self.lines.append(
            " ".join(["node", name, kind, *(f"{k}={v}" for k, v in settings.items())])
        )
        return name

    def stage(self, kind: str, serial: bool = False, **settings: object) -> str:
        """Adds a node with a random team."""
        teams: list[dict[str, object]] = [{"team": "warp"}, {"team_size": 3}, {"backend": "cpu"}]
        if not serial:
            teams.append({"replicas": 2})
        return self.node(kind, **settings, **self.random.choice(teams + [{}] * 8))

    def connect(self, start: str, end: str, delay: bool = False, cut: str = "0 0") -> None:
        depth = self.random.choice((0, 0, 0, 0, 0, 2, 5) if "input" not in start else (2, 3, 16))
        self.lines.append(f"connect {start} {end} {depth} {int(delay)} {cut}")
        self.unread.discard(start)

    def offer(self, output: Output) -> None:
        self.outputs.append(output)
        self.unread.add(output.port)

    def follow(self, before: Output, name: str, stream: Stream, **changes: int) -> None:
        self.connect(before.port, name)
        self.offer(replace(before, port=name, stream=stream, **changes))

    def add_source(self, size: int, seed: int) -> None:
        name = self.node("input", dtype="uint32", shape=size)
        loss = self.random.choice((0, 0.1))
        count = RECORDS - self.random.randint(0, 3)
        pattern = "".join("01"[self.random.random() >= loss] for _ in range(count))
        self.lines.append(f"records {name} {seed} {size} {pattern}")
        stream = {n: reference.record_of(n, size, seed) for n in range(count) if pattern[n] == "1"}
        self.offer(Output(name, stream, size))

    def add_sink(self, before: Output) -> None:
        name = self.node("output")
        self.connect(before.port, name)
        results = (f"{n} {x.size} {reference.digest(x, 1)[0]}" for n, x in before.stream.items())
        self.lines.append(" ".join(["results", name, *results]))

    def add_affine(self, before: Output) -> None:
        gain, offset = 2 * self.random.randrange(50) + 1, self.random.randrange(1000)
        name = self.stage("Affine", gain=gain, offset=offset)
        self.follow(before, name, each(before.stream, lambda x: U32(gain) * x + U32(offset)))

    def add_ripple(self, before: Output) -> None:
        stream = each(before.stream, lambda x: x ^ indices(x.size) * U32(40503))
        self.follow(before, self.stage("Ripple"), stream)

    def add_prefix(self, before: Output) -> None:
        self.follow(before, self.stage("Prefix"), each(before.stream, reference.prefix))

    def add_digest(self, before: Output) -> None:
        length = self.random.choice(SIZES)
        stream = each(before.stream, lambda x: reference.digest(x, length))
        self.follow(before, self.stage("Digest", length=length), stream, size=length, varies=False)

    def add_boxcar(self, before: Output) -> None:
        if before.varies:
            return self.add_digest(before)
        taps = self.random.randint(1, min(before.size, 5))
        stream = each(before.stream, lambda x: reference.boxcar(x, taps))
        self.follow(before, self.stage("Boxcar", taps=taps), stream, size=before.size - taps + 1)

    def add_keep(self, before: Output) -> None:
        stream = only(before.stream, lambda x: x.size == 0 or x[0] % 5 != 0)
        self.follow(before, self.stage("Keep", unless=5), stream)

    def add_select(self, before: Output) -> None:
        most = self.random.choice((before.size, before.size // 3 + 1))
        stream = each(before.stream, lambda x: x[x % 3 == 0][:most])
        self.follow(before, self.stage("Select", of=3, most=most), stream, size=most, varies=True)

    def add_split(self, before: Output) -> None:
        if before.varies or before.size < 2:
            return self.add_digest(before)
        name = self.stage("Split")
        self.connect(before.port, name)
        for first, port in enumerate(("even", "odd")):
            stream = {n: x[first::2] for n, x in before.stream.items()}
            size = (before.size + 1 - first) // 2
            self.offer(replace(before, port=f"{name}.{port}", stream=stream, size=size))

    def add_route(self, before: Output) -> None:
        name = self.stage("Route", ways=2)
        self.connect(before.port, name)
        for way in range(2):
            stream = {n: x for n, x in before.stream.items() if x[:1].sum() % 2 == way}
            self.offer(replace(before, port=f"{name}.out{way}", stream=stream))

    def add_cut(self, before: Output) -> None:
        if before.varies:
            return self.add_digest(before)
        firsts = [self.random.randrange(before.size) for _ in range(self.random.randint(1, 5))]
        ranges = [(first, self.random.randrange(first, before.size)) for first in firsts]
        text = ",".join(f"{first}-{last}" for first, last in ranges)
        name = self.stage("Cut", ranges=text, unless=7, lanes=self.random.randint(1, 3))
        stream = each(before.stream, lambda x: reference.cut(x, ranges, 7))
        size = sum(last - first + 1 for first, last in ranges)
        self.follow(before, name, stream, size=size, varies=True)

    def add_total(self, before: Output) -> None:
        name = self.stage("Total", serial=True)
        self.follow(before, name, reference.total(before.stream, before.size))

    def add_loop(self, before: Output) -> None:
        if before.varies:
            return self.add_digest(before)
        ways_back: dict[str, Callable[[Record], Record | None]] = {
            "": lambda x: x,
            "Prefix": reference.prefix,
            "Keep": lambda x: x if x[0] % 3 != 0 else None,
        }
        kind = self.random.choice(list(ways_back))
        name = last = self.stage("Mix", serial=True)
        self.connect(before.port, f"{name}.left")
        if kind:
            self.connect(name, last := self.stage(kind))
        self.connect(last, f"{name}.right", delay=True)
        stream = reference.loop(before.stream, before.size, ways_back[kind])
        self.offer(replace(before, port=name, stream=stream))

    def add_window(self, before: Output) -> None:
        if before.varies:
            return self.add_digest(before)
        length = self.random.randint(before.size // 2 + 1, 2 * before.size + 1)
        overlap = self.random.randint(0, length // 2)
        name = self.stage("Affine")
        self.connect(before.port, name, cut=f"{length} {overlap}")
        stream = reference.windows(before.stream, before.size, length, overlap)
        self.offer(Output(name, stream, length, cut=name))

    def add_join(self, left: Output) -> None:
        right = self.random.choice([output for output in self.outputs if output.cut == left.cut])
        if left.size == right.size and not left.varies and not right.varies:
            name = self.stage("Mix", serial=True)
            joined = replace(left, stream=reference.join(left.stream, right.stream, reference.mix))
        else:
            most = left.size + right.size
            name = self.stage("Append", serial=True, most=most)
            stream = reference.join(left.stream, right.stream, np.append)
            joined = replace(left, stream=stream, size=most, varies=True)
        self.connect(left.port, f"{name}.left")
        self.connect(right.port, f"{name}.right")
        self.offer(replace(joined, port=name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--graphs", type=int, default=GRAPHS)
    arguments = parser.parse_args()
    lines = (line for seed in range(arguments.graphs) for line in Graph(seed).lines)
    arguments.path.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
