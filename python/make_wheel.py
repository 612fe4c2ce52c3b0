"""Builds the complete manylinux wheel: pip's build, with the libraries of file formats inside.

Headrace loads those libraries on first use, so auditwheel cannot see that they are needed. Each
therefore gets a loader: an empty library that needs it, and that Headrace looks for first.
"""

import argparse
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# src/formats/libraries/shared_library.cpp has the same prefix.
LOADER_PREFIX = "headrace-"
# What every manylinux system has.
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so")
# No reader opens a URL, decrypts, or reads one-bit pictures. These would add a whole TLS stack that
# gets no security updates, more than half of the libraries' size, and code under the GPL.
LEFT_OUT = re.compile(r"lib(curl|curl-gnutls|crypto|jbig)\.so")
# The packages whose headers are compiled into the module or the command.
COMPILED_IN = (
    "libcli11-dev",
    "libfmt-dev",
    "libprotozero-dev",
    "libtomlplusplus-dev",
    "nlohmann-json3-dev",
)
# CMake's own choice. scikit-build-core would take Python's names for them, and ccache would then
# find none of the release build's objects.
COMPILERS = {"CC": "cc", "CXX": "c++"}


def call(*words: object, **variables: object) -> str:
    # auditwheel calls patchelf, which lies beside this Python.
    path = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"
    settings = {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        [str(word) for word in words],
        env={**COMPILERS, **os.environ, "PATH": path, **settings},
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        sys.exit(f"{' '.join(done.args)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def call_module(*words: object, **variables: object) -> None:
    call(sys.executable, "-m", *words, **variables)


def link(output: Path, *words: object) -> None:
    call(
        os.environ.get("CC", COMPILERS["CC"]), "-shared", "-fPIC", "-nostdlib", "-o", output, *words
    )


def build_plain(build: Path, output: Path, *defines: str) -> Path:
    """As `pip install` builds it, but with this Python's packages, and objects from ccache."""
    defines += (f"HEADRACE_CCACHE={shutil.which('ccache') is not None}",)
    # It would keep an earlier build's options.
    (build / "CMakeCache.txt").unlink(missing_ok=True)
    call_module(
        *("pip", "--disable-pip-version-check", "wheel", ROOT, "--wheel-dir", output),
        *("--no-deps", "--no-build-isolation", "--check-build-dependencies"),
        f"--config-settings=build-dir={build}",
        *(f"--config-settings=cmake.define.{define}" for define in defines),
    )
    (wheel,) = output.glob("*.whl")
    return wheel


def write_loaders(build: Path, folder: Path) -> list[Path]:
    cache = (build / "CMakeCache.txt").read_text()
    (listed,) = re.findall(r"(?m)^HEADRACE_FORMAT_LIBRARIES:\w+=(.*)", cache)
    folder.mkdir()
    for name in listed.split(";"):
        link(folder / (LOADER_PREFIX + name), "-Wl,--no-as-needed", f"-l:{name}")
    return sorted(folder.iterdir())


def needed_by(loaders: list[Path], **variables: object) -> dict[str, Path]:
    """The libraries that they need, directly or not, by name."""
    found = re.findall(r"(\S+) => (/.*) \(0x", call("ldd", *loaders, **variables))
    return {name: Path(path) for name, path in found if not SYSTEM.match(name)}


def symbols_of(which: str, *libraries: Path) -> set[tuple[str, str]]:
    """The names and versions of the symbols that are "defined" or "undefined"."""
    table = call("nm", "--dynamic", f"--{which}-only", "--portability", *libraries)
    return set(re.findall(r"(?m)^(\w+)@*(\S*) [TU]", table))


def write_stand_in(output: Path, symbols: set[tuple[str, str]]) -> None:
    """Each function returns one text, which as a status is a failure, and as a message says why."""
    source, script = output.with_name("stand_in.c"), output.with_name("versions")
    text = f"{output.name} is not in this wheel"
    functions = [f'const char* {name}(void) {{ return "{text}"; }}' for name, _ in sorted(symbols)]
    source.write_text("\n".join(functions))
    versions = [
        f"{version} {{ {'; '.join(name for name, its in sorted(symbols) if its == version)}; }};"
        for version in sorted({version for _, version in symbols} - {""})
    ]
    script.write_text("\n".join(versions) or "{ *; };")
    link(output, source, f"-Wl,-soname,{output.name}", f"-Wl,--version-script={script}")


def write_stand_ins(loaders: list[Path], folder: Path) -> None:
    folder.mkdir()
    libraries = needed_by(loaders)
    used = symbols_of("undefined", *libraries.values())
    for name, path in libraries.items():
        if LEFT_OUT.match(name):
            write_stand_in(folder / name, symbols_of("defined", path) & used)


def package_of(library: Path) -> str:
    return call("dpkg-query", "--search", f"*/{library.resolve().name}").partition(":")[0]


def write_licences(libraries: dict[str, Path], folder: Path) -> None:
    """Each package's own statement, the common texts that those refer to, and an index."""
    folder.mkdir(parents=True, exist_ok=True)
    packages = {name: package_of(path) for name, path in sorted(libraries.items())}
    index = ["Each library is the distribution's own build. Get its source as shown.", ""]
    for name, package in [*packages.items(), *(("headers", package) for package in COMPILED_IN)]:
        statement = Path("/usr/share/doc", package, "copyright").read_text()
        (folder / f"{package}.txt").write_text(statement)
        for common in Path("/usr/share/common-licenses").iterdir():
            if f"common-licenses/{common.name}" in statement:
                shutil.copy(common, folder)
        source = call("dpkg-query", "-W", "-f", "${source:Package}=${source:Version}", package)
        index.append(f"{name}: {package}.txt; apt-get source {source}")
    for file in importlib.metadata.files("nanobind") or ():
        if file.name == "LICENSE":
            (folder / "nanobind.txt").write_text(file.read_text())
        elif file.name == "robin_map.h":
            (folder / "robin_map.txt").write_text(file.read_text().partition("*/")[0])
    (folder / "INDEX.txt").write_text("\n".join(index) + "\n")


def complete(plain: Path, build: Path, output: Path, work: Path) -> None:
    call_module("wheel", "unpack", plain, "--dest", work / "unpacked")
    (tree,) = (work / "unpacked").iterdir()
    if missing := (tree / "headrace/missing.txt").read_text():
        sys.exit(f"the wheel would lack these parts; install the packages beside them:\n{missing}")
    loaders = write_loaders(build, tree / "headrace/formats")
    stand_ins = work / "stand-ins"
    write_stand_ins(loaders, stand_ins)
    libraries = needed_by(loaders, LD_LIBRARY_PATH=stand_ins)
    (information,) = tree.glob("*.dist-info")
    write_licences(
        {name: path for name, path in libraries.items() if path.parent != stand_ins},
        information / "licenses",
    )
    call_module("wheel", "pack", tree, "--dest-dir", work)
    (packed,) = work.glob("*.whl")
    call_module("auditwheel", "repair", packed, "-w", output, AUDITWHEEL_LD_LIBRARY_PATH=stand_ins)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the folder for the wheel")
    parser.add_argument("--build", type=Path, default=ROOT / "build/wheel", help="for its objects")
    flags = parser.parse_args()
    build = flags.build.resolve()
    with tempfile.TemporaryDirectory() as name:
        complete(build_plain(build, Path(name, "plain")), build, flags.output, Path(name))
    print(max(flags.output.glob("*.whl"), key=lambda wheel: wheel.stat().st_mtime))


if __name__ == "__main__":
    main()
