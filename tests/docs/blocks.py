"""The manual's fenced blocks. docs/internals/development.md says how each is tested."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERBS = ("skip", "replace", "after", "beside", "together", "output of")
MARK = r"[ ]*<!-- example: (.*?) *-->\n"
BLOCK = re.compile(
    rf"^(?P<marks>(?:{MARK})*)[ ]*(?P<fence>```+|~~~+)(?P<language>.*)\n"
    r"(?P<text>(?:.*\n)*?)[ ]*(?P=fence)$",
    re.MULTILINE,
)


@dataclass
class Block:
    page: str
    line: int
    language: str
    text: str
    marks: list[tuple[str, str]]  # each verb, and what follows it

    def __str__(self):
        return f"{self.page}:{self.line}"

    def marked(self, wanted):
        return [rest for verb, rest in self.marks if verb == wanted]


def blocks_in(page, text):
    blocks = []
    for found in BLOCK.finditer(text):
        line = text.count("\n", 0, found.start("fence")) + 1
        block = Block(page, line, found["language"].strip(), textwrap.dedent(found["text"]), [])
        for mark in re.findall(MARK, found["marks"]):
            verb = next((verb for verb in VERBS if re.match(rf"{verb}\b", mark)), None)
            if verb is None:
                raise ValueError(f"{block}: {mark!r} starts with none of {', '.join(VERBS)}")
            block.marks.append((verb, mark.removeprefix(verb).lstrip(", ")))
        if "" in block.marked("skip"):
            raise ValueError(f"{block}: say why it is skipped")
        for change in block.marked("replace"):
            old, _, new = change.partition(" with ")
            if old not in block.text:
                raise ValueError(f"{block}: there is no {old!r} to replace")
            block.text = block.text.replace(old, new)
        blocks.append(block)
    return blocks


def pages():
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(*languages):
    """Those that are not skipped, of every page. Without `languages`, those in any."""
    return [
        block
        for page in pages()
        for block in blocks_in(str(page.relative_to(ROOT)), page.read_text())
        if not block.marked("skip") and (not languages or block.language in languages)
    ]


def is_output(block):
    return bool(block.marked("output of")) or block.text.startswith("$ ")


def is_covered(block):
    """Python is run by tests/python, and CMake is built by tests/install."""
    return block.language in ("sh", "toml", "c", "cpp", "cmake", "python") or is_output(block)
