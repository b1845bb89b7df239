"""Benchmark cases for gradient compression. Every contender works in place, on fresh values."""

from typing import Any

import numpy as np
import torch

from harness import Bench, Case, Cases, Tensor, to_numpy
from tensorhold import Op

# A normal value is this far from 0 in 1.2% of cases.
RARE = 2.5

REFILL = [Op("copy", ["fresh"], ["x"])]


def _send_entries(library: Any, x: Tensor) -> Tensor:  # noqa: ANN401
    (places,) = library.where(abs(x) >= RARE)
    signs = library.sign(x[places])
    x[places] -= signs * RARE
    return library.where(signs < 0, -1 - places, places + 1)


def _send_bits(library: Any, x: Tensor, powers: Tensor) -> Tensor:  # noqa: ANN401
    sent, negative = abs(x) >= 1, x <= -0.5
    x -= library.where(sent, library.sign(x), -0.5 * negative)
    return ((sent + 65536 * negative).reshape(-1, 16) * powers).sum(1)


def _add_bits(x: Tensor, words: Tensor, shifts: Tensor) -> None:
    bits = (words[:, None] >> shifts).reshape(-1)
    sent, negative = bits & 1, bits >> 16 & 1
    x += (2 * sent - negative * (3 * sent + 1)) / 2


def encode_threshold(bench: Bench) -> Case:
    """Sends 1.2% of an array."""
    fresh = bench.random("fresh")
    x = fresh.clone()

    def check() -> None:
        bench.expect(bench.hold["code"][4:], _send_entries(torch, x).int())
        bench.expect("x", x)

    return Case(
        [Op("encode_threshold", ["x"], ["code", "x"], {"threshold": RARE})],
        setup=REFILL,
        moved_bytes=x.nbytes,
        check=check,
        peers={
            "PyTorch": lambda: _send_entries(torch, x),
            "NumPy": lambda: _send_entries(np, to_numpy(x)),
        },
        setup_peers=lambda: x.copy_(fresh),
        ahead={"PyTorch": 2.5},
    )


def encode_bitmap(bench: Bench) -> Case:
    """With a threshold of 1."""
    fresh = bench.random("fresh")
    x, powers = fresh.clone(), 2 ** torch.arange(16, device=bench.device)

    def check() -> None:
        bench.expect(bench.hold["code"][4:-1], _send_bits(torch, x, powers).int())
        bench.expect("x", x, tolerance=1e-30)

    compiled = torch.compile(lambda v: _send_bits(torch, v, powers), dynamic=False)
    return Case(
        [Op("encode_bitmap", ["x"], ["code", "x"], {"threshold": 1})],
        setup=REFILL,
        moved_bytes=2 * x.nbytes + x.nbytes // 16,
        check=check,
        peers={
            "PyTorch": lambda: _send_bits(torch, x, powers),
            "compiled": lambda: compiled(x),
            "NumPy": lambda: _send_bits(np, to_numpy(x), to_numpy(powers)),
        },
        setup_peers=lambda: x.copy_(fresh),
        of_copy=0.85,
        is_streaming=True,
    )


def decode_bitmap(bench: Bench) -> Case:
    """Into an array that exists."""
    x = bench.random("x")
    bench.hold.run("encode_bitmap", ["x"], ["code"], threshold=1)
    words = torch.from_numpy(bench.hold.get("code")[4:-1]).to(bench.device)
    shifts = torch.arange(16, dtype=torch.int32, device=bench.device)

    def check() -> None:
        _add_bits(x, words, shifts)
        bench.expect("x", x, tolerance=1e-30)

    compiled = torch.compile(_add_bits, dynamic=False)
    return Case(
        [Op("decode_bitmap", ["code"], ["x"])],
        moved_bytes=2 * x.nbytes + words.nbytes,
        check=check,
        peers={
            "PyTorch": lambda: _add_bits(x, words, shifts),
            "compiled": lambda: compiled(x, words, shifts),
            "NumPy": lambda: _add_bits(*map(to_numpy, (x, words, shifts))),
        },
        of_copy=0.85,
        is_streaming=True,
    )


CASES: Cases = {
    "threshold encode, 1.2% sent": encode_threshold,
    "bitmap encode": encode_bitmap,
    "bitmap decode": decode_bitmap,
}
