"""Tokens, TLS, and who may reach the server."""

import asyncio
import contextlib
import json
import re
import signal
import socket
import ssl
import subprocess

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import tensorhold
from arrays import assert_same_bits
from express import GREETING, Express, RefusedError, dial
from servers import BIN, METRICS, Server, fail_to_start, run_command, wait_until
from stripes import SERVICE, OpenGet, OpenPut
from tensorhold import Op, Tls
from tensorhold.v1 import tensorhold_pb2 as pb

ADMIN, READER, TEAM, TEAM_READER, OTHER = (f"secret-{letter * 16}" for letter in "abcde")
TOKENS = f"""# A comment.
{ADMIN} read-write
{READER}\tread-only\r

{TEAM} read-write team/
{TEAM_READER} read-only team/
{OTHER} read-write other team/
"""
METHODS = pb.DESCRIPTOR.services_by_name["TensorholdService"].methods_by_name
ONE = np.ones(1)
LARGE = np.arange(5_000_000.0)


class Bearer:
    """A channel whose calls have a token."""

    def __init__(self, channel, token):
        self._channel = channel
        self._metadata = [("authorization", f"Bearer {token}")]

    def __getattr__(self, kind):
        def method(*description):
            call = getattr(self._channel, kind)(*description)

            def start(*arguments, how=call, **options):
                return how(*arguments, metadata=self._metadata, **options)

            start.future = lambda *a, **o: start(*a, how=call.future, **o)
            return start

        return method


@pytest.fixture
def token_file(tmp_path):
    (path := tmp_path / "tokens").write_text(TOKENS)
    return path


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "tokens").write_text(TOKENS)
    flags = ["--token-file", folder / "tokens", "--data-dir", folder, "--log-level", "debug"]
    with Server("--devices", "cpu", *flags, *METRICS) as server:
        yield server
        assert "secret-" not in server.log


@pytest.fixture
def admin(guarded):
    with guarded.connect(token=ADMIN) as hold:
        for name in ("private", "group/w", "team", "team/x", "team/model/w", "teamwork/x"):
            hold.put(name, ONE)
        yield hold
        hold.delete(
            *(info.name for info in hold.list()), missing_ok=True
        )  # Scratch goes by itself.


@pytest.mark.parametrize("method", METHODS)
def test_every_method_needs_a_token(guarded, method):
    wrong = ["", "Bearer", ADMIN, f"Basic {ADMIN}", f"Bearer {ADMIN[:-1]}", f"Bearer {ADMIN}a"]
    with guarded.open_channel() as channel:
        for metadata in [[], *([("authorization", text)] for text in wrong)]:
            call = channel.stream_stream(SERVICE + method)(iter([b""]), 60, metadata)
            assert call.code() == grpc.StatusCode.UNAUTHENTICATED
            assert "secret-" not in call.details()


def test_health_needs_none(guarded):
    with guarded.open_channel() as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert reply.status == reply.SERVING


def through_pipeline(hold, *op):
    with hold.pipeline() as pipeline:
        return pipeline.run(*op).result()


def fetch(hold, op):
    return hold.execute([op], temporaries=["t"], fetch=["t"])


# Each takes a client, an array, and a group.
READS = {
    "get": lambda h, x, g: h.get(x),
    "get_group": lambda h, x, g: h.get(g),
    "get_view": lambda h, x, g: h.get(h[x][:1] * 2),
    "stat": lambda h, x, g: h.stat(x),
    "stat_group": lambda h, x, g: h.stat(g),
    "list": lambda h, x, g: h.list(g),
    "wait": lambda h, x, g: h.wait(x),
    "wait_for_count": lambda h, x, g: h.wait(g, arrays=1),
    "fetch": lambda h, x, g: h.execute([], fetch=[x]),
    "input": lambda h, x, g: fetch(h, Op("negative", [x], ["t"])),
    "precondition": lambda h, x, g: h.execute([], preconditions={g + "none": 0}),
}
WRITES = {
    "put": lambda h, x, g: h.put(x, ONE),
    "put_large": lambda h, x, g: h.put(x, LARGE),
    "put_scratch": lambda h, x, g: h.put(x, ONE, scratch=True),
    "put_group": lambda h, x, g: h.put(g, {"w": ONE}),
    "output": lambda h, x, g: h.run("copy", [ONE], [x]),
    "view": lambda h, x, g: h.run("copy", [0], [h[x][:]]),
    "pipeline": lambda h, x, g: through_pipeline(h, "copy", [ONE], [x]),
    "contribute": lambda h, x, g: h.contribute(g + "sum/", {"w": ONE}),
    "rename_from": lambda h, x, g: h.rename(x, "team/new"),
    "rename_to": lambda h, x, g: h.rename("team/x", g + "new"),
    "move": lambda h, x, g: h.run("move", [x], device="cpu"),
    "delete": lambda h, x, g: h.delete(x),
    "delete_op": lambda h, x, g: h.run("delete", [g]),
}
CALLS = READS | WRITES


@pytest.mark.parametrize("call", CALLS)
def test_a_prefix_confines_every_call(guarded, admin, call):
    before = admin.list()
    outside = [("private", "group/"), ("team", "teamwork/"), ("missing", "missing/")]
    with guarded.connect(token=TEAM) as hold:
        for names in outside:
            with pytest.raises(tensorhold.PermissionDeniedError, match="confined to 'team/'"):
                CALLS[call](hold, *names)
        assert admin.list() == before
        CALLS[call](hold, "team/x", "team/model/")


@pytest.mark.parametrize("token", [READER, TEAM_READER])
def test_a_read_only_token_reads_and_changes_nothing(guarded, admin, token):
    before = admin.list()
    with guarded.connect(token=token) as hold:
        for read in READS.values():
            read(hold, "team/x", "team/model/")
        for write in WRITES.values():
            with pytest.raises(tensorhold.PermissionDeniedError, match="read-only"):
                write(hold, "team/x", "team/model/")
        with pytest.raises(tensorhold.PermissionDeniedError, match="more than 2 MiB"):
            hold.get(hold["team/x"] + LARGE)
        assert hold.info().read_only
    assert admin.list() == before


def test_conditions_of_writes_cannot_probe_other_names(guarded, admin):
    with guarded.connect(token=TEAM) as hold:
        with pytest.raises(tensorhold.PermissionDeniedError):
            hold.put("team/x", ONE, preconditions={"private": 0})
        with pytest.raises(tensorhold.PermissionDeniedError):
            hold.delete("team/x", preconditions={"private": 0})


def test_a_temporary_hides_an_array_and_does_not_open_it(guarded, admin):
    with guarded.connect(token=TEAM) as hold, pytest.raises(tensorhold.NotFoundError):
        hold.execute([], temporaries=["private"], fetch=["private"])


def test_lists_and_counts_show_only_the_prefix(guarded, admin):
    with guarded.connect(token=TEAM) as hold:
        for start in ("", "te", "team/"):
            assert [info.name for info in hold.list(start)] == ["team/model/w", "team/x"]
        assert (hold.info().array_count, hold.info().prefix) == (2, "team/")
    with guarded.connect(token=OTHER) as hold:
        assert (hold.list(), hold.info().prefix) == ([], "other team/")


def test_a_snapshot_takes_a_token_for_everything(guarded, admin):
    assert admin.snapshot().array_count == 6
    for token in (READER, TEAM):
        with guarded.connect(token=token) as hold, pytest.raises(tensorhold.PermissionDeniedError):
            hold.snapshot()


def test_a_request_id_does_not_bring_the_reply_to_another_prefix(guarded, admin):
    admin.execute([Op("add", ["private", 6], ["private"])], fetch=["private"], request_id="same")
    with guarded.connect(token=TEAM) as hold:
        op = Op("add", ["team/x", 1], ["team/x"])
        for _ in range(2):
            assert hold.execute([op], fetch=["team/x"], request_id="same").fetched == {"team/x": 2}


def test_a_ticket_serves_only_the_token_that_got_it(guarded, admin):
    with guarded.open_channel() as channel:
        owner, stranger = Bearer(channel, ADMIN), Bearer(channel, TEAM)
        upload, download = OpenPut(owner, 1), OpenGet(owner, "private")
        upload.channel = download.channel = stranger
        for use in (lambda: upload.write(0, b"!"), lambda: download.read(0, 8)):
            with pytest.raises(grpc.RpcError, match="FAILED_PRECONDITION"):
                use()
        upload.channel = download.channel = owner
        upload.write(0, b"!")
        upload.commit()
        assert download.read(0, 8) == ONE.tobytes()


def test_each_call_of_an_express_connection_needs_its_own_permission(guarded, admin):
    def fetch(name):
        return pb.ExecuteRequest(fetch=[name])

    admin.put("private", ONE)
    admin.put("team/x", ONE)
    write = pb.ExecuteRequest(ops=[pb.Op(name="delete", inputs=[pb.Operand(name="team/x")])])
    with guarded.open_channel() as channel:
        owner = Bearer(channel, ADMIN)
        upload, download = OpenPut(owner, 1), OpenGet(owner, "private")
        copy = pb.CopyStripeRequest(stripe=download.stripe(0, 8)).SerializeToString()
        for token, code in [(None, 16), ("secret-" + "z" * 16, 16), (TEAM_READER, 9)]:
            with Express(guarded, owner, token) as line:
                for use in (
                    lambda: line.write(upload, 0, b"!"),
                    lambda: line.read(download, 0, 8),
                    lambda: (line.send(copy_stripe=copy), line.response()),
                ):
                    with pytest.raises(RefusedError, match=f"code {code}"):
                        use()
                for request in (fetch("private"), write):
                    with pytest.raises(RefusedError, match="code 16" if code == 16 else "code 7"):
                        line.execute(request)
        with Express(guarded, owner, ADMIN) as line:
            line.write(upload, 0, b"!")
            upload.commit()
            assert line.read(download, 0, 8) == line.execute(fetch("team/x")).fetched[0].data


@pytest.mark.parametrize("path", ["shared_put", "express_put", "grpc_put"])
def test_large_transfers_carry_the_token(guarded, admin, path, tmp_path):
    way = {"shared_memory": path == "shared_put", "express": path != "grpc_put"}
    before = guarded.bytes_moved()[path]
    with guarded.connect(token=TEAM, **way) as hold:
        hold.put("team/large", LARGE)
    flags = ["--token", TEAM]
    for option, is_on in way.items():
        flags += ["--" + option.replace("_", "-"), "on" if is_on else "off"]
    run_command(guarded.address, *flags, "get", "team/large", tmp_path / "x.npy")
    run_command(guarded.address, *flags, "put", "team/again", tmp_path / "x.npy")
    assert_same_bits(admin.get("team/again"), LARGE)
    assert guarded.bytes_moved()[path] - before == 2 * LARGE.nbytes


def test_clients_name_a_missing_token_and_never_show_one(guarded):
    with guarded.connect() as hold, pytest.raises(tensorhold.UnauthenticatedError, match="token"):
        hold.list()
    assert "UNAUTHENTICATED" in run_command(guarded.address, "ls", status=1)
    assert "secret-" not in run_command(guarded.address, "--token", ADMIN + "\n", "ls", status=1)
    assert "secret-" not in repr(guarded.connect(token=ADMIN))
    with pytest.raises(tensorhold.InvalidArgumentError) as caught:
        guarded.connect(token=ADMIN + "\n")
    assert "secret-" not in str(caught.value)


def test_sighup_reads_the_tokens_again_unless_they_are_wrong(token_file):
    with Server("--token-file", token_file) as server, server.connect(token=ADMIN) as hold:
        token_file.write_text("nonsense")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "changed nothing" in server.log)
        assert hold.list() == []
        token_file.write_text("# Revoked.")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "read 0 tokens" in server.log)
        with pytest.raises(tensorhold.UnauthenticatedError):
            hold.list()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# none\n", "no tokens"),
        (ADMIN, "line 1: it is not TOKEN"),
        (f"read-write {ADMIN}", "line 1: it is not TOKEN"),
        ("secret-1 read-only", "at least 16"),
        (f"{ADMIN} read-only {READER}", "ends in '/'"),
        (f"{ADMIN} read-only a/ # and b/", "comment"),
        (f"{ADMIN} read-only\n{ADMIN} read-write", "line 2: an earlier line"),
    ],
)
def test_a_bad_token_file_is_refused_and_not_shown(token_file, text, cause):
    token_file.write_text(text)
    log = fail_to_start("--token-file", token_file)
    assert cause in log
    assert "secret-" not in log


@pytest.mark.parametrize("name", ["TOKEN_FILE", "TLS_CLIENT_CA", "TLS_CERT", "DATA_DIR"])
def test_an_empty_variable_turns_no_safeguard_off(name):
    assert "the path is empty" in fail_to_start(**{"TENSORHOLD_" + name: ""})


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", "127.0.0.1:0,0.0.0.0:0"])
def test_an_open_address_needs_authentication_or_consent(address):
    assert "--insecure" in fail_to_start("--listen", address)
    assert "--insecure" in fail_to_start("--listen", address, TENSORHOLD_INSECURE="0")


def test_an_open_address_is_served_with_a_warning(token_file):
    with Server("--insecure", listen="0.0.0.0:0") as server:
        assert "may read and change every array" in server.log
    with Server("--token-file", token_file, listen="0.0.0.0:0") as server:
        assert "unencrypted" in server.log


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """A folder with an authority, a server and a client that it has signed, and a stranger."""
    folder = tmp_path_factory.mktemp("pki")

    def issue(name, *options):
        words = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 \
            -subj /CN={name} -keyout {name}.key -out {name}.pem"
        subprocess.run([*words.split(), *options], cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key"]
    issue("ca")
    issue("stranger")
    issue("client", *signed)
    issue("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1,DNS:hold.test")
    return folder


@pytest.fixture
def secured(pki, monkeypatch):
    monkeypatch.chdir(pki)
    return ["--devices", "cpu", "--tls-cert", "server.pem", "--tls-key", "server.key"]


def expect_no_connection(server, tls, *flags):
    with server.connect(tls=tls, retry_for=0) as hold, pytest.raises(tensorhold.UnavailableError):
        hold.list()
    assert "UNAVAILABLE" in run_command(server.address, *flags, "ls", status=1)


def test_tls_carries_every_client(secured, token_file):
    async def get_first(address):
        async with tensorhold.connect_async(address, token=READER, tls=Tls("ca.pem")) as hold:
            return await hold.get(hold["x"][:2])

    with Server(*secured, "--token-file", token_file) as server:
        tls = Tls("ca.pem", server_name="hold.test")
        with server.connect(token=ADMIN, tls=tls, shared_memory=False) as hold:
            hold.put("x", LARGE)
            assert_same_bits(hold.get("x"), LARGE)
        assert_same_bits(asyncio.run(get_first(server.address)), LARGE[:2])
        listed = run_command(server.address, "--tls-ca=ca.pem", "--token", READER, "ls", "--json")
        assert json.loads(listed)[0]["name"] == "x"


def test_a_server_with_tls_takes_no_express_connection(secured):
    with Server(*secured, "--express", "on") as server, dial(server) as stranger:
        stranger.sendall(GREETING)
        assert not stranger.recv(1).isalnum()  # An id would be; TLS sends an alert, or nothing.


def test_probes_without_tls_have_an_address_with_nothing_but_health(secured):
    with Server(*secured, "--health-listen", "127.0.0.1:0") as server:
        address = re.search(r"health at (\S+)", server.log)[1]
        probe = ["--check-health", "--health-listen", address]
        subprocess.run([BIN / "tensorhold-server", *probe], check=True)
        assert "UNIMPLEMENTED" in run_command(address, "ls", status=1)
    assert "does not answer" in fail_to_start(*probe)


def test_a_client_refuses_a_server_that_it_cannot_trust(secured):
    with Server(*secured) as server:
        expect_no_connection(server, False)
        expect_no_connection(server, True, "--tls")
        expect_no_connection(server, Tls("stranger.pem"), "--tls-ca=stranger.pem")
        flags = ["--tls-ca=ca.pem", "--tls-server-name=other.test"]
        expect_no_connection(server, Tls("ca.pem", server_name="other.test"), *flags)


def test_a_stranger_cannot_write_lines_of_the_log(secured):
    with Server(*secured, "--log-level", "debug") as server:
        with socket.create_connection(server.address.split(":")) as connection:
            context = ssl.create_default_context(cafile="ca.pem")
            context.check_hostname = False
            with contextlib.suppress(OSError):
                context.wrap_socket(connection, server_hostname="x\x1b[2J\nforged").close()
        assert "\nforged" not in server.log
        assert "\x1b" not in server.log


def test_mutual_tls_admits_only_signed_clients(secured):
    def identity(name):
        flags = [f"--tls-client-cert={name}.pem", f"--tls-client-key={name}.key"]
        return Tls("ca.pem", f"{name}.pem", f"{name}.key"), "--tls-ca=ca.pem", *flags

    with Server(*secured, "--tls-client-ca", "ca.pem") as server:
        tls, *flags = identity("client")
        with server.connect(tls=tls) as hold:
            hold.put("x", ONE)
        assert "1" in run_command(server.address, *flags, "get", "x")
        expect_no_connection(server, *identity("stranger"))
        expect_no_connection(server, Tls("ca.pem"), "--tls-ca=ca.pem")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tls-cert server.pem", "key"),
        ("--tls-cert server.pem --tls-key client.key", "client.key"),
        ("--tls-cert missing.pem --tls-key server.key", "missing.pem"),
        ("--tls-client-ca ca.pem", "needs --tls-cert"),
        ("--tls-cert server.pem --tls-key server.key --tls-client-ca ca.key", "ca.key"),
        ("--tls-cert server.pem --tls-key server.key --listen 0.0.0.0:0", "--insecure"),
    ],
)
def test_a_mistake_in_tls_is_named(secured, flags, cause):
    assert cause in fail_to_start(*flags.split())
