"""The service as a stock generated client with default options sees it."""

import queue
import subprocess
import sys

import grpc
import numpy as np
import pytest
from google.protobuf import descriptor_pb2

from servers import ROOT, memory_used, wait_until
from tensorhold.v1 import tensorhold_pb2 as pb

PROTO = ROOT / "proto"
CONTRACT = "tensorhold/v1/tensorhold.proto"
UPLOAD = "/tensorhold.v1.TensorholdService/Put"

STOCK_CLIENT = """
import os, sys, grpc
from tensorhold.v1 import tensorhold_pb2 as pb, tensorhold_pb2_grpc as rpc
assert pb.__file__.startswith(os.getcwd())

stub = rpc.TensorholdServiceStub(grpc.insecure_channel(sys.argv[1]))
data = os.urandom(30_000_001)
stub.Put(iter([
    pb.PutRequest(arrays=[pb.ArraySpec(name="x", dtype=pb.DTYPE_UINT8, shape=[len(data)])]),
    *(pb.PutRequest(data=data[i:i + 999_983]) for i in range(0, len(data), 999_983)),
]))
x, y = pb.Operand(name="x"), pb.Operand(name="y")
stub.Execute(pb.ExecuteRequest(ops=[pb.Op(name="average", inputs=[x, x], outputs=[y])]))
assert b"".join(m.data for m in stub.Get(pb.GetRequest(name="y"))) == data
"""


@pytest.fixture
def protoc():
    return pytest.importorskip("grpc_tools.protoc")


def declare(data=b"", dtype=pb.DTYPE_UINT8, shape=(4,), **fields):
    spec = pb.ArraySpec(name="x", dtype=dtype, shape=shape)
    return pb.PutRequest(arrays=[spec], data=data, **fields).SerializeToString()


def more(**fields):
    return pb.PutRequest(**fields).SerializeToString()


def test_generated_stubs_alone_move_a_large_array(server, hold, protoc, tmp_path):
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    assert protoc.main(["protoc", f"-I{PROTO}", *outputs, CONTRACT]) == 0
    (tmp_path / "tensorhold" / "__init__.py").touch()
    environment = {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", STOCK_CLIENT, server.address]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert hold.stat("y").shape == (30_000_001,)


def test_the_python_package_has_the_current_contract(protoc, tmp_path):
    output = tmp_path / "descriptors"
    assert protoc.main(["protoc", f"-I{PROTO}", f"-o{output}", CONTRACT]) == 0
    (current,) = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes()).file
    for message in current.message_type:
        for fields in [message.field, *(nested.field for nested in message.nested_type)]:
            for field in fields:
                field.ClearField("json_name")
    packaged = descriptor_pb2.FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    assert packaged == current, "run scripts/generate"


BAD_UPLOADS = {
    "declares no arrays": [],
    "but ended after 3": [declare(b"123")],
    "at least 5 arrived": [declare(b"123"), more(data=b"45")],
    "the dtype is not set": [declare(dtype=0)],
    "no dtype 99": [declare(dtype=99)],
    "negative extent": [declare(shape=[-1])],
    "too large": [declare(shape=[2**40, 2**40])],
    "rank 33": [declare(shape=[1] * 33)],
    "declares 'x' twice": [declare(), declare()],
    "before the data": [declare(b"12"), declare()],
    "only in the first message": [declare(), more(options=pb.PutOptions())],
    "no device 'tpu'": [declare(b"1234", options=pb.PutOptions(device="tpu"))],
    "malformed": [declare(b"1234"), b"\xff\xff\xff"],
}


@pytest.mark.parametrize("cause", BAD_UPLOADS)
def test_a_bad_upload_names_its_cause_and_changes_nothing(channel, hold, cause):
    version = hold.put("x", np.ones(1))
    with pytest.raises(grpc.RpcError, match=cause) as caught:
        channel.stream_unary(UPLOAD)(iter(BAD_UPLOADS[cause]))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert hold.stat("x").version == version
    assert memory_used(hold) == 8


@pytest.mark.parametrize(
    "messages",
    [
        lambda: [declare(b"1", shape=[2**50])],
        lambda: [declare(b"12"), more(data=bytes(70 << 20))],
        lambda: [declare(b"1234"), more(data=bytes(70 << 20))],
    ],
    ids=["huge array", "huge message", "huge message after the data"],
)
def test_an_upload_that_fails_stores_nothing(channel, hold, messages):
    with pytest.raises(grpc.RpcError):
        channel.stream_unary(UPLOAD)(iter(messages()))
    wait_until(lambda: memory_used(hold) == 0, seconds=10)
    assert "x" not in hold


@pytest.mark.parametrize("data", [b"12", b"1234"])
def test_a_cancelled_upload_stores_nothing(channel, hold, data):
    for _ in range(30):
        outbox = queue.Queue()
        outbox.put(declare(data))
        call = channel.stream_unary(UPLOAD).future(iter(outbox.get, None))
        wait_until(lambda: memory_used(hold) == 4)
        call.cancel()
        outbox.put(None)
        wait_until(lambda: memory_used(hold) == 0, seconds=10)
        assert "x" not in hold


def test_reflection_describes_the_service(channel):
    reflection = pytest.importorskip("grpc_reflection.v1alpha.proto_reflection_descriptor_database")
    database = reflection.ProtoReflectionDescriptorDatabase(channel)
    assert "tensorhold.v1.TensorholdService" in database.get_services()
    assert database.FindFileContainingSymbol("tensorhold.v1.Op").name == CONTRACT
