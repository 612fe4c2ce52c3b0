"""Runs the docs' commands and checks their pipeline files, each block in a folder of its own."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from blocks import ROOT, blocks, blocks_in, is_covered, is_output
from samples import write_samples
from support import BINARY, WAIT_LIMIT

# For a block of TOML that is only a part of a pipeline file.
PIPELINE = """connect = ["in -> add -> out"]
node.in = { type = "file", path = "examples/pulses.npy" }
node.add = { type = "add" }
node.out = { type = "csv" }
"""
# Every command must succeed, except that a paced run may lose records on a slow machine. One in the
# background may also end by `kill`.
SCRIPT = r"""
set -o pipefail
judge() { [[ $1 == 1 ]] && grep -qE '\b[1-9][0-9]* lost' "$LOG" || exit "$1"; }
trap 'judge $?' ERR
%s
for job in "${started[@]}"; do wait "$job" || { s=$?; ((s == 130 || s == 143)) || judge $s; }; done
"""


class Command:
    """Text for bash, with the processes that it starts."""

    def __init__(self, text, folder):
        self.text = text
        self.log = folder / f"{id(self)}.log"
        script = SCRIPT % re.sub(r"(?m)(?<!&)&$", "& started+=($!)", text)
        path = os.pathsep.join([str(BINARY.parent), str(folder), os.environ["PATH"]])
        variables = {"PATH": path, "LOG": self.log, "HEADRACE_SHM_DIR": folder / "shm"}
        variables["HEADRACE_KEY_FILE"] = folder / "key"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["bash", "-c", script],
                cwd=folder,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def end(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def output(self):
        self.process.wait(WAIT_LIMIT)
        return self.log.read_text()

    def expect_success(self):
        output = self.output()
        if re.search("built without|this build", output) and self.process.returncode == 2:
            raise unittest.SkipTest(output)
        if self.process.returncode != 0:
            raise AssertionError(f"{self.text}\nends with {self.process.returncode}:\n{output}")


@contextlib.contextmanager
def shell_for(block):
    """Gives a function that starts a command, and its folder, set up as the block's marks say."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        shutil.copytree(ROOT / "examples", folder / "examples")
        write_samples(folder, block.page, block.text + str(block.marks))
        (folder / "shm").mkdir(0o700)
        (folder / "build").mkdir()
        (folder / "build/bin").symlink_to(BINARY.parent)

        def start(line):
            command = Command(line, folder)
            stack.callback(command.end)
            return command

        for verb, line in block.marks:
            if verb == "beside":
                start(line)
            elif verb == "after":
                start(line).expect_success()
        yield start, folder


def outline(line):
    """Without what differs from one run or machine to the next: the figures, and their spacing."""
    figure = r"-?\d[\d.]*(e[-+]?\d+)?( ([KMG]iB|B|[num]?s)\b)?|(?<= )-(?= )"
    return re.sub(r"\s+", " ", re.sub(figure, "0", line)).strip()


class Examples(unittest.TestCase):
    def test_every_block_is_tested_or_says_why_not(self):
        self.assertEqual([str(block) for block in blocks() if not is_covered(block)], [])

    def test_a_new_kind_of_block_and_a_bad_mark_are_noticed(self):
        (block,) = blocks_in("page", "- Run:\n\n  ```bash\n  false\n  ```\n")
        self.assertFalse(is_covered(block))
        for mark in "skip", "skipped for now", "replace true with false":
            with self.assertRaisesRegex(ValueError, "^page:2: "):
                blocks_in("page", f"<!-- example: {mark} -->\n```sh\nfalse\n```\n")

    def test_commands_succeed(self):
        for block in blocks("sh"):
            with self.subTest(str(block)), shell_for(block) as (start, _):
                text = re.sub(r"(?m)(^| +)# .*", "", block.text)
                # `./dev` is what runs the tests, so it only has to know the verb.
                for verb in re.findall(r"(?m)^\./dev (.*)", text):
                    self.assertIn(f"\n  {verb})", (ROOT / "dev").read_text())
                text = re.sub(r"(?m)^\./dev .*", "", text)
                start(
                    text.replace("\n", " &\n") if block.marked("together") else text
                ).expect_success()

    def test_a_failure_is_noticed_wherever_it_is(self):
        (block,) = blocks_in("page", "```sh\n```\n")
        for text in "false\ntrue", "false | true", "false &\ntrue":
            with shell_for(block) as (start, _), self.assertRaises(AssertionError):
                start(text).expect_success()

    def test_pipeline_files_pass_the_check(self):
        for block in blocks("toml"):
            with self.subTest(str(block)), shell_for(block) as (start, folder):
                is_whole = re.search("^connect =", block.text, re.MULTILINE)
                (folder / "p.toml").write_text(block.text if is_whole else PIPELINE + block.text)
                start("headrace check p.toml --backend cpu").expect_success()

    def test_output_is_as_shown_but_for_its_figures(self):
        for block in filter(is_output, blocks()):
            with self.subTest(str(block)), shell_for(block) as (start, _):
                shown = block.text.splitlines()
                (line,) = block.marked("output of") or [shown.pop(0).removeprefix("$ ")]
                output = start(f"export CUDA_VISIBLE_DEVICES=\n{line}").output()
                if "not compiled: " in output:
                    self.skipTest("there is no NVRTC")
                printed = set(map(outline, output.splitlines())) | {"", "..."}
                self.assertEqual([x for x in shown if outline(x) not in printed], [], output)
