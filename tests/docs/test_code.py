"""The docs' C, C++ and CMake: each block is cut from a file that is built, or is compiled here."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from blocks import ROOT, blocks

BUILT = [
    path.read_text()
    for pattern in ("examples/*.[ch]*", "tests/install/user/*")
    for path in ROOT.glob(pattern)
    if path.suffix not in (".csv", ".cu8")
]
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)
# A type or a function, which cannot lie within the function that a block's statements go into.
DEFINITION = re.compile(
    r"^(?:template .*\n)?(?:struct|class|__global__|int main)\b.*\{\n(?:.*\n)*?\};?$", re.MULTILINE
)
STAGE = re.compile(r"^struct (\w+) \{\n(?:(?: .*)?\n)*?.* (?:run|map)\(", re.MULTILINE)


def fragments(language):
    return [block for block in blocks(language) if not any(block.text in file for file in BUILT)]


def placed(block, found):
    """Errors then name the page and its line."""
    line = block.line + 1 + block.text.count("\n", 0, found.start())
    return f'#line {line} "{block.page}"\n{found[0]}\n'


def statements(block):
    text = re.sub(r"^\.\.\.$", "", INCLUDE.sub("", block.text), flags=re.MULTILINE)
    text = DEFINITION.sub(lambda found: "\n" * found[0].count("\n"), text)
    return f'#line {block.line + 1} "{block.page}"\n{text}'


def cpp_unit(chosen):
    text = '#include "surroundings.hpp"\n'
    text += "".join(placed(block, x) for block in chosen for x in INCLUDE.finditer(block.text))
    for number, block in enumerate(chosen):
        text += f"namespace surroundings::block_{number} {{\n"
        stages = STAGE.findall(block.text)
        # A stage's header is compiled after this line too.
        if stages or block.page == "docs/reference/stages.md":
            text += "using namespace headrace;\n"
        text += "".join(placed(block, found) for found in DEFINITION.finditer(block.text))
        text += f"void example() {{\n{statements(block)}"
        text += "".join(f"detail::code_of<{stage}, float>();\n" for stage in stages)
        text += "}\n}\n"
    return text


class Code(unittest.TestCase):
    def assert_compiles(self, name, text, compiler, *flags):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_text(text)
            done = subprocess.run(
                [compiler, *flags, "-I", ROOT / "include", "-I", ROOT / "tests/docs", name],
                cwd=folder,
                capture_output=True,
                text=True,
                timeout=300,
            )
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_cpp_compiles(self):
        text = cpp_unit([block for block in fragments("cpp") if "__global__" not in block.text])
        flags = "-std=c++20", "-fsyntax-only", "-Werror=unused-result"
        self.assert_compiles("docs.cpp", text, os.environ.get("CXX", "c++"), *flags)

    @unittest.skipUnless(os.environ.get("CUDACXX"), "there is no nvcc")
    def test_kernels_compile(self):
        text = cpp_unit([block for block in fragments("cpp") if "__global__" in block.text])
        self.assert_compiles("docs.cu", text, os.environ["CUDACXX"], "-std=c++20", "--ptx")

    def test_c_compiles(self):
        text = '#include "surroundings.h"\n'
        for number, block in enumerate(fragments("c")):
            text += f"int example_{number}(void) {{\n{statements(block)}return 0;\n}}\n"
        flags = "-std=c99", "-fsyntax-only", "-Wall", "-Werror"
        self.assert_compiles("docs.c", text, os.environ.get("CC", "cc"), *flags)

    def test_cmake_is_from_the_project_that_tests_install_builds(self):
        self.assertEqual([str(block) for block in fragments("cmake")], [])
