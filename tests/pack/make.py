"""Packs the build's tests into build/pack, for a machine that has a GPU and no network."""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

import archives
import nanobind
from archives import MIB
from pool import ALONE, Pool, Test

from run import matches

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build"
PACK = BUILD / "pack"
KERNELS = BUILD / "kernel-cache"
LIMIT = 54 * MIB
PYTHON_FOLDERS = ("cli", "examples", "python")
# The C and C++ runtimes, and NVIDIA's libraries.
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.|ld-|lib(cu[bdf]|nv)")
# The other machine's Python may be of another version, so the module is linked there.
BUILD_MODULE = """set -e
module=$1 nanobind=build/python/nanobind
flags="-std=c++20 -O1 -DNDEBUG -fPIC -fvisibility=hidden -fno-strict-aliasing -I$nanobind/include"
${CXX:-c++} $flags "$2" -I$nanobind/ext/robin_map/include -DNB_BUILD \\
  -c $nanobind/src/nb_combined.cpp -o nanobind.o &
printf '#include "%s"\\n' python/native/*.cpp >native.cpp
${CXX:-c++} $flags "$2" -Iinclude -DNB_DOMAIN=headrace '-DHEADRACE_VERSION="VERSION"' -c native.cpp
wait $!
${CXX:-c++} -shared -Wl,--exclude-libs,ALL -o module native.o nanobind.o \\
  build/python/*.o build/python/*.a -ldl
mv module "$module"
"""


def output_of(*command: str | Path, **options: object) -> str:
    return subprocess.check_output(command, text=True, **options)


def find_tests() -> list[Test]:
    """CTest's, with each Python module split into its tests."""
    tests = []
    modules = defaultdict(list)
    for entry in json.loads(output_of("ctest", "--show-only=json-v1", cwd=BUILD))["tests"]:
        name, command = entry["name"], entry["command"]
        properties = {item["name"]: item["value"] for item in entry["properties"]}
        environment = dict(item.split("=", 1) for item in properties["ENVIRONMENT"])
        test = Test(name, command, properties["WORKING_DIRECTORY"], environment)
        if "unittest" not in command:
            test.name, test.folder = f"{Path(command[0]).name}.{name}", str(BUILD)
            tests.append(test)
        elif name.split(".")[0] in PYTHON_FOLDERS:
            modules[name.split(".")[0]].append(test)
    for prefix, found in modules.items():
        folder, environment = found[0].folder, found[0].environment
        lister = [sys.executable, "-B", HERE / "list_tests.py", *(t.command[-1] for t in found)]
        for line in output_of(*lister, cwd=folder, env=os.environ | environment).splitlines():
            name, backend = line.split()
            command = [sys.executable, "-B", "-m", "unittest", "-v", name]
            tests.append(Test(f"{prefix}.{name}", command, folder, dict(environment), backend))
    return tests


def compile_kernels(tests: list[Test], architecture: int) -> None:
    """With no GPU, each run compiles its kernel and goes on on the CPU. Failures are ignored."""
    tests = [
        Test(
            t.name, t.command, t.folder, t.environment | {"HEADRACE_PRECOMPILE": str(architecture)}
        )
        for t in tests
        if "opencl" not in t.name.lower() and not ALONE.search(t.name)
    ]
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", "UCX_NET_DEVICES": "lo", "UCX_TLS": "tcp,sm,self"}
    print(f"Compiling the kernels of {len(tests)} tests for sm_{architecture}", flush=True)
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    pool = Pool(jobs, 300, float("inf"), print, quiet=True)
    usual = signal.signal(signal.SIGINT, lambda *_: setattr(pool, "end", 0))
    pool.run(tests, lambda _: None)
    signal.signal(signal.SIGINT, usual)


def copy(file: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, to)


def copy_folder(folder: Path, to: Path, *ignored: str) -> None:
    for name in archives.files_in(folder):
        if not any(Path(name).match(pattern) for pattern in ("*.pyc", *ignored)):
            copy(folder / name, to / name)


def is_elf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def copy_libraries(programs: list[Path], to: Path) -> None:
    """Those that the programs link, or name for dlopen, with UCX's modules and all they need."""
    listed = re.findall(r"(\S+) \(.*\) => (\S+)", output_of("/sbin/ldconfig", "-p"))
    known = {name: Path(path) for name, path in reversed(listed)}
    named = {
        name.decode()
        for program in programs
        for name in re.findall(rb"(lib[\w.+-]+\.so[.\d]*)\0", program.read_bytes())
    }
    found = {name: known[name] for name in named & known.keys() if not SYSTEM_LIBRARIES.match(name)}
    if "libucs.so.0" in known:
        modules = known["libucs.so.0"].parent.glob("ucx/*.so.0")
        found |= {f"ucx/{module.name}": module for module in modules}
    for name, path in re.findall(r"(\S+) => (/\S+)", output_of("ldd", *found.values())):
        if not SYSTEM_LIBRARIES.match(name):
            found[name] = Path(path)
    for name, path in found.items():
        copy(path, to / name)
    # A fifth of the pack would be ICU's tables, which Aravis's XML parser links and never reads.
    for tables in to.glob("libicudata.so.*"):
        source = f"const char icudt{tables.suffix[1:]}_dat[64] = {{0}};"
        output_of("cc", "-shared", "-x", "c", "-", "-o", tables, input=source)


def copy_own_libraries(tests: list[Test], root: Path) -> None:
    """Only the program that links one finds it, since it may stand in for the driver."""
    for program in {test.command[0] for test in tests} - {sys.executable}:
        own = re.findall(rf"=> ({re.escape(str(BUILD))}/\S+)", output_of("ldd", program))
        for library in map(Path, own):
            copy(library, root / library.relative_to(ROOT))
        folders = os.pathsep.join(str(Path(library).parent) for library in own)
        for test in tests:
            if own and test.command[0] == program:
                test.environment["LD_LIBRARY_PATH"] = folders


def replace_by_objects(programs: list[Path], root: Path) -> None:
    """Each program holds most of the library, and all would not fit. So the other machine links
    those that need nothing but objects and archives."""
    commands = []
    for program in programs:
        target = program.relative_to(root / "build")
        words = output_of("ninja", "-t", "commands", "-s", target, cwd=BUILD).split()[3:-2]
        if "src/libheadrace.a" not in words or re.search(r" -L|\.so\b", " ".join(words)):
            continue
        for at, word in enumerate(words):
            if word.endswith((".o", ".a")):
                words[at] = word.lstrip("/")
                copy(BUILD / word, root / "build" / words[at])
        program.unlink()
        commands.append(f"${{CXX:-c++}} -s {' '.join(words)}\n")
    (root / "build/links.txt").write_text("".join(commands))


def gather(tests: list[Test], root: Path) -> None:
    """Lays `root` out as the checkout is, since the tests find their files that way."""
    for entry in ROOT.iterdir():
        if entry.is_file():
            copy(entry, root / entry.name)
        elif entry != BUILD and not entry.name.startswith("."):
            copy_folder(entry, root / entry.name)
    copy_folder(BUILD / "bin", root / "build/bin", "*_tests")
    copy_folder(BUILD / "lib", root / "build/lib")
    for program in {Path(test.command[0]) for test in tests} - {Path(sys.executable)}:
        copy(program, root / program.relative_to(ROOT))
    for value in {value for test in tests for value in test.environment.values()}:
        if value.startswith(f"{BUILD}/") and Path(value).is_file():
            copy(Path(value), root / Path(value).relative_to(ROOT))
    copy_own_libraries(tests, root)
    programs = [file for file in root.glob("build/**/*") if file.is_file() and is_elf(file)]
    subprocess.run(["strip", *programs], check=True)
    copy_libraries(programs, root / "libraries")
    replace_by_objects([file for file in programs if file.parent.name == "bin"], root)

    python = root / "build/python"
    copy_folder(ROOT / "python/headrace", python / "headrace")
    copy_folder(Path(nanobind.__file__).parent, python / "nanobind", "*.py")
    for library in "src/libheadrace.a", "src/transport/shm/client/libheadrace_shm.a":
        copy(BUILD / library, python / Path(library).name)
    for readers in BUILD.glob("src/formats/libraries/**/Unity/*.o"):
        copy(readers, python / readers.name)
    version = output_of(BUILD / "bin/headrace", "--version").split()[-1]
    (python / "build.sh").write_text(BUILD_MODULE.replace('"VERSION"', f'"{version}"'))

    if data := os.environ.get("HEADRACE_TEST_DATA"):
        # Those that a test names, if only without the extension.
        code = b"".join(file.read_bytes() for file in root.glob("tests/**/*") if file.is_file())
        for name in archives.files_in(Path(data)):
            if Path(name).stem.encode() in code:
                copy(Path(data, name), root / "data" / name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev pack", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="REGEX", help="pack only the programs whose tests match")
    add("--no-compile", action="store_true", help="pack only the kernels that are in the cache")
    add("--sm", type=int, default=90, help="the architecture to compile for (default: 90)")
    add("--add-kernels", type=Path, metavar="FILE", help="first unpack what the runner saved")
    arguments = parser.parse_args()

    KERNELS.mkdir(0o700, exist_ok=True)
    if arguments.add_kernels:
        archives.unpack(arguments.add_kernels, KERNELS)
    tests = find_tests()
    chosen = [
        test for test in tests if test.is_for_gpu and matches(test, arguments.patterns or [""])
    ]
    if not arguments.no_compile:
        compile_kernels(chosen, arguments.sm)
    programs = {sys.executable, *(test.command[0] for test in chosen)}
    tests = [test for test in tests if test.command[0] in programs]

    archives.empty(PACK).chmod(0o755)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        gather(tests, root)
        archives.write(PACK / "files.tar.zst", root, archives.files_in(root), level=14)
    text = json.dumps([asdict(test) for test in tests])
    for path, mark in (sys.executable, "@PYTHON@"), (str(ROOT), "@ROOT@"):
        text = text.replace(json.dumps(path)[1:-1], mark)
    (PACK / "tests.json").write_text(text)
    (PACK / "stamp").write_text(str(uuid.uuid4()))
    for file in HERE / "archives.py", HERE / "pool.py", shutil.which("zstd"):
        shutil.copy(file, PACK)
    shutil.copy(HERE / "run.py", PACK / "run")

    def size() -> int:
        return sum(file.stat().st_size for file in PACK.iterdir())

    kernels = archives.files_in(KERNELS)
    count = archives.write_newest(PACK / "kernels.tar.zst", KERNELS, kernels, LIMIT - size())
    (PACK / "kernels.txt").write_text(output_of("tar", "-tf", PACK / "kernels.tar.zst"))
    print(
        f"build/pack has {sum(test.is_for_gpu for test in tests)} GPU tests and the newest "
        f"{count} of {len(kernels)} kernels, in {size() / MIB:.1f} MiB"
    )
    if size() > 64 * MIB:
        sys.exit("dev: the pack is larger than 64 MiB")


if __name__ == "__main__":
    main()
