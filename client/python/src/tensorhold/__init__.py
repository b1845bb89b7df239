"""Client for Tensorhold, a server that holds named arrays on GPUs and computes on them.

>>> with tensorhold.connect("127.0.0.1:50051") as hold:
...     hold.put("a", np.ones(3))
...     hold.put("b", np.zeros(3))
...     hold.run("average", ["a", "b"], ["mean"], weights=[3, 1])
...     hold["y"] = abs(hold["mean"][::2] * 2 - 1)
...     hold.get("y")
"""

import os

# gRPC's own fork handlers can crash or block a child before it runs a line, even one that would
# never make a call. Without them, `_forks` gets to refuse a call cleanly.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

from tensorhold._async_client import AsyncClient, connect_async
from tensorhold._client import Client, connect
from tensorhold._cluster import (
    AsyncCluster,
    Cluster,
    CollectiveReport,
    connect_cluster,
    connect_cluster_async,
)
from tensorhold._credentials import Tls
from tensorhold._errors import (
    AbortedError,
    AlreadyExistsError,
    DataLossError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
)
from tensorhold._handle import Handle
from tensorhold._pipeline import AsyncPipeline, Pipeline
from tensorhold._replies import (
    ArrayInfo,
    Arrival,
    AttributeInfo,
    DeviceInfo,
    GroupInfo,
    LinkInfo,
    OpInfo,
    OpReport,
    OpStats,
    Response,
    ServerInfo,
    SnapshotInfo,
    Stats,
)
from tensorhold._requests import Op
from tensorhold._version import __version__

__all__ = [
    "AbortedError",
    "AlreadyExistsError",
    "ArrayInfo",
    "Arrival",
    "AsyncClient",
    "AsyncCluster",
    "AsyncPipeline",
    "AttributeInfo",
    "Client",
    "Cluster",
    "CollectiveReport",
    "DataLossError",
    "DeadlineExceededError",
    "DeviceInfo",
    "Error",
    "FailedPreconditionError",
    "GroupInfo",
    "Handle",
    "InvalidArgumentError",
    "LinkInfo",
    "NotFoundError",
    "Op",
    "OpInfo",
    "OpReport",
    "OpStats",
    "PermissionDeniedError",
    "Pipeline",
    "ResourceExhaustedError",
    "Response",
    "ServerInfo",
    "SnapshotInfo",
    "Stats",
    "Tls",
    "UnauthenticatedError",
    "UnavailableError",
    "__version__",
    "connect",
    "connect_async",
    "connect_cluster",
    "connect_cluster_async",
]
