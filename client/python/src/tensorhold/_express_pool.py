"""The express connections of a client, which are made as they are needed."""

import contextlib
import math
import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import grpc

from tensorhold._express import Line
from tensorhold._shelter import run_sheltered

if TYPE_CHECKING:
    from tensorhold._channel import Attempt, HeldCall, Settings

_T = TypeVar("_T")

# Further calls at the same time share gRPC's connections.
_MAX_LINES = 64
_PATIENCE_TO_DIAL = 2
_PAUSE_AFTER_FAILURE = 60
_PAUSE_FOR_FULL_SERVER = 1


class _Tethered(NamedTuple):
    """A connection, which is used only while the client's session lasts.

    After that gRPC connects anew, and by then the address may lead to another server.
    """

    line: Line
    session: "HeldCall"


class ExpressPool:
    """Threads may share it. Each step on its lists is atomic, so it needs no lock."""

    def __init__(self, settings: "Settings") -> None:
        self._settings = settings
        is_possible = sys.platform == "linux" and not settings.credentials.uses_tls
        self._next_dial = -math.inf if settings.express and is_possible else math.inf
        self._vacancies = [None] * _MAX_LINES
        self._idle: list[_Tethered] = []
        self._busy: set[Line] = set()
        self._is_closed = False

    def close(self) -> None:
        """Hangs up, which cancels the calls in progress."""
        self._is_closed = True
        for line in self._busy.copy():
            line.hang_up()
        while (idle := self._take_idle()) is not None:
            idle.line.close()

    def try_with(self, attempt: "Attempt", use: Callable[[Line], _T]) -> _T | None:
        """Returns what `use` does with a connection; or None, if none can be had."""
        try:
            self._vacancies.pop()
        except IndexError:
            return None
        try:
            taken = self._take_idle() or self._dial(attempt)
            return None if taken is None else self._lend(taken, attempt, use)
        finally:
            self._vacancies.append(None)

    def _lend(self, taken: _Tethered, attempt: "Attempt", use: Callable[[Line], _T]) -> _T | None:
        line = taken.line
        self._busy.add(line)
        try:
            return None if self._is_closed else use(line)
        finally:
            self._busy.discard(line)
            # Whoever has cancelled the attempt may be about to hang up.
            if line.is_between_calls and not attempt.is_cancelled and not self._is_closed:
                self._idle.append(taken)
            else:
                line.close()

    def _take_idle(self) -> _Tethered | None:
        while True:
            try:
                idle = self._idle.pop()
            except IndexError:
                return None
            if idle.session.is_active() and idle.line.is_open():
                return idle
            idle.line.close()

    def _dial(self, attempt: "Attempt") -> _Tethered | None:
        if time.monotonic() < self._next_dial or sys.is_finalizing() or self._may_use_proxy():
            return None
        try:
            made = run_sheltered(lambda: self._connect(attempt), attempt.cancel)
            pause = _PAUSE_AFTER_FAILURE
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.RESOURCE_EXHAUSTED:
                raise
            made, pause = None, _PAUSE_FOR_FULL_SERVER  # It may still have room for this call.
        if made is None:
            self._next_dial = time.monotonic() + pause
        return made

    def _connect(self, attempt: "Attempt") -> _Tethered | None:
        if not (server_id := attempt.describe_server().express_id):
            return None
        left = attempt.seconds_left()
        patience = min(_PATIENCE_TO_DIAL, math.inf if left is None else left / 2)
        authorization = self._settings.credentials.authorization
        if not (line := Line.dial(self._settings.address, server_id, authorization, patience)):
            return None
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(line.close)
            # The session comes last, since it costs the server a place; so the id is checked again.
            session = attempt.channel.hold_session(attempt).call
            if attempt.describe_server().express_id != server_id:
                return None
            cleanup.pop_all()
        return _Tethered(line, session)

    def _may_use_proxy(self) -> bool:
        """Says whether gRPC may be going through one, which a connection must not bypass."""
        is_set = any(map(os.environ.get, ["grpc_proxy", "https_proxy", "http_proxy"]))
        return is_set and not self._settings.is_local
