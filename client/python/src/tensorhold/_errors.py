"""The exceptions that the client raises."""

from typing import Literal, TypeAlias

import grpc

from tensorhold.v1 import tensorhold_pb2 as pb

Outcome: TypeAlias = Literal["old", "new", "unknown"]


class Error(Exception):
    """A call failed. Subclasses stand for the codes that callers commonly handle."""

    code: grpc.StatusCode = grpc.StatusCode.UNKNOWN
    outcomes: tuple[Outcome, ...] = ()
    """After a collective: which whole value each server is left with, if it has answered."""


class InvalidArgumentError(Error, ValueError):
    """A name, dtype, shape, op, attribute or device is wrong."""

    code = grpc.StatusCode.INVALID_ARGUMENT


class NotFoundError(Error, LookupError):
    """No array or group has that name."""

    code = grpc.StatusCode.NOT_FOUND


class AlreadyExistsError(Error):
    """That contributor is in the running sum already."""

    code = grpc.StatusCode.ALREADY_EXISTS


class DeadlineExceededError(Error, TimeoutError):
    """The timeout passed. A write may or may not have happened."""

    code = grpc.StatusCode.DEADLINE_EXCEEDED


class AbortedError(Error):
    """A precondition did not hold."""

    code = grpc.StatusCode.ABORTED


class FailedPreconditionError(Error):
    """The client, its session or its cluster has ended; or the server lacks a flag for that."""

    code = grpc.StatusCode.FAILED_PRECONDITION


class DataLossError(Error):
    """A device failed while it was rewriting that array."""

    code = grpc.StatusCode.DATA_LOSS


class ResourceExhaustedError(Error):
    """Memory, the disk, or one of the server's limits, ran out."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED


class UnauthenticatedError(Error):
    """The token is missing, or the server does not know it."""

    code = grpc.StatusCode.UNAUTHENTICATED


class PermissionDeniedError(Error):
    """The token does not allow that name, or does not allow writing."""

    code = grpc.StatusCode.PERMISSION_DENIED


class UnavailableError(Error):
    """The server cannot be reached, or a device failed. A write may or may not have happened."""

    code = grpc.StatusCode.UNAVAILABLE


_CODES = {code.value[0]: code for code in grpc.StatusCode}
_CLASS_OF_CODE = {subclass.code: subclass for subclass in Error.__subclasses__()}


def make_error(code: grpc.StatusCode, message: str) -> Error:
    """Returns an error of the class that fits `code`."""
    error = _CLASS_OF_CODE.get(code, Error)(message)
    error.code = code
    return error


def error_of_failure(failure: pb.Failure) -> Error:
    """Returns one that came in a message as an `Error`."""
    return make_error(_CODES.get(failure.code, grpc.StatusCode.UNKNOWN), failure.message)


def error_of(cause: Exception) -> Error:
    """Returns the failure of a call as an `Error`."""
    if isinstance(cause, Error):
        return cause
    if isinstance(cause, grpc.RpcError):
        return make_error(cause.code(), cause.details() or cause.code().name)
    return make_error(grpc.StatusCode.CANCELLED, "the call was cancelled")
