"""Metrics, the dashboard and the alerts that use them, `top` and `doctor`."""

import contextlib
import json
import os
import pty
import re
import subprocess
import threading
import urllib.parse

import numpy as np
import pytest

from servers import BIN, METRICS, ROOT, Server, fetch, require, run_command, wait_until
from tensorhold import NotFoundError, Op

DEPLOY = ROOT / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboards" / "tensorhold.json").read_text())


def samples(server):
    lines = (line.rsplit(" ", 1) for line in server.scrape().splitlines() if line[0] != "#")
    return {series: float(value) for series, value in lines}


def test_metrics_count_calls_ops_and_bytes():
    with Server("--devices", "cpu", *METRICS) as server, server.connect() as hold:
        hold.put("secret", np.ones(10))
        hold.execute([Op("average", ["secret"], ["b"]), Op("rename", ["b"], ["c"])])
        hold.contribute("sum/", {"w": np.ones(1)})
        hold.get(hold["c"][:2])
        assert "missing" not in hold
        found, stats = samples(server), hold.stats()
    assert not any("secret" in series for series in found)
    expected = {
        'calls_total{code="NOT_FOUND",method="Stat"}': 1,
        'call_duration_seconds_count{method="Put"}': 2,
        'ops_total{device="cpu",op="average",route="host"}': 1,
        'ops_total{device="cpu",op="rename",route="none"}': 1,
        'ops_total{device="cpu",op="contribute",route="host"}': 1,
        'ops_total{device="cpu",op="put",route="none"}': 2,
        'ops_total{device="cpu",op="get",route="none"}': 1,
        'transfer_bytes_total{path="grpc_put"}': 88,
        'transfer_bytes_total{path="grpc_get"}': 16,
        "arrays": 6,
    }
    assert {series: found["tensorhold_" + series] for series in expected} == expected
    assert stats.bytes_by_path["grpc_put"] == 88
    ops = {op.op: op for op in stats.ops}
    assert ops["average"].compute_seconds == ops["rename"].compute_seconds > 0
    assert ops["put"].transfer_seconds > ops["put"].compute_seconds == 0


def test_snapshots_have_an_age_and_failures(tmp_path):
    with Server("--data-dir", tmp_path, *METRICS) as server, server.connect() as hold:
        wait_until(lambda: samples(server)["tensorhold_snapshot_age_seconds"] > 0.5)
        hold.put("x", np.ones(10))
        age = samples(server)["tensorhold_snapshot_age_seconds"]
        hold.snapshot()
        assert samples(server)["tensorhold_snapshot_age_seconds"] < age
        assert samples(server)["tensorhold_snapshot_written_bytes_total"] == 80

        hold.put("x", np.zeros(10))
        (tmp_path / "manifest.jsonl.draft").mkdir()
        run_command(server.address, "snapshot", status=1)
        (tmp_path / "manifest.jsonl.draft").rmdir()
        assert samples(server)["tensorhold_snapshot_failures_total"] == 1


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """A server under load."""
    flags = ["--data-dir", tmp_path_factory.mktemp("busy"), "--snapshot-interval", "1", *METRICS]
    has_ended = threading.Event()

    def work(hold):
        while not has_ended.wait(0.01):
            hold.put("a", np.ones(400_000))
            hold.run("average", ["a", "a"], ["mean"])
            hold.get(hold["mean"][:10])
            with contextlib.suppress(NotFoundError):
                hold.get("missing")

    with Server(*flags) as server, server.connect() as hold:
        worker = threading.Thread(target=work, args=[hold])
        worker.start()
        wait_until(lambda: "NOT_FOUND" in server.scrape())
        yield server
        has_ended.set()
        worker.join()


def test_metrics_follow_the_conventions_and_are_documented(busy):
    subprocess.run(
        [require("promtool"), "check", "metrics"], input=busy.scrape().encode(), check=True
    )
    served = set(re.findall(r"^# TYPE (tensorhold_\w+)", busy.scrape(), re.MULTILINE))
    served.add("tensorhold_link_info")  # Only with several GPUs.

    def named_in(path):
        return set(re.findall(r"tensorhold_\w+", path.read_text()))

    assert named_in(ROOT / "docs" / "metrics.md") == served
    assert named_in(DEPLOY / "prometheus" / "alerts.yml") <= served


def test_the_alerts_pass_their_unit_tests():
    folder = DEPLOY / "prometheus"
    subprocess.run([require("promtool"), "check", "config", folder / "prometheus.yml"], check=True)
    subprocess.run([require("promtool"), "test", "rules", folder / "alerts_test.yml"], check=True)
    alerts = re.findall(r"alert: (\w+)", (folder / "alerts.yml").read_text())
    for page in (folder / "alerts_test.yml", ROOT / "docs" / "metrics.md"):
        assert [alert for alert in alerts if alert not in page.read_text()] == []


@contextlib.contextmanager
def prometheus_for(server, folder):
    """Yields a function that gives the values of a query."""
    config = (DEPLOY / "prometheus" / "prometheus.yml").read_text()
    config = config.replace("tensorhold:9464", server.metrics_address).replace(": 5s", ": 250ms")
    (folder / "prometheus.yml").write_text(config.replace("alerts", f"{DEPLOY}/prometheus/alerts"))
    log = folder / "log"
    words = [require("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with (
        log.open("w") as file,
        subprocess.Popen(
            [*words, "--web.listen-address=127.0.0.1:0"], cwd=folder, stderr=file
        ) as run,
    ):
        try:
            wait_until(lambda: "ready to receive" in log.read_text())
            address = re.search(r'"Listening on".* address=(\S+)', log.read_text())[1]

            def query(text):
                reply = fetch(f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}")
                return [float(each["value"][1]) for each in json.loads(reply)["data"]["result"]]

            yield query
        finally:
            run.terminate()


def test_every_panel_gets_data_from_prometheus(busy, tmp_path):
    with prometheus_for(busy, tmp_path) as query:
        wait_until(lambda: query("count_over_time(up[1m]) >= 8"))
        for panel in DASHBOARD["panels"]:
            for target in panel["targets"]:
                text = target["expr"].replace("$__rate_interval", "1m")
                values = query(text.replace("$instance", busy.metrics_address))
                assert values, panel["title"]
                assert np.isfinite(values).all(), panel["title"]
        assert query("ALERTS") == []


def test_top_shows_the_load(busy):
    first, second = run_command(busy.address, "top", "--count", "2").split("\ntensorhold ")
    for frame in (first, second):
        assert re.search(r"^cpu +\[#* *\] +[\d.]+ \w+ ", frame, re.MULTILINE)
        assert re.search(r"^shared_put +[1-9][\d.]* [KMG]iB/s", frame, re.MULTILINE)
        assert re.search(r"^average +\S+ +[1-9]", frame, re.MULTILINE)


def test_top_redraws_a_terminal_until_it_is_stopped(busy):
    ours, its = pty.openpty()
    words = [BIN / "tensorhold", "--server", busy.address, "top", "--interval", "0.05"]
    with subprocess.Popen(words, stdout=its) as top, os.fdopen(ours, "rb", 0) as terminal:
        os.close(its)
        shown = b""
        while shown.count(b"\x1b[Htensorhold") < 3:
            shown += terminal.read(4096)
        top.terminate()


def test_doctor_checks_every_pair_and_leaves_nothing(server, hold):
    report = run_command(server.address, "doctor", "--size", "8MiB")
    count = len(hold.info().devices)
    assert len(re.findall(r"\d (host|local|peer|staged)\b", report)) == count**2
    assert report.endswith("every result was right\n")
    wait_until(lambda: hold.list() == [])
