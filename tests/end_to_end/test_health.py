"""gRPC's health protocol, as its own client sees it."""

import grpc
import pytest

from servers import Server

health = pytest.importorskip("grpc_health.v1.health_pb2")
HealthStub = pytest.importorskip("grpc_health.v1.health_pb2_grpc").HealthStub
Report = health.HealthCheckResponse


def about(service):
    return health.HealthCheckRequest(service=service)


@pytest.fixture
def stub(server):
    with server.open_channel() as channel:
        yield HealthStub(channel)


@pytest.mark.parametrize("service", ["", "tensorhold.v1.TensorholdService"])
def test_the_server_and_its_service_are_serving(stub, service):
    assert stub.Check(about(service), 60).status == Report.SERVING
    assert next(stub.Watch(about(service), 60)).status == Report.SERVING


def test_another_service_is_not_known(stub):
    assert stub.Check.future(about("other"), 60).code() == grpc.StatusCode.NOT_FOUND
    assert next(stub.Watch(about("other"), 60)).status == Report.SERVICE_UNKNOWN


@pytest.mark.parametrize("method", ["Check", "Watch"])
def test_a_malformed_request_is_refused(server, method):
    with server.open_channel() as channel:
        call = channel.unary_stream(f"/grpc.health.v1.Health/{method}")(b"\xff", 60)
        assert call.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_large_request_is_refused(stub):
    for call in stub.Check.future, stub.Watch:
        assert call(about("x" * 1024), 60).code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_watchers_hear_of_a_stop_and_do_not_hold_it_up():
    with Server("--devices", "cpu") as server, server.open_channel() as channel:
        watches = [HealthStub(channel).Watch(about(""), 60) for _ in range(40)]
        assert {next(watch).status for watch in watches} == {Report.SERVING}
        for watch in watches[::2]:
            watch.cancel()
        server.process.terminate()
        assert {next(watch).status for watch in watches[1::2]} == {Report.NOT_SERVING}
        assert server.process.wait(60) == 0
