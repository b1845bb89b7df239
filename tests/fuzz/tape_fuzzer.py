"""Compares the Python client's messages of data with protobuf's, under libFuzzer."""

import sys

import atheris
import numpy as np
from google.protobuf.message import DecodeError

from tensorhold import _tape
from tensorhold.v1 import tensorhold_pb2 as pb

atheris.instrument_func(_tape.data_of)


def outcome(read, *arguments):
    try:
        return bytes(read(*arguments))
    except DecodeError:
        return None


def compare(data):
    for kind in pb.GetResponse, pb.ReadStripeResponse:
        framed = b"".join(
            _tape.Tape([np.frombuffer(data, np.uint8)]).messages(kind.DATA_FIELD_NUMBER)
        )
        assert framed == kind(data=data).SerializeToString()
        # Random bytes seldom come near a sound header, so these do.
        for message in data, framed, framed[:-1], framed + data[:3], data[:1] + framed[1:]:
            expected = outcome(lambda kind, given: kind.FromString(given).data, kind, message)
            assert outcome(_tape.data_of, message, kind) == expected


atheris.Setup(sys.argv, compare)
atheris.Fuzz()
