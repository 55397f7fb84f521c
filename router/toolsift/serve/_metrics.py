"""Prometheus metrics. No label holds a name or any other text from a request."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.routing import Match, Route
from starlette.types import Scope

from toolsift.serve._pools import Pools, WorkerPool
from toolsift.serve.storage._catalogs import Catalogs

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 120)


class LabelledRoute(Route):
    """Leaves itself in the scope, as FastAPI's routes do, so that its path can label a request."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, found = super().matches(scope)
        return match, {**found, "route": self}


class Metrics:
    def __init__(self, catalogs: Catalogs, pools: Pools) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        requests = Counter(
            "toolsift_requests", "Requests answered.", ["route", "status"], registry=own
        )
        seconds = Histogram(
            "toolsift_request_seconds", "Time taken.", ["route"], registry=own, buckets=_SECONDS
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self.proxied = Counter(
            "toolsift_proxy_requests", "By what became of the tools.", ["outcome"], registry=own
        )
        for name, meaning, read in (
            (
                "tools",
                "Tools served.",
                lambda: sum(len(each.contents.catalog) for each in [*catalogs.served.values()]),
            ),
            (
                "database_up",
                "Whether the database was last read.",
                lambda: ("", "database") not in catalogs.problems,
            ),
            (
                "stale_catalogs",
                "Catalogs that failed to reload.",
                lambda: len({n for n, _ in [*catalogs.problems] if n}),
            ),
        ):
            Gauge(f"toolsift_{name}", meaning, registry=own).set_function(read)
        self._busy = Gauge("toolsift_queue", "Jobs running or waiting.", ["lane"], registry=own)
        for pool in pools:
            self._watch(pool)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def _watch(self, pool: WorkerPool) -> None:
        self._busy.labels(pool.name).set_function(lambda: pool.busy)
