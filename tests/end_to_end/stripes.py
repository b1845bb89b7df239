"""Striped transfers by hand, as a generated client would make them."""

import queue

from tensorhold.v1 import tensorhold_pb2 as pb

SERVICE = "/tensorhold.v1.TensorholdService/"


def serialize(message):
    return message.SerializeToString()


def unary(channel, method, request):
    return channel.unary_unary(SERVICE + method, serialize)(request, timeout=60)


def replies(channel, method, request):
    parse = getattr(pb, method + "Response").FromString
    return channel.unary_stream(SERVICE + method, serialize, parse)(request, timeout=120)


class Transfer:
    def stripe(self, offset, size):
        return pb.Stripe(ticket=self.ticket, offset=offset, size_bytes=size)

    def start_writing(self, offset, size):
        """Returns the call, and the queue of its messages, which None ends."""
        outbox = queue.SimpleQueue()
        outbox.put(pb.WriteStripeRequest(stripe=self.stripe(offset, size)))
        send = self.channel.stream_unary(SERVICE + "WriteStripe", serialize)
        return send.future(iter(outbox.get, None), timeout=60), outbox

    def write(self, offset, data, size=None):
        call, outbox = self.start_writing(offset, len(data) if size is None else size)
        outbox.put(pb.WriteStripeRequest(data=data))
        outbox.put(None)
        call.result()

    def read(self, offset, size):
        request = pb.ReadStripeRequest(stripe=self.stripe(offset, size))
        return b"".join(reply.data for reply in replies(self.channel, "ReadStripe", request))

    def copy(self, offset, size, *ranges):
        request = pb.CopyStripeRequest(stripe=self.stripe(offset, size), ranges=ranges)
        unary(self.channel, "CopyStripe", request)


class OpenPut(Transfer):
    def __init__(self, channel, size, name="x", **options):
        self.channel = channel
        self.outbox = queue.SimpleQueue()
        spec = pb.ArraySpec(name=name, dtype=pb.DTYPE_UINT8, shape=[size])
        self.outbox.put(pb.OpenPutRequest(options=pb.PutOptions(**options), arrays=[spec]))
        send = channel.stream_stream(SERVICE + "OpenPut", serialize, pb.OpenPutResponse.FromString)
        self.call = send(iter(self.outbox.get, None), timeout=120)
        self.ticket = next(self.call).ticket

    def end(self, *messages):
        for message in [*messages, None]:
            self.outbox.put(message)
        return next(self.call).version

    def commit(self):
        return self.end(pb.OpenPutRequest(commit=True))

    def cancel(self):
        self.call.cancel()
        self.outbox.put(None)


class OpenGet(Transfer):
    def __init__(self, channel, name="x"):
        self.channel = channel
        self.call = replies(channel, "Get", pb.GetRequest(name=name, stripe_above_bytes=0))
        self.ticket = next(self.call).ticket
