"""The last stage of the interpreter's exit, after its handlers, when no other thread runs."""

import sys

import grpc

from tensorhold._errors import make_error


def check_threads_run(consequence: str = "") -> None:
    """Fails in that stage, in which whatever needs another thread would wait for good."""
    if sys.is_finalizing():
        raise make_error(
            grpc.StatusCode.FAILED_PRECONDITION, f"the interpreter is exiting{consequence}"
        )
