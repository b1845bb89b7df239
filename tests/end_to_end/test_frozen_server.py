"""Timeouts and cancellation hold even if the server has stopped answering."""

import asyncio
import contextlib
import queue
import signal

import numpy as np
import pytest

import tensorhold
from servers import Server
from tensorhold._channel import Attempt


@pytest.fixture
def own_server():
    with Server("--devices", "cpu") as server:
        yield server
        server.process.send_signal(signal.SIGCONT)


@pytest.fixture
def freeze_at(own_server, monkeypatch):
    """Freezes the server just before a client's next call of that kind."""

    def arrange(kind):
        original = getattr(Attempt, kind)

        def frozen(*arguments):
            own_server.freeze()
            return original(*arguments)

        monkeypatch.setattr(Attempt, kind, frozen)

    return arrange


@pytest.mark.parametrize("action", [lambda x: x.allocate(8), lambda x: x.put("x", 1, scratch=True)])
def test_a_call_that_stays_open_still_times_out(own_server, freeze_at, action):
    freeze_at("hold_open")
    with (
        tensorhold.connect(own_server.address, timeout=1) as hold,
        pytest.raises(tensorhold.DeadlineExceededError),
    ):
        action(hold)


def test_a_cancelled_download_leaves_its_buffer_alone(own_server, freeze_at):
    async def main():
        async with tensorhold.connect_async(own_server.address) as hold:
            await hold.put("x", np.ones(3_000_000))
            out = np.zeros(3_000_000)
            freeze_at("copy_stripe")
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(hold.get("x", out=out), 0.5)
            own_server.process.send_signal(signal.SIGCONT)
            await asyncio.sleep(0.3)
            assert not out.any()

    asyncio.run(main())


@pytest.mark.parametrize("count", [1, 10_000])
def test_a_pipeline_times_out_at_its_end_or_when_it_is_full(own_server, count):
    futures = []
    with tensorhold.connect(own_server.address, timeout=1) as hold, contextlib.ExitStack() as stack:
        stack.enter_context(pytest.raises(tensorhold.DeadlineExceededError, match="may or may not"))
        pipeline = stack.enter_context(hold.pipeline())
        own_server.freeze()
        futures.extend(pipeline.run("copy", [1], ["x"]) for _ in range(count))
    assert isinstance(futures[0].exception(60), tensorhold.DeadlineExceededError)


def test_ctrl_c_ends_a_pipeline_without_waiting(own_server):
    with (
        tensorhold.connect(own_server.address, timeout=60) as hold,
        contextlib.suppress(KeyboardInterrupt),
        hold.pipeline() as pipeline,
    ):
        own_server.freeze()
        future = pipeline.run("copy", [1], ["x"])
        raise KeyboardInterrupt
    assert "interrupted" in str(future.exception(60))


def test_a_callback_may_send_when_a_pipeline_is_full(own_server, monkeypatch):
    sent = queue.SimpleQueue()
    with tensorhold.connect(own_server.address, timeout=20) as hold:
        with hold.pipeline() as pipeline:
            own_server.freeze()
            first = pipeline.run("copy", [1], ["x"])
            first.add_done_callback(lambda _: sent.put(pipeline.run("add", ["x", 1], ["x"])))
            monkeypatch.setattr(tensorhold._pipeline_stream, "_MAX_UNANSWERED_BYTES", 0)
            own_server.process.send_signal(signal.SIGCONT)
            sent.get(timeout=15).result()
        assert hold.get("x") == 2
