"""Prometheus metrics. No label holds a name or any other text from a request."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from starlette.routing import Match, Route
from starlette.types import Scope

from toolsift.decisions import Decision, Totals
from toolsift.serve._keys import Key
from toolsift.serve._pools import Pools
from toolsift.serve.storage._catalogs import Catalogs

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 120)

_DECISION_COUNTS = {
    "decisions": "Requests whose tools were chosen.",
    "steps": "Decisions after which the model called a tool.",
    "misses": "Steps at which it called a tool that was not on offer.",
    "searches": "Searches that models made.",
    "tokens_saved": "Tokens saved, by the decisions that saved some.",
    "tokens_lost": "Tokens lost, by the decisions whose searches cost more than they saved.",
}


class LabelledRoute(Route):
    """Leaves itself in the scope, as FastAPI's routes do, so that its path can label a request."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, found = super().matches(scope)
        return match, {**found, "route": self}


class Metrics:
    """Counts as the server runs, and reads its state when scraped."""

    def __init__(self, catalogs: Catalogs, pools: Pools) -> None:
        self._catalogs = catalogs
        self._pools = pools
        # Not the global registry, since a process may hold several applications.
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._requests = Counter(
            "toolsift_requests", "Requests answered.", ["route", "status"], registry=self.registry
        )
        self._seconds = Histogram(
            "toolsift_request_seconds",
            "Time taken.",
            ["route"],
            registry=self.registry,
            buckets=_SECONDS,
        )
        self.proxied = Counter(
            "toolsift_proxy_requests",
            "By what became of the tools.",
            ["outcome"],
            registry=self.registry,
        )
        self._decisions = {}
        for name, meaning in _DECISION_COUNTS.items():
            self._decisions[name] = Counter(
                f"toolsift_{name}", meaning, ["origin"], registry=self.registry
            )
        self._decision_seconds = Histogram(
            "toolsift_decision_seconds",
            "Time taken to choose tools.",
            ["origin"],
            registry=self.registry,
            buckets=_SECONDS,
        )
        self.unrecorded = Counter(
            "toolsift_unrecorded", "Decisions that could not be stored.", registry=self.registry
        )

    def decided(self, decision: Decision) -> None:
        own = Totals()
        own.add(decision)
        counts = {
            "decisions": own.requests,
            "steps": own.steps,
            "misses": own.misses,
            "searches": own.searches,
            # A saving can be negative, and a counter can only grow.
            "tokens_saved": max(0, own.tokens_saved),
            "tokens_lost": max(0, -own.tokens_saved),
        }
        origin = "shadow" if decision.shadow else decision.origin
        for name, count in counts.items():
            self._decisions[name].labels(origin).inc(count)
        self._decision_seconds.labels(origin).observe(decision.seconds)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def scrape(self, key: Key) -> bytes:
        """Every metric as text. Tools and catalogs are counted as the key sees them."""
        state = CollectorRegistry()

        def gauge(name: str, meaning: str, value: int) -> None:
            Gauge(f"toolsift_{name}", meaning, registry=state).set(value)

        opened = self._catalogs.opened_by(key)
        failures = self._catalogs.failures
        tools = sum(len(served.router_for(key).catalog) for served in opened.values())
        stale = [name for name in opened if failures.of(name)]
        gauge("tools", "Tools served to this key.", tools)
        gauge("database_up", "Whether the database was last read.", not failures.of(""))
        gauge("stale_catalogs", "Catalogs that failed to reload.", len(stale))
        queue = Gauge("toolsift_queue", "Jobs running or waiting.", ["lane"], registry=state)
        for pool in self._pools:
            queue.labels(pool.name).set(pool.busy)
        return generate_latest(self.registry) + generate_latest(state)
