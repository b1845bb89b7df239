"""The strategies of tensorhold.flower, beside Flower's own."""

import numpy as np
import pytest

pytest.importorskip("flwr")

from flwr import app, common, serverapp
from flwr import server as legacy_server
from flwr.serverapp.exception import AggregationError

from tensorhold import flower
from tensorhold.flower import legacy

STRATEGIES = [("FedAvg", {}), ("FedMedian", {}), ("FedTrimmedAvg", {"beta": 0.25})]
each_strategy = pytest.mark.parametrize(("name", "options"), STRATEGIES, ids=dict(STRATEGIES))


def model_of(node):
    random = np.random.default_rng(node)
    return {
        "z.weight": np.asfortranarray(random.standard_normal((30, 20), np.float32)),
        "a.bias": random.standard_normal(5),
        "scale": np.array(random.random(), np.float32),
        "steps": np.array([100 + node]),
    }


def assert_like_flowers(actual, expected):
    for ours, theirs, given in zip(actual, expected, model_of(0).values(), strict=True):
        assert (ours.dtype, ours.shape) == (given.dtype, given.shape)
        np.testing.assert_allclose(ours, theirs, atol=0.5 if given.dtype.kind == "i" else 1e-6)


def reply_from(node, model):
    metadata = app.Metadata(1, "", node, 0, "", "", 0, 60, "train")
    arrays = app.ArrayRecord({key: app.Array(array) for key, array in model.items()})
    metrics = app.MetricRecord({"num-examples": 10 * node, "loss": 1 / (node + 1)})
    return app.Message(app.RecordDict({"arrays": arrays, "metrics": metrics}), metadata=metadata)


@each_strategy
@pytest.mark.parametrize("count", [2, 9])
def test_a_round_gives_what_flowers_does(hold, name, options, count):
    def aggregate(strategy):
        return strategy.aggregate_train(1, [reply_from(i, model_of(i)) for i in range(count)])

    ours = getattr(flower, name)(hold, **options)
    arrays, metrics = aggregate(ours)
    expected_arrays, expected_metrics = aggregate(getattr(serverapp.strategy, name)(**options))
    assert (list(arrays), dict(metrics)) == (list(expected_arrays), dict(expected_metrics))
    assert_like_flowers(arrays.to_numpy_ndarrays(), expected_arrays.to_numpy_ndarrays())
    assert ours.aggregate_train(1, []) == (None, None)
    assert hold.list() == []


def test_a_reply_of_another_shape_is_named(hold):
    replies = [reply_from(1, model_of(1)), reply_from(2, model_of(2) | {"a.bias": np.ones(1)})]
    with pytest.raises(AggregationError, match=r"member 'a\.bias'"):
        flower.FedAvg(hold).aggregate_train(1, replies)
    assert hold.list() == []


@each_strategy
def test_a_round_of_the_older_api_gives_what_flowers_does(hold, name, options):
    def aggregate(strategy):
        status = common.Status(common.Code.OK, "")
        models = [common.ndarrays_to_parameters(list(model_of(i).values())) for i in range(8)]
        fits = [(None, common.FitRes(status, model, i + 1, {})) for i, model in enumerate(models)]
        parameters, metrics = strategy.aggregate_fit(1, fits, [])
        return common.parameters_to_ndarrays(parameters), metrics

    options = options | {"fit_metrics_aggregation_fn": lambda fits: {"n": sum(n for n, _ in fits)}}
    arrays, metrics = aggregate(getattr(legacy, name)(hold, **options))
    # Flower's FedAvg cannot scale integers in place.
    theirs = getattr(legacy_server.strategy, name)(**options)
    theirs.inplace = False
    expected, expected_metrics = aggregate(theirs)
    assert_like_flowers(arrays, expected)
    assert metrics == expected_metrics == {"n": 36}
