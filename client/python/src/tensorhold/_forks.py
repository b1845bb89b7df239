"""Keeping gRPC out of forked processes, where it lacks its threads and may block for good."""

import ctypes
import os
import weakref

import grpc

from tensorhold._errors import make_error

_users: "weakref.WeakSet[object]" = weakref.WeakSet()
_has_used_grpc = False
_is_forked = False


def note_use(user: object) -> None:
    """Is called before `user` opens a channel, or keeps a call open."""
    global _has_used_grpc  # noqa: PLW0603
    _has_used_grpc = True
    _users.add(user)


def is_forked() -> bool:
    """Says whether this process was forked from one in which a client had made a call."""
    return _is_forked


def check_not_forked() -> None:
    """Fails in such a process."""
    if _is_forked:
        raise make_error(
            grpc.StatusCode.FAILED_PRECONDITION,
            "this process was forked after a Tensorhold client had made a call, and gRPC does not "
            "survive that; fork before the first call, or start processes with "
            "multiprocessing.get_context('spawn') and give a DataLoader "
            "multiprocessing_context='spawn'",
        )


def _after_fork() -> None:
    global _is_forked  # noqa: PLW0603
    _is_forked = _has_used_grpc
    # Destroying an inherited channel, even at exit, would act on the parent's connection.
    for user in _users:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(user))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
