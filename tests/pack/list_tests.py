"""Prints the name and back end of each test in the modules named, from the current folder."""

import sys
import unittest
from collections.abc import Iterator
from pathlib import Path


def cases_in(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from cases_in(item) if isinstance(item, unittest.TestSuite) else [item]


sys.path[0] = str(Path.cwd())
loader = unittest.TestLoader()
cases = list(cases_in(loader.loadTestsFromNames(sys.argv[1:])))
if loader.errors:
    sys.exit("\n".join(map(str, loader.errors)))
for case in cases:
    # A class that names no back end leaves the choice to the product, which takes the GPU.
    print(case.id(), getattr(case, "backend", None) or "auto")
