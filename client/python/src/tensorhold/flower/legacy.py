"""The strategies of `tensorhold.flower`, for Flower's older API, `flwr.server`."""

from typing import Any

from flwr.common import FitRes, Parameters, Scalar, ndarrays_to_parameters
from flwr.server import strategy
from flwr.server.client_proxy import ClientProxy

from tensorhold import Client, Op
from tensorhold.flower._aggregation import aggregate, view_npy

__all__ = ["FedAvg", "FedMedian", "FedTrimmedAvg"]


class _OnServer(strategy.FedAvg):
    def __init__(self, hold: Client, **options: Any) -> None:  # noqa: ANN401
        super().__init__(**options)
        self.hold = hold

    def _op(self, weights: list[int]) -> Op:
        raise NotImplementedError

    def aggregate_fit(
        self,
        server_round: int,
        results: list[tuple[ClientProxy, FitRes]],
        failures: list[tuple[ClientProxy, FitRes] | BaseException],
    ) -> tuple[Parameters | None, dict[str, Scalar]]:
        """Aggregates the arrays on the server, and the metrics here."""
        if not results or (failures and not self.accept_failures):
            return None, {}
        fits = [fit for _, fit in results]
        models = [
            {str(i): view_npy(data) for i, data in enumerate(fit.parameters.tensors)}
            for fit in fits
        ]
        model = aggregate(self.hold, self._op([fit.num_examples for fit in fits]), models)
        combine = self.fit_metrics_aggregation_fn
        metrics = combine([(fit.num_examples, fit.metrics) for fit in fits]) if combine else {}
        return ndarrays_to_parameters([model[key] for key in models[0]]), metrics


class FedAvg(_OnServer):
    """The mean, weighted by each result's number of examples."""

    def _op(self, weights: list[int]) -> Op:
        return Op("average", weights=weights)


class FedMedian(_OnServer, strategy.FedMedian):
    """The median."""

    def _op(self, weights: list[int]) -> Op:
        return Op("median")


class FedTrimmedAvg(_OnServer, strategy.FedTrimmedAvg):
    """The mean without the share `beta` of the values at each end."""

    def _op(self, weights: list[int]) -> Op:
        return Op("trimmed_mean", fraction=self.beta)
