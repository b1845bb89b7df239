"""Flower strategies that aggregate on a Tensorhold server. They need `tensorhold[flower]`.

Each takes a client, and then the options of Flower's strategy of the same name:

>>> strategy = tensorhold.flower.FedMedian(tensorhold.connect(), fraction_train=0.5)

These are for the message API, `flwr.serverapp`. For `flwr.server`, see `tensorhold.flower.legacy`.
"""

from collections.abc import Iterable
from typing import Any, cast

from flwr.app import Array, ArrayRecord, Message, MetricRecord
from flwr.serverapp import strategy
from flwr.serverapp.exception import AggregationError

from tensorhold import Client, InvalidArgumentError, Op
from tensorhold.flower._aggregation import aggregate, view_npy

__all__ = ["FedAvg", "FedMedian", "FedTrimmedAvg"]


class _OnServer(strategy.FedAvg):
    def __init__(self, hold: Client, **options: Any) -> None:  # noqa: ANN401
        super().__init__(**options)
        self.hold = hold

    def _op(self, weights: list[float]) -> Op:
        raise NotImplementedError

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        """Aggregates the arrays on the server, and the metrics here."""
        valid, _ = self._check_and_log_replies(replies, is_train=True)
        if not valid:
            return None, None
        # Flower has checked that each reply has one record of each kind.
        contents = [reply.content for reply in valid]
        models = [
            {key: view_npy(array.data) for key, array in record.items()}
            for content in contents
            for record in content.array_records.values()
        ]
        weights = [
            cast("float", record[self.weighted_by_key])
            for content in contents
            for record in content.metric_records.values()
        ]
        try:
            model = aggregate(self.hold, self._op(weights), models)
        except InvalidArgumentError as error:
            raise AggregationError(reason=str(error)) from error
        arrays = ArrayRecord({key: Array(model.pop(key)) for key in models[0]})
        return arrays, self.train_metrics_aggr_fn(contents, self.weighted_by_key)


class FedAvg(_OnServer):
    """The mean, weighted by each reply's `weighted_by_key`."""

    def _op(self, weights: list[float]) -> Op:
        return Op("average", weights=weights)


class FedMedian(_OnServer, strategy.FedMedian):
    """The median."""

    def _op(self, weights: list[float]) -> Op:
        return Op("median")


class FedTrimmedAvg(_OnServer, strategy.FedTrimmedAvg):
    """The mean without the share `beta` of the values at each end."""

    def _op(self, weights: list[float]) -> Op:
        return Op("trimmed_mean", fraction=self.beta)
