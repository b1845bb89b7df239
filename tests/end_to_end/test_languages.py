"""Clients that have only the contract: Go, Ruby and grpcurl."""

import os
import shutil
import subprocess

from servers import ROOT, require, snippets

RESULT = "3000000 values, from 2 to 2\n"


def copy_example(language, folder):
    """Its commands find the contract two folders up."""
    shutil.copytree(ROOT / "proto" / "tensorhold", folder.parents[1] / "proto" / "tensorhold")
    return shutil.copytree(ROOT / "examples" / language, folder)


def output_of(script, folder, **variables):
    words = ["bash", "-euo", "pipefail", "-c", script]
    return subprocess.check_output(words, cwd=folder, env=os.environ | variables, text=True)


def test_go_averages_through_generated_stubs(server, hold, tmp_path):
    require("protoc-gen-go-grpc")
    folder = copy_example("go", tmp_path / "src" / "example")
    debian = {"GO111MODULE": "off", "GOPATH": f"{tmp_path}:/usr/share/gocode", "CGO_ENABLED": "0"}
    script = f"gofmt -l . && go generate && go vet . && go run . {server.address}"
    assert output_of(script, folder, **debian) == RESULT


def test_ruby_averages_through_generated_stubs(server, hold, tmp_path):
    require("ruby")
    folder = copy_example("ruby", tmp_path / "examples" / "ruby")
    lines = (folder / "average.rb").read_text().splitlines()
    script = "\n".join(line[1:] for line in lines if line.startswith("#   "))
    assert output_of(script.replace("[ADDRESS]", server.address), folder) == RESULT


def test_the_grpcurl_calls_of_the_docs_work(server, hold, tmp_path):
    require("grpcurl")
    (script,) = snippets("languages.md", "sh")
    shown = output_of(script.replace("127.0.0.1:50051", server.address), tmp_path)
    assert '"data": "AgQG"' in shown
    assert hold.get("mean").tolist() == [2, 4, 6]
