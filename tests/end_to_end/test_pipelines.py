"""Pipelines, and the asyncio client."""

import asyncio
import inspect
import itertools
import linecache
import sys
import threading
import weakref

import grpc
import numpy as np
import pytest

import tensorhold
from arrays import assert_same_bits
from faulty_link import FaultyLink
from servers import memory_used, wait_until
from stripes import SERVICE
from tensorhold import Op
from tensorhold.v1 import tensorhold_pb2 as pb

COUNT = [Op("accumulate", [np.ones(1)], ["count"])]


def test_requests_run_in_order_and_a_failure_is_its_own(hold):
    with hold.pipeline() as pipeline:
        early = pipeline.run("negative", ["count"], ["y"])
        counts = [pipeline.execute(COUNT, fetch=["count"]) for _ in range(5000)]
        unknown = pipeline.run("no such op")
        late = pipeline.run("negative", [hold["count"] + 1], ["y"], ttl=100)
    assert late.done()
    assert [x.result().fetched["count"][0] for x in counts] == list(range(1, 5001))
    assert isinstance(early.exception(), tensorhold.NotFoundError)
    assert isinstance(unknown.exception(), tensorhold.InvalidArgumentError)
    assert (len(late.result().reports), hold.get("y")) == (1, -5001)


def test_a_pipeline_refuses_what_it_cannot_send(hold):
    with (
        hold.pipeline() as pipeline,
        pytest.raises(tensorhold.InvalidArgumentError, match="put them"),
    ):
        pipeline.run("copy", [np.ones(1 << 20)], ["x"])
    with pytest.raises(tensorhold.Error, match="`with` block"):
        pipeline.execute(COUNT)


def test_a_broken_pipeline_repeats_nothing_and_stays_broken(server, hold):
    with (
        FaultyLink(server.address) as link,
        tensorhold.connect(link.address) as far,
        far.pipeline() as pipeline,
    ):
        link.cut_when = lambda *_: "count" in hold
        assert isinstance(pipeline.execute(COUNT).exception(), tensorhold.UnavailableError)
        with pytest.raises(tensorhold.UnavailableError, match="the pipeline has ended"):
            pipeline.execute(COUNT)
    assert hold.get("count") == 1


def interrupt_at(step):
    """Raises as Ctrl-C would, before that line of those that this thread runs in the stream."""
    steps = itertools.count()

    def trace(frame, event, _argument):
        file = frame.f_code.co_filename
        if file != tensorhold._pipeline_stream.__file__:
            return None
        # Unlike a signal, this could otherwise come between a block and its lock's release.
        is_with = linecache.getline(file, frame.f_lineno).lstrip().startswith("with ")
        if event == "line" and not is_with and next(steps) == step:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)


@pytest.mark.parametrize("room", [0, 1 << 20])
def test_a_sender_may_be_interrupted_at_any_step(hold, monkeypatch, room):
    monkeypatch.setattr(tensorhold._pipeline_stream, "_MAX_UNANSWERED_BYTES", room)
    with hold.pipeline() as pipeline:

        def echo(number):
            return pipeline.execute([Op("copy", [np.array([number])], ["x"])], fetch=["x"])

        for step in itertools.count():
            before = echo(step)
            try:
                interrupt_at(step)
                echo(-1)
                break
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(None)
            after = echo(1000 + step)
            assert [x.result(60).fetched["x"] for x in (before, after)] == [step, 1000 + step]
    assert step > 10


@pytest.mark.parametrize("end", [ValueError, SystemExit, GeneratorExit])
def test_the_end_of_a_block_waits_however_it_comes(hold, end):
    def send_and_end():
        with hold.pipeline() as pipeline:
            for _ in range(500):
                pipeline.execute(COUNT)
            raise end

    with pytest.raises(end):
        send_and_end()
    assert hold.get("count") == 500


def send_from_generator(hold):
    with hold.pipeline() as pipeline:
        yield [pipeline.execute(COUNT, fetch=["count"]) for _ in range(500)]


def test_a_generator_that_closes_on_a_daemon_waits_too(hold):
    futures = next(generator := send_from_generator(hold))
    (closer := threading.Thread(target=generator.close, daemon=True)).start()
    closer.join()
    assert futures[-1].result(0).fetched["count"] == 500


def test_a_generator_that_closes_on_grpcs_thread_leaves_its_requests_to_run(server, hold):
    with tensorhold.connect(server.address, timeout=20) as client:
        generator, has_closed = send_from_generator(client), threading.Event()
        # The end of this call comes on the thread that brings the pipeline's replies.
        call = client._core._channel.start("OpenSession", pb.OpenSessionRequest())
        call.add_callback(lambda: (generator.close(), has_closed.set()))
        futures = next(generator)
        call.cancel()
        assert has_closed.wait(15)
        assert futures[-1].result(60).fetched["count"] == 500


def test_a_pipeline_that_is_cancelled_as_it_opens_ends(server, monkeypatch):
    streams, original = [], tensorhold._pipeline.PipelineStream

    async def body(client):
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def open_and_cancel(channel):
            streams.append(original(channel))
            loop.call_soon_threadsafe(task.cancel)
            return streams[0]

        monkeypatch.setattr(tensorhold._pipeline, "PipelineStream", open_and_cancel)
        with pytest.raises(asyncio.CancelledError):
            await client.pipeline().__aenter__()
        assert streams[0].ended.exception(60) is None

    run_with_client(server, body)


def test_a_pipeline_keeps_no_answered_future(hold):
    with hold.pipeline() as pipeline:
        futures = [weakref.ref(pipeline.execute(COUNT)) for _ in range(5000)]
        pipeline.execute(COUNT).result()
        assert not any(future() for future in futures)


def test_a_malformed_message_ends_a_pipeline_after_the_earlier_replies(channel, hold):
    sound = pb.PipelineRequest(requests=[pb.ExecuteRequest()] * 3).SerializeToString()
    call = channel.stream_stream(SERVICE + "Pipeline")(iter([b"", sound, b"\xff"]))
    outcomes = []
    with pytest.raises(grpc.RpcError, match="malformed"):
        outcomes.extend(x for reply in call for x in pb.PipelineResponse.FromString(reply).results)
    assert len(outcomes) == 3


def run_with_client(server, body):
    async def main():
        async with tensorhold.connect_async(server.address, timeout=120) as client:
            await body(client)

    asyncio.run(main())


def test_both_clients_have_the_same_calls():
    def calls(kind):
        public = (name for name in dir(kind) if not name.startswith("_") and name != "pipeline")
        return {name: inspect.signature(getattr(kind, name)) for name in public}

    assert calls(tensorhold.Client) == calls(tensorhold.AsyncClient)


def test_a_round_of_workers_runs_on_one_event_loop(server, hold):
    async def body(client):
        waits = [asyncio.create_task(client.wait("sum/weights/", arrays=4)) for _ in range(300)]
        models = [{"w": np.full(600_000, float(i))} for i in range(4)]
        await asyncio.gather(*(client.contribute("sum/", x, scratch=True) for x in models))
        assert {len(arrival.names) for arrival in await asyncio.gather(*waits)} == {4}
        await client.put("model/", client.apply("running_mean", "sum/") * 2)
        out = await client.allocate(600_000)
        assert_same_bits(await client.get("model/w", out=out), np.full(600_000, 3.0))
        assert [info.name for info in await client.list("model/")] == ["model/w"]
        with pytest.raises(tensorhold.NotFoundError):
            await client.get("missing")
        with pytest.raises(tensorhold.InvalidArgumentError, match="block the event loop"):
            float(client["model/w"][0])

    run_with_client(server, body)


def test_an_asyncio_pipeline_keeps_the_order_of_its_calls(server, hold):
    async def body(client):
        async with client.pipeline() as pipeline:
            sends = (pipeline.execute(COUNT, fetch=["count"]) for _ in range(5000))
            responses = await asyncio.gather(*await asyncio.gather(*sends))
        assert [x.fetched["count"][0] for x in responses] == list(range(1, 5001))

    run_with_client(server, body)


def test_senders_that_wait_for_room_are_woken_once_each(server, hold, monkeypatch):
    monkeypatch.setattr(tensorhold._pipeline_stream, "_MAX_UNANSWERED_BYTES", 20 << 10)
    waits, original = [], tensorhold._pipeline._Core._await

    def counted(*arguments):
        waits.append(None)
        return original(*arguments)

    monkeypatch.setattr(tensorhold._pipeline._Core, "_await", counted)

    async def body(client):
        async with client.pipeline() as pipeline:
            await asyncio.gather(*(pipeline.execute(COUNT) for _ in range(500)))

    run_with_client(server, body)
    assert hold.get("count")[0] == 500
    assert 1 < len(waits) <= 500


@pytest.mark.parametrize("shared_memory", [False, True])
def test_cancelling_a_task_cancels_its_upload(server, hold, shared_memory):
    async def main():
        async with tensorhold.connect_async(
            server.address, shared_memory=shared_memory, connections=1
        ) as client:
            task = asyncio.create_task(client.put("x", np.zeros(1 << 30, np.uint8)))
            while (await client.info()).devices == before:
                pass
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            await asyncio.to_thread(wait_until, lambda: memory_used(hold) == 0)

    wait_until(lambda: memory_used(hold) == 0)
    before = hold.info().devices
    asyncio.run(main())
    assert "x" not in hold
