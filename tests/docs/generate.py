"""Writes the page of node types and the manual's pictures, with the programs in build/."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from blocks import ROOT, blocks

NODES = ROOT / "docs/reference/nodes.md"
PICTURES = ROOT / "docs/pictures"
BINARY = Path(os.environ.get("HEADRACE_BIN", ROOT / "build/bin/headrace"))
OPENING = """# Types of node

<!-- Written by tests/docs/generate.py, from the nodes' declarations. -->

`headrace stages TYPE` prints the same. A **live** setting can
[change during a run](api.md#live-parameters).
One that is `true|false` is false unless it says otherwise. Every stage also takes the
[planner's settings](pipelines.md#placement).
"""
# Text stays text, and the same picture has the same bytes.
STEADY_SVG = (
    "import matplotlib; matplotlib.rcParams.update({'svg.fonttype': 'none', 'svg.hashsalt': ''})\n"
)


def section_of(listing):
    head, ports, *settings = listing.splitlines()
    name, about = head.split(": ", 1)
    lines = [f"## `{name}`", "", about.replace("*", r"\*") + ".", "", ports.strip().capitalize()]
    lines += ["", "| Setting | Takes | Meaning |", "|---|---|---|"]
    for setting in settings:
        key, form, meaning = re.fullmatch(r"  (\w+) = (.*?)  +(.*)", setting).groups()
        meaning = re.sub(r"[*<|]", r"\\\g<0>", meaning)
        forms = ", ".join(f"`{one}`" for one in form.split("|"))
        if form.startswith("{"):
            forms = "A table"
        lines.append(f"| `{key}` | {forms} | {meaning} |")
    kind = (
        "Sources" if "inputs: none" in ports else "Sinks" if "outputs: none" in ports else "Stages"
    )
    return kind, name, "\n".join(lines)


def nodes_page():
    listed = subprocess.run([BINARY, "stages"], capture_output=True, text=True, check=True).stdout
    sections = [section_of(listing) for listing in listed.split("\n\n")]
    contents = [
        f"- {wanted}: "
        + ", ".join(f"[`{name}`](#{name})" for kind, name, _ in sections if kind == wanted)
        for wanted in ("Sources", "Stages", "Sinks")
    ]
    return "\n\n".join([OPENING.strip(), "\n".join(contents), *(x[2] for x in sections)]) + "\n"


def draw_guides():
    with tempfile.TemporaryDirectory() as folder:
        for name in "examples", "build":
            Path(folder, name).symlink_to(ROOT / name)
        variables = {"PYTHONPATH": str(ROOT / "build/python"), "SOURCE_DATE_EPOCH": "0"}
        code = blocks("python")
        for page in {block.page for block in code if "savefig" in block.text}:
            text = STEADY_SVG + "".join(block.text for block in code if block.page == page)
            command = [sys.executable, "-B", "-c", text]
            subprocess.run(command, cwd=folder, env=os.environ | variables, check=True)
        for picture in Path(folder).glob("*.svg"):
            (PICTURES / picture.name).write_bytes(picture.read_bytes())


def draw_headline():
    """From the table of networks, so that each figure is written down once."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    page = (ROOT / "docs/reference/performance.md").read_text()
    ours, _, graph, torch, onnx, _ = re.search(r"`net-control` \| ([\d. |]+) \|", page)[1].split(
        " | "
    )
    bars = {
        "PyTorch, as a CUDA graph": torch,
        "ONNX Runtime, on one core": onnx,
        "A hand-written CUDA graph": graph,
        "Headrace": ours,
    }
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure = Figure(figsize=(7.5, 1.9), layout="constrained")
        axes = figure.add_subplot(xticks=[])
        colours = ["#9aa1a9"] * 3 + ["#2f81f7"]
        drawn = axes.barh(list(bars), [float(time) for time in bars.values()], color=colours)
        axes.bar_label(drawn, [f"{float(time):.1f} us" for time in bars.values()], padding=4)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.margins(x=0.1)
        figure.suptitle("A five-layer network, from input to answer, on an H200", fontsize=11)
        figure.savefig(PICTURES / "network.svg", metadata={"Date": None})


if __name__ == "__main__":
    NODES.write_text(nodes_page())
    draw_guides()
    draw_headline()
