"""A program that was written against a release keeps working."""

import pytest

import surface
import tensorhold
from servers import has_gpu, run_command


@pytest.fixture(scope="module")
def current():
    return surface.current()


def test_nothing_of_the_baseline_is_gone_or_changed(current):
    recorded = surface.recorded()
    if not has_gpu():
        del recorded[surface.ONLY_WITH_GPUS]
    assert surface.lacking(recorded, current) == {}


def test_the_baseline_has_what_is_new(current):
    assert surface.lacking(current, surface.recorded()) == {}, "run scripts/generate"


def test_a_wider_surface_is_no_break_and_a_narrower_one_is():
    def old(a, b=1): ...
    def wider(a, b=1, c=2): ...
    def reordered(b, a=1): ...
    def stricter(a, b): ...

    def breaks(before, after):
        return bool(surface.lacking({"f": before}, {"f": after}))

    others = map(surface.parameters, [wider, reordered, stricter])
    assert [breaks(surface.parameters(old), other) for other in others] == [False, True, True]
    assert not breaks(surface.counts("in", (2, 2)), surface.counts("in", (1, None)))
    assert breaks(surface.counts("in", (1, None)), surface.counts("in", (1, 3)))
    assert surface.lacking({"f": set()}, {}) == {"f": set()}


def test_every_part_has_one_version(server, hold):
    assert hold.info().version == tensorhold.__version__
    assert run_command(server.address, "--version") == tensorhold.__version__ + "\n"
