#!/usr/bin/env -S python3 -B
"""Runs the GPU tests of the pack that this file lies in. A test that skips fails, unless its
reason starts with "optional: "."""

import argparse
import filecmp
import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import archives
from pool import Pool, Test

PACK = Path(__file__).resolve().parent
# UCX's parts must be of one release, and NVIDIA's OpenCL loader need not read OCL_ICD_VENDORS.
ALWAYS_OURS = re.compile(r"libuc[mpst]\b|libOpenCL|ucx$")


def parse_arguments() -> argparse.Namespace:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="REGEX", help="run the tests whose names match any")
    add("-x", "--exclude", action="append", default=[], metavar="REGEX", help="leave these out")
    add("--part", default="1/1", metavar="K/N", help="run every Nth test, from the Kth")
    add("--all", action="store_true", help="choose among the CPU's tests too")
    add("--list", action="store_true", help="only print the names")
    add("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes at once")
    add("--together", type=int, default=12, metavar="N", help="tests that share a process")
    add("--deadline", type=float, default=180, metavar="SECONDS", help="for each process")
    add("--time-limit", type=float, default=float("inf"), metavar="SECONDS", help="for all")
    add("--log", type=Path, metavar="FILE", help="also write the output, and each test's time")
    add("--save-kernels", type=Path, metavar="FILE", help="save those compiled here, in 16 MiB")
    add("--folder", type=Path, default=caches / "headrace-pack", help="where to unpack")
    arguments = parser.parse_args()
    part = re.fullmatch(r"(\d+)/(\d+)", arguments.part)
    if not part or not 1 <= int(part[1]) <= int(part[2]):
        parser.error(f"--part {arguments.part} is not K/N with K from 1 to N")
    arguments.part = slice(int(part[1]) - 1, None, int(part[2]))
    return arguments


def load_tests(text: str, root: Path) -> list[Test]:
    for mark, path in ("@ROOT@", str(root)), ("@PYTHON@", sys.executable):
        text = text.replace(mark, json.dumps(path)[1:-1])
    return [Test(**fields) for fields in json.loads(text)]


def matches(test: Test, patterns: list[str]) -> bool:
    return any(re.search(pattern, test.name) for pattern in patterns)


def unpack(folder: Path) -> None:
    """Once for each pack. The kernels stay from one pack to the next."""
    root, stamp = folder / "root", folder / "root/stamp"
    if stamp.exists() and filecmp.cmp(stamp, PACK / "stamp", shallow=False):
        return
    folder.mkdir(0o700, parents=True, exist_ok=True)
    archives.unpack(PACK / "files.tar.zst", archives.empty(root))
    archives.unpack(PACK / "kernels.tar.zst", folder / "kernels")
    for links in root.glob("build/links.txt"):
        link = functools.partial(subprocess.run, shell=True, cwd=links.parent, check=True)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            list(threads.map(link, links.read_text().splitlines()))
    # The machine's Python and compiler see these libraries too, and must keep their own.
    known = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True).split()
    for library in root.glob("libraries/*"):
        if library.name in known and not ALWAYS_OURS.match(library.name):
            library.unlink()
    (root / "vendors").mkdir()
    (root / "vendors/nvidia.icd").write_text("libnvidia-opencl.so.1\n")
    shutil.copy(PACK / "stamp", stamp)


def environment_of(test: Test, folder: Path) -> dict[str, str]:
    root = folder / "root"
    own, machine_s = (each.get("LD_LIBRARY_PATH") for each in (test.environment, os.environ))
    libraries = [own, root / "libraries", machine_s]
    environment = {
        "LD_LIBRARY_PATH": os.pathsep.join(str(path) for path in libraries if path),
        "HEADRACE_CACHE_DIR": str(folder / "kernels"),
        "OCL_ICD_VENDORS": os.environ.get("OCL_ICD_VENDORS", str(root / "vendors")),
        "UCX_NET_DEVICES": "lo",
        "UCX_TLS": "tcp,sm,self",
    }
    if (root / "data").exists():
        environment["HEADRACE_TEST_DATA"] = str(root / "data")
    return environment


def build_module(root: Path) -> str:
    """Builds the Python module for this interpreter. Returns the compiler's words if it fails."""
    module = root / f"build/python/headrace/_native{sysconfig.get_config_var('EXT_SUFFIX')}"
    if module.exists():
        return ""
    headers = f"-I{sysconfig.get_path('include')}"
    done = subprocess.run(
        ["sh", "build/python/build.sh", module, headers], cwd=root, capture_output=True, text=True
    )
    return f"The Python module did not build:\n{done.stderr}" if done.returncode else ""


def main() -> int:
    start = time.monotonic()
    arguments = parse_arguments()
    folder = arguments.folder.resolve()
    tests = [
        test
        for test in load_tests((PACK / "tests.json").read_text(), folder / "root")
        if (arguments.all or test.is_for_gpu)
        and matches(test, arguments.patterns or [""])
        and not matches(test, arguments.exclude)
    ][arguments.part]
    if not tests:
        sys.exit("run: no test is chosen; --list shows their names")
    if arguments.list:
        print("\n".join(test.name for test in tests))
        return 0

    log = (arguments.log or Path(os.devnull)).open("w", buffering=1)

    def say(text: str) -> None:
        for stream in sys.stdout, log:
            stream.write(text + "\n")
            stream.flush()

    unpack(folder)
    for test in tests:
        test.environment |= environment_of(test, folder)
    pool = Pool(arguments.jobs, arguments.deadline, start + arguments.time_limit, say, quiet=False)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: setattr(pool, "end", 0))

    def needs_module(test: Test) -> bool:
        return "PYTHONPATH" in test.environment

    say(f"{len(tests)} tests, {arguments.jobs} at once")
    with ThreadPoolExecutor(1) as builder:
        if any(map(needs_module, tests)):
            module = builder.submit(build_module, folder / "root")
            module.add_done_callback(lambda built: built.result() and say(built.result()))
        pool.run(
            sorted(tests, key=needs_module),
            lambda test: needs_module(test) and module.result(),
            arguments.together,
        )

    for result in pool.results:
        log.write(f"{result.seconds:7.1f} s {result.outcome} {result.name}\n")
    if arguments.save_kernels:
        kernels = folder / "kernels"
        packed = set((PACK / "kernels.txt").read_text().splitlines())
        new = [name for name in archives.files_in(kernels) if name not in packed]
        saved = archives.write_newest(arguments.save_kernels, kernels, new, 16 * archives.MIB - 1)
        say(f"Saved {saved} of the {len(new)} kernels that were compiled here")
    say(pool.summary(time.monotonic() - start))
    return 0 if pool.has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
