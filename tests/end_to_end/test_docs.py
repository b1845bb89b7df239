"""The examples of the docs run as they are written. A few are tested beside their subjects."""

import asyncio
import os
import re
import subprocess

import numpy as np
import pytest
import safetensors.numpy

import tensorhold
from arrays import assert_same_bits
from servers import BIN, ROOT, Server, clean_environment, require, snippets

DEFAULT_ADDRESS = "127.0.0.1:50051"
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def run_python(page, server, count=None, **names):
    """Runs the first blocks of a page, one after another, and returns their variables."""
    names |= {"np": np, "tensorhold": tensorhold, "Op": tensorhold.Op}
    for code in snippets(page, "python")[:count]:
        exec(code.replace(DEFAULT_ADDRESS, server.address), names)
        if "hold" in names:  # A block may have closed the one that it made.
            names["hold"].close()
            names["hold"] = server.connect()
    return names


def run_shell(script, folder, **variables):
    environment = clean_environment(PATH=f"{BIN}:{os.environ['PATH']}", **variables)
    return subprocess.check_output(
        ["bash", "-eu"], input=script, cwd=folder, env=environment, text=True, timeout=120
    )


@pytest.fixture
def own():
    with Server() as server:
        yield server


@pytest.fixture
def files(tmp_path):
    for name, value in [("a", 1), ("b", 5)]:
        safetensors.numpy.save_file(
            {"w": np.full(3, value, "f4")}, tmp_path / f"{name}.safetensors"
        )
    np.save(tmp_path / "x.npy", np.arange(10.0))
    return tmp_path


def test_the_readme(own, files, capsys):
    run_python("../README.md", own)["hold"].close()
    assert capsys.readouterr().out == "[0.75 0.75 0.75]\n"
    (averaging,) = (code for code in snippets("../README.md", "sh") if " average " in code)
    run_shell(averaging.replace("build/bin/", ""), files, TENSORHOLD_SERVER=own.address)
    assert safetensors.numpy.load_file(files / "out.safetensors")["w"].tolist() == [4] * 3


def test_the_page_on_clients(own):
    with run_python("clients.md", own)["hold"] as hold:
        assert hold.get("model/bias").tolist() == [2, 2]
        assert hold.get("left").tolist() == [[0, 5], [0, 9]]


def test_the_page_on_transfers(own):
    names = run_python("transfers.md", own, hold=own.connect())
    names["hold"].close()
    assert_same_bits(asyncio.run(names["step"]()), np.full((1000, 1000), -9902, "f4"))


def test_the_page_on_compression(own):
    hold = own.connect()
    hold.put("gradient", np.float32([1e-3, 0, -1e-3]))
    code = np.int32([1, 3, np.float32(1).view("i4"), 0, 2])
    with run_python("compression.md", own, hold=hold, code=code)["hold"] as hold:
        assert_same_bits(hold.get("weights"), np.float32([1e-3, 1, -1e-3]))
        assert not hold.get("gradient").any()


def test_the_page_on_workers(own):
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    model = torch.nn.Linear(2, 1)
    samples = {"fields": np.arange(10.0).reshape(5, 2), "labels": np.arange(0.0, 10, 2)}
    with own.connect() as hold:
        for worker in range(7):
            hold.put(f"ranks/{worker:04}/", samples)
            hold.put(f"round/{worker}/", model.state_dict())
            hold.contribute("sum/", model.state_dict())
    found = run_python(
        "workers.md", own, 3, hold=own.connect(), model=model, worker=7, rank=7, **samples
    )
    assert_same_bits(found["batch"]["fields"][:, 0], found["batch"]["labels"])
    with found["hold"] as hold:
        assert_same_bits(hold.get("model/weight"), model.weight.detach().numpy())


def test_the_page_on_the_command(own, files):
    (script,) = snippets("command.md", "sh")
    run_shell(script, files, TENSORHOLD_SERVER=own.address)
    with own.connect() as hold:
        assert hold.get("model/w").tolist() == [1] * 3
        assert hold.get("x")[:4].tolist() == [0, 1, 1, 3]


def test_the_page_on_security(tmp_path):
    require("openssl")
    setup, serving, calling = re.split(
        r"^tensorhold-server (.*)$", snippets("security.md", "sh")[0], flags=re.MULTILINE
    )
    run_shell(setup, tmp_path)
    flags = [word if word.startswith("--") else tmp_path / word for word in serving.split()[2:]]
    with Server(*flags) as server:
        assert run_shell(
            calling.replace("50051", server.address.split(":")[1]), tmp_path
        ).startswith("NAME")


@pytest.mark.parametrize("page", ["clients.md", "transfers.md"])
def test_the_cpp_examples_are_among_the_cpp_tests(page):
    tested = "".join((ROOT / "tests" / "client" / "docs_test.cc").read_text().split())
    lines = [line for code in snippets(page, "cpp") for line in code.splitlines()]
    assert lines
    assert [x for x in lines if DEFAULT_ADDRESS not in x and "".join(x.split()) not in tested] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
