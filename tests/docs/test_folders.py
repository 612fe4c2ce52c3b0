"""What docs/internals/architecture.md says of the folders, the files and the platform layer."""

import re
import unittest

from blocks import ROOT

TOPS = ("bench", "cli", "examples", "include", "python", "src")
ENDINGS = (".c", ".cl", ".cpp", ".cu", ".cuh", ".h", ".hpp")
INCLUDE_PATH = ("src", "include", "bench", "examples")
PAGE = (ROOT / "docs/internals/architecture.md").read_text()
PLATFORM = ROOT / "include/headrace/detail/platform"
# CUDA's keywords and the builtins that are plain C++ on every processor may stand anywhere.
PORTABLE = (
    r"(CUDACC|FILE|LINE|VA_ARGS|align|attribute|constant|device|func|global|grid_constant|host"
    r"|launch_bounds|shared)__|cplusplus|is_\w+|underlying_type|int128|(atomic|ATOMIC)_\w+"
    r"|restrict|VA_OPT__|builtin_(mem\w+|\w+_overflow|unreachable)"
)
INTRINSIC = re.compile(
    rf"\b(asm|__(?!({PORTABLE})\b)\w+|_mm\w+|atomic[A-Z]\w+|(thread|block)Idx|(block|grid)Dim)\b"
)


def sources(*tops):
    return [file for top in tops for file in (ROOT / top).rglob("*") if file.suffix in ENDINGS]


def rows_by_path():
    section = PAGE.split("## Folders")[1].split("\n## ")[0]
    cells = re.findall(r"(?m)^\| (`.*?) \|", section)
    return {path: row for row, cell in enumerate(cells) for path in re.findall(r"`(.*?)`", cell)}


def included_by(file):
    for name in re.findall(r'(?m)^#include [<"](.*?)[>"]', file.read_text()):
        places = (file.parent / name, *(ROOT / folder / name for folder in INCLUDE_PATH))
        yield from [place for place in places if place.is_file()][:1]


class Folders(unittest.TestCase):
    rows = rows_by_path()

    def row_of(self, file):
        paths = [path for path in self.rows if file.is_relative_to(ROOT / path)]
        self.assertTrue(paths, f"the table has no row for {file}")
        return self.rows[max(paths, key=len)]

    def test_each_listed_folder_exists(self):
        self.assertEqual([path for path in self.rows if not (ROOT / path).exists()], [])

    def test_no_include_points_up(self):
        upward = [
            f"{file} includes {other}"
            for file in sources(*TOPS)
            for other in included_by(file)
            if self.row_of(other) < self.row_of(file)
        ]
        self.assertEqual(upward, [])

    def test_each_path_that_the_page_names_exists(self):
        paths = re.findall(r"`((?:include|src|tests)/.*?)`", PAGE)
        self.assertGreater(len(paths), len(self.rows))
        self.assertEqual([path for path in paths if not (ROOT / path).exists()], [])

    def test_intrinsics_stay_in_the_platform_layer(self):
        found = {}
        for file in sources("include", "src"):
            code = re.sub(r'//.*|"(\\.|[^"\\\n])*"', "", file.read_text())
            # OpenCL C and the C client are compiled without the layer.
            if file.suffix in (".cpp", ".hpp") and (match := INTRINSIC.search(code)):
                found[file] = match[0]
        self.assertIn(PLATFORM / "gpu_intrinsics.hpp", found)
        self.assertEqual({f: name for f, name in found.items() if f.parent != PLATFORM}, {})

    def test_each_file_opens_with_what_it_is_for(self):
        silent = [file for file in sources(*TOPS) if not file.read_text().startswith(("//", "/*"))]
        self.assertEqual(silent, [])
