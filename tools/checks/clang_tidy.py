"""Runs clang-tidy with Bazel's flags, and remembers which files were clean."""

import functools
import hashlib
import itertools
import json
import os
import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workspace import BIN, CACHE, ROOT, output_of

BAZEL = ROOT / "tools/bazel"
CLEAN = CACHE / "clang-tidy"
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
# Where generated headers lie.
GENERATED = Path("bazel-bin/proto")


@functools.cache
def system_flags(compiler: str) -> list[str]:
    """GCC's header directories, less those of its intrinsics, which only GCC can read."""
    command = [compiler, "-xc++", "-E", "-v", os.devnull]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    listing = log.split("#include <...> search starts here:\n")[1].split("End of search list")[0]
    flags = ["-nostdlibinc"]
    for line in listing.splitlines():
        directory = Path(line.strip()).resolve()
        if directory.name != "include-fixed" and not (directory / "stdarg.h").exists():
            # Clang's own headers go between the C++ and C libraries, as GCC's do.
            flags += ["-isystem" if "c++" in directory.parts else "-idirafter", str(directory)]
    return flags


@functools.cache
def output_base() -> Path:
    return Path(output_of(BAZEL, "info", "output_base").strip())


def clang_flags(command: Sequence[str]) -> list[str]:
    """The parts of a GCC command that decide what the code means. Warnings are GCC's job."""
    flags = []
    for previous, word in itertools.pairwise(command):
        if previous in {"-iquote", "-isystem"}:
            outside = previous == "-isystem" and word.startswith("external/")
            flags += [previous, str(output_base() / word) if outside else word]
        elif word.startswith(("-D", "-U", "-I", "-std=", "-m")):
            flags.append(word)
    return flags + system_flags(command[0])


def compile_flags() -> dict[Path, list[str]]:
    """The flags of each source file: of its first compilation, if it has several."""
    generators = output_of(BAZEL, "query", 'filter("_protoc$", //...)').split()
    output_of(BAZEL, "build", *generators)
    query = "mnemonic(CppCompile, //...)"
    graph = output_of(BAZEL, "aquery", "--output=jsonproto", "--noinclude_artifacts", query)
    flags: dict[Path, list[str]] = {}
    for command in sorted(action["arguments"] for action in json.loads(graph)["actions"]):
        flags.setdefault(Path(command[command.index("-c") + 1]), clang_flags(command))
    return flags


@functools.cache
def text_of(path: Path) -> str:
    return (ROOT / path).read_text()


def with_headers(source: Path) -> set[Path]:
    """A file and the project's headers that it reaches."""
    found = {source}
    pending = [source]
    while pending:
        for name in INCLUDE.findall(text_of(pending.pop())):
            for header in (Path(name), GENERATED / name):
                if header not in found and (ROOT / header).is_file():
                    found.add(header)
                    pending.append(header)
    return found


def check_one(source: Path, flags: Sequence[str]) -> bool:
    command = [str(BIN / "clang-tidy"), "--quiet", str(source), "--", "-xc++", "-w", *flags]
    # The command names both environments, whose paths change with their packages.
    inputs = [(str(path), text_of(path)) for path in sorted(with_headers(source))]
    key = json.dumps([command, text_of(Path(".clang-tidy")), inputs])
    stamp = CLEAN / hashlib.sha256(key.encode()).hexdigest()
    if stamp.exists():
        return True
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(f"clang-tidy {source}:\n{result.stdout or result.stderr}", flush=True)
        return False
    stamp.touch()
    return True


def check(files: Sequence[Path]) -> bool:
    """Checks each .cc file with its headers, and on its own each header that none includes."""
    if not any(file.suffix in {".cc", ".h"} for file in files):
        return True
    flags = compile_flags()
    units = [file for file in files if file.suffix == ".cc"]
    covered = {header for unit in units for header in with_headers(unit)}
    units += [file for file in files if file.suffix == ".h" and file not in covered]

    def flags_of(unit: Path) -> list[str]:
        if unit in flags:
            return flags[unit]
        users = (flags[source] for source in sorted(flags) if unit in with_headers(source))
        return next(users, max(flags.values(), key=len))

    print(f"clang-tidy: {len(units)} files", flush=True)
    CLEAN.mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: check_one(unit, flags_of(unit)), units))
    return all(results)
