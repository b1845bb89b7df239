"""An express connection by hand, as the contract describes it."""

import contextlib
import socket
import struct

from stripes import unary
from tensorhold.v1 import tensorhold_pb2 as pb

GREETING = b"TENSORHOLD EXPRESS 1\r\n\r\n"


def framed(message):
    return struct.pack("<I", len(message)) + message


def express_id(channel):
    reply = unary(channel, "GetServerInfo", pb.GetServerInfoRequest())
    return pb.GetServerInfoResponse.FromString(reply).express_id


def dial(server):
    return socket.create_connection(server.address.split(":"), timeout=60)


class RefusedError(Exception):
    pass


class Express(contextlib.AbstractContextManager):
    def __init__(self, server, channel, token=None):
        self.socket = dial(server)
        self._authorization = f"Bearer {token}" if token else ""
        expected = express_id(channel).encode()
        self.socket.sendall(GREETING)
        assert self.receive(len(expected)) == expected != b""

    def __exit__(self, *exception):
        self.socket.close()

    def receive(self, size):
        """Returns less only if the connection has ended."""
        data = bytearray()
        with contextlib.suppress(ConnectionResetError):
            while len(data) < size and (more := self.socket.recv(min(size - len(data), 1 << 20))):
                data += more
        return bytes(data)

    def request(self, **call):
        request = pb.ExpressRequest(authorization=self._authorization, **call)
        return framed(request.SerializeToString())

    def send(self, **call):
        self.socket.sendall(self.request(**call))

    def response(self):
        (size,) = struct.unpack("<I", self.receive(4))
        response = pb.ExpressResponse.FromString(self.receive(size))
        if response.HasField("failure"):
            raise RefusedError(f"code {response.failure.code}: {response.failure.message}")
        return response

    def write(self, transfer, offset, data):
        self.send(write_stripe=transfer.stripe(offset, len(data)))
        self.socket.sendall(data)
        self.response()

    def read(self, transfer, offset, size):
        self.send(read_stripe=transfer.stripe(offset, size))
        self.response()
        data = self.receive(size)
        self.response()
        return data

    def execute(self, request):
        self.send(execute=request.SerializeToString())
        return self.response().execute
