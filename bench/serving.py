"""Running a server for the length of a benchmark."""

import contextlib
import os
import re
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Server:
    """A server's address; and once it has stopped, its peak on the host."""

    address: str = ""
    host_bytes: int = 0


@contextlib.contextmanager
def start_server(
    programs: Path, flags: list[str], variables: dict[str, str] | None = None
) -> Iterator[Server]:
    """Runs a server on a free port of loopback."""
    words = [str(programs / "tensorhold-server"), "--listen", "127.0.0.1:0", *flags]
    process = subprocess.Popen(
        words, stderr=subprocess.PIPE, text=True, env=os.environ | (variables or {})
    )
    assert process.stderr is not None
    found = (re.search(r"listening on (\S+)", line) for line in process.stderr)
    server = Server(next(match[1] for match in found if match))
    threading.Thread(target=process.stderr.read, daemon=True).start()
    try:
        yield server
    finally:
        process.terminate()
        server.host_bytes = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
