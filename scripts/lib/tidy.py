"""Runs clang-tidy on the project's C++ files, and skips those that passed before.

A file is skipped if the tool, its configuration, the compile command, and the content of the file
and of every header that it includes are all as they were when it passed. Most of the time goes into
parsing headers, so when many files are left, they are first checked in batches. clang cannot parse
this release of CUDA's headers as device code, so nvcc's own warnings stand in for .cu files.

Usage, from the repository root: tidy.py CLANG_TIDY
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path.cwd()
BUILD = ROOT / "build" / "lint"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tensorhold" / "tidy"

# A file by itself also shows that it includes all that it needs, so this few are not batched.
MAX_FILES_ALONE = 24
BATCH_SIZE = 12


@dataclass(frozen=True)
class Unit:
    """A source file, and how it is compiled."""

    source: Path
    compiler: str
    flags: tuple[str, ...]


def list_units() -> Iterator[Unit]:
    """Yields the C++ files that are not generated."""
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.suffix == ".cc" and BUILD not in source.parents:
            compiler, *words = shlex.split(entry["command"])
            flags = (word for word in words[: words.index("-o")] if word != "-Werror")
            yield Unit(source, compiler, tuple(flags))


@functools.cache
def content_hash(path: Path) -> str:
    """Returns a digest of a file."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def verdict_of(tool_version: str, unit: Unit) -> Path:
    """Returns the file that stands for a pass, named after everything that this depends on."""
    rule = subprocess.check_output([unit.compiler, *unit.flags, "-M", unit.source], text=True)
    inputs = [Path(word) for word in shlex.split(rule.replace("\\\n", " "))[1:]]
    inputs += [path for folder in unit.source.parents if (path := folder / ".clang-tidy").exists()]
    flags = [word.replace(str(ROOT), "") for word in unit.flags]
    parts = [tool_version, *flags, *map(content_hash, inputs)]
    return CACHE / hashlib.sha256("\0".join(parts).encode()).hexdigest()


def cut_into_batches(units: Sequence[Unit]) -> Iterator[Sequence[Unit]]:
    """Yields files that are compiled alike."""
    size = BATCH_SIZE if len(units) > MAX_FILES_ALONE else 1
    for flags in dict.fromkeys(unit.flags for unit in units):
        alike = [unit for unit in units if unit.flags == flags]
        yield from (alike[first : first + size] for first in range(0, len(alike), size))


def join(batch: Sequence[Unit]) -> str:
    """Returns the text of several files. Some checks would pass over files that were included."""
    lines: list[str] = []
    for unit in batch:
        included = {line for line in lines if line.startswith("#include")}
        lines += [line for line in unit.source.read_text().splitlines() if line not in included]
    return "\n".join(lines) + "\n"


def complaints(tool: str, source: Path, flags: Sequence[str]) -> str:
    """Returns what is wrong with a file, if anything."""
    # Warnings are the build's to report, with the compiler that it uses.
    command = [tool, "--quiet", str(source), "--", *flags, "-w"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    return result.stdout or result.stderr or f"{tool} failed on {source}\n"


def find_clean(tool: str, batch: Sequence[Unit]) -> Sequence[Unit]:
    """Returns the files that pass, and prints what is wrong with the others."""
    if len(batch) == 1:
        text = complaints(tool, batch[0].source, batch[0].flags)
        print(text, end="", flush=True)
        return [] if text else batch
    with tempfile.NamedTemporaryFile("w", suffix=".cc", dir=BUILD) as joined:
        joined.write(join(batch))
        joined.flush()
        if not complaints(tool, Path(joined.name), batch[0].flags):
            return batch
    # Sound files may clash with each other, so only one by itself is ever blamed.
    half = len(batch) // 2
    return [*find_clean(tool, batch[:half]), *find_clean(tool, batch[half:])]


def main(tool: str) -> int:
    """Returns 0 if every file passes."""
    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([tool, "--version"], text=True)
    units = list(list_units())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        paths = pool.map(functools.partial(verdict_of, version), units)
        verdicts = dict(zip(units, paths, strict=True))
        batches = cut_into_batches([unit for unit in units if not verdicts[unit].exists()])
        for clean in pool.map(functools.partial(find_clean, tool), batches):
            for unit in clean:
                verdicts[unit].touch()
    count = sum(verdicts[unit].exists() for unit in units)
    print(f"clang-tidy: {count} of {len(units)} files are clean")
    return 0 if count == len(units) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
