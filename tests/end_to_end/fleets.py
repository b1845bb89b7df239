"""Server processes for clusters: three on Gloo, or two on NCCL that share one GPU."""

import contextlib

import numpy as np

import tensorhold
from arrays import assert_same_bits, assert_same_group
from servers import Server, require_gpu

CLUSTERED = ["--cluster-interface", "lo"]
ONE = np.ones(1)


class Fleet(contextlib.ExitStack):
    def __init__(self, library):
        super().__init__()
        self.library = library
        self.servers = []

    def start(self, *flags, **options):
        if self.library == "nccl":
            require_gpu()
            # NCCL takes each for a machine of its own, and so lets them share a GPU.
            options.setdefault("NCCL_HOSTID", f"machine-{len(self.servers)}")
        devices = "cuda:0" if self.library == "nccl" else "cpu"
        server = Server("--devices", devices, *CLUSTERED, *flags, **options)
        self.servers.append(self.enter_context(server))
        return server

    def start_all(self, *flags):
        for _ in range(2 if self.library == "nccl" else 3):
            self.start(*flags)
        return self.servers

    @property
    def addresses(self):
        return [server.address for server in self.servers]

    def connect(self, **options):
        cluster = tensorhold.connect_cluster(self.addresses, **{"timeout": 120} | options)
        return self.enter_context(cluster)


def deal(cluster, name, make):
    values = [make(rank) for rank in range(len(cluster.servers))]
    for hold, value in zip(cluster.servers, values, strict=True):
        hold.put(name, value)
    return values


def the_same_everywhere(cluster, name):
    first, *rest = (hold.get(name) for hold in cluster.servers)
    for other in rest:
        (assert_same_group if name.endswith("/") else assert_same_bits)(other, first)
    return first
