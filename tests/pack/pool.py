"""Runs tests side by side, and judges them.

Opening a GPU takes longer than most tests, so neighbours share a process. One that is not seen to
pass there runs again in a process of its own, which decides.
"""

import contextlib
import itertools
import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

# Processes share a card by time slices. These tests wait for it at every record, or fill it.
ALONE = re.compile(r"(^|\.)(RandomStops\.|Bench\.|SharedCard)|ten_million|launched_and_resident")
# As GoogleTest and unittest print a skip and its reason.
SKIP = re.compile(r"(?::\d+: Skipped\n|\.\.\. skipped ['\"])(.*)")
OPTIONAL_SKIP = "optional: "


@dataclass
class Test:
    name: str
    command: list[str]
    folder: str
    environment: dict[str, str]
    backend: str = ""  # of a Python test's class

    @property
    def is_for_gpu(self) -> bool:
        if self.name.endswith("/cpu") or ".Mock" in self.name:
            return False
        names_one = re.search("cuda|opencl|gpu|SharedCard", self.name, re.IGNORECASE)
        return bool(names_one) or self.backend not in ("", "cpu")

    @property
    def setting(self) -> tuple[str, str, dict[str, str]]:
        """What the tests of one process have in common."""
        return self.command[0], self.folder, self.environment

    @property
    def case(self) -> str:
        """Its name within its program."""
        return self.name.partition(".")[2]


def joined(tests: list[Test]) -> Test:
    first, cases = tests[0], [test.case for test in tests]
    if "unittest" in first.command:
        return replace(first, command=[*first.command[:-1], *cases])
    return replace(first, command=[*first.command, f"--gtest_filter={':'.join(cases)}"])


def pass_in(output: str, test: Test) -> re.Match[str] | None:
    case = re.escape(test.case)
    return re.search(
        rf"^\[       OK \] {case} \((\d+) ms\)|\({case}\)(\n.*)? \.\.\. ok$", output, re.M
    )


@dataclass
class Result:
    name: str
    outcome: str  # passed, failed, skipped or unfinished
    reason: str = ""
    seconds: float = 0
    output: str = ""


def judge(status: int, output: str) -> tuple[str, str]:
    if status != 0:
        return "failed", f"exit status {status}"
    reasons = SKIP.findall(output)
    for reason in reasons:
        if not reason.startswith(OPTIONAL_SKIP):
            return "failed", f"it skipped: {reason}"
    if reasons:
        return "skipped", reasons[0]
    if not re.search(r"^(\[       OK \]|Ran [1-9])", output, re.MULTILINE):
        return "failed", "it did not run"
    return "passed", ""


class Pool:
    def __init__(
        self, jobs: int, deadline: float, end: float, say: Callable[[str], None], quiet: bool
    ) -> None:
        """`deadline` is each test's seconds, and `end` the monotonic time at which all stop."""
        self.jobs, self.deadline, self.end, self.say, self.quiet = jobs, deadline, end, say, quiet
        self.results: list[Result] = []

    def execute(self, test: Test) -> Result:
        start = time.monotonic()
        if start >= self.end:
            return Result(test.name, "unfinished")
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(
                test.command,
                cwd=test.folder,
                env=os.environ | test.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            status = None
            while status is None and time.monotonic() < min(start + self.deadline, self.end):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    status = process.wait(0.1)
            # A child that is left behind would keep its kernel on the card.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            log.seek(0)
            output = log.read().decode(errors="replace")
        if status is not None:
            outcome, reason = judge(status, output)
        elif start + self.deadline <= self.end:
            outcome, reason = "failed", f"it passed its deadline of {self.deadline:g} s"
        else:
            outcome, reason = "unfinished", ""
        return Result(test.name, outcome, reason, time.monotonic() - start, output)

    def passed_together(self, tests: list[Test]) -> dict[str, Result]:
        """A process that fails with no test to blame, as at its exit, passes none."""
        whole = self.execute(joined(tests))
        passes = {test.name: found for test in tests if (found := pass_in(whole.output, test))}
        if whole.outcome == "failed":
            # A test that then passes alone may be flaky, and this is the only trace of it.
            self.say(f"SHARED PROCESS of {whole.name}: {whole.reason}\n{whole.output[-6000:]}")
        if len(passes) == len(tests) and whole.outcome == "failed":
            return {}
        share = whole.seconds / len(tests)
        return {
            name: Result(name, "passed", seconds=int(found[1]) / 1000 if found[1] else share)
            for name, found in passes.items()
        }

    def run(self, tests: list[Test], prepare: Callable[[Test], None], together: int = 1) -> None:
        def run_batch(batch: list[Test]) -> None:
            prepare(batch[0])
            passed = self.passed_together(batch) if len(batch) > 1 else {}
            for test in batch:
                result = passed.get(test.name) or self.execute(test)
                self.results.append(result)
                if result.outcome == "failed" and not self.quiet:
                    self.say(f"FAILED {result.name}: {result.reason}\n{result.output[-6000:]}")
                if len(self.results) % 200 == 0:
                    self.say(f"{len(self.results)} of {len(tests)} done")

        for jobs, is_alone in (self.jobs, False), (1, True):
            part = (test for test in tests if bool(ALONE.search(test.name)) == is_alone)
            groups = [list(group) for _, group in itertools.groupby(part, lambda t: t.setting)]
            batches = [
                group[at : at + together]
                for group in groups
                for at in range(0, len(group), together)
            ]
            with ThreadPoolExecutor(jobs) as threads:
                list(threads.map(run_batch, batches))

    def summary(self, seconds: float) -> str:
        lines = []
        for outcome, most in ("skipped", None), ("unfinished", 20), ("failed", None):
            found = [result for result in self.results if result.outcome == outcome]
            lines += [f"{outcome} {result.name} {result.reason}" for result in found[:most]]
        slowest = sorted(self.results, key=lambda result: -result.seconds)[:10]
        lines += ["Slowest:", *(f"{result.seconds:7.1f} s {result.name}" for result in slowest)]
        count = Counter(result.outcome for result in self.results)
        total = ", ".join(f"{count[word]} {word}" for word in ("passed", "failed", "skipped"))
        if count["unfinished"]:
            total += f", {count['unfinished']} unfinished"
        return "\n".join([*lines, f"{total} in {seconds:.0f} s"])

    @property
    def has_passed(self) -> bool:
        return all(result.outcome in ("passed", "skipped") for result in self.results)
