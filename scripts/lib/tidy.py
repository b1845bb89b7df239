"""Runs clang-tidy on the project's C++ files, and skips those that passed before.

A file is skipped if the tool, its configuration, the compile command, and the content of the file
and of every header that it includes are all as they were when it passed. clang cannot parse this
release of CUDA's headers as device code, so nvcc's own warnings stand in for .cu files.

Usage, from the repository root: tidy.py CLANG_TIDY
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()
BUILD = ROOT / "build" / "lint"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tensorhold" / "tidy"


@functools.cache
def content_hash(path: Path) -> str:
    """Returns a digest of a file."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def fingerprint(tool_version: str, source: Path, command: str) -> str:
    """Returns a digest of everything that clang-tidy's verdict on `source` depends on."""
    arguments = shlex.split(command)
    output = arguments.index("-o")
    del arguments[output : output + 2]
    rule = subprocess.check_output([*arguments, "-M"], cwd=BUILD, text=True)
    inputs = [BUILD / word for word in shlex.split(rule.replace("\\\n", " "))[1:]]
    inputs += [config for folder in source.parents if (config := folder / ".clang-tidy").exists()]
    # Neither the checkout's folder nor the handling of the compiler's warnings matters.
    flags = [word.replace(str(ROOT), "") for word in arguments if word != "-Werror"]
    parts = [tool_version, *flags, *map(content_hash, inputs)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def passes(tool: str, tool_version: str, source: Path, command: str) -> bool:
    """Checks one file, and prints what is wrong with it."""
    verdict = CACHE / fingerprint(tool_version, source, command)
    if verdict.exists():
        return True
    result = subprocess.run(
        # Warnings are the build's to report, with the compiler that it uses.
        [tool, "-p", BUILD, "--quiet", "--extra-arg=-w", source],
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode == 0:
        verdict.touch()
    else:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def main(tool: str) -> int:
    """Returns 0 if every file passes."""
    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([tool, "--version"], text=True)
    commands = {
        source: entry["command"]
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if (source := Path(entry["file"])).suffix == ".cc" and BUILD not in source.parents
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda item: passes(tool, version, *item), commands.items()))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
