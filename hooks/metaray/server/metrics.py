"""`/metrics`: the hooks' own series, and those of the Ray objects.

No replica sees every object, so the latter come from listing the objects when they are scraped.
"""

import asyncio
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from metaray.clients.errors import Unreadable
from metaray.clients.live import Live
from metaray.kube import kinds
from metaray.protocol.objects import Object
from metaray.server import series
from metaray.settings import Settings

_FRESH_SECONDS = 5
_LIST_SECONDS = 30


class Metrics(Collector):
    def __init__(self, live: Live | None, settings: Settings) -> None:
        self._live, self._settings = live, settings
        self._registry = CollectorRegistry()
        self._families: list[GaugeMetricFamily] = []
        self._listed_at = -float("inf")
        self._listing = asyncio.Lock()
        buckets = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
        own = self._registry
        self._latency = Histogram(
            "metaray_hook_duration_seconds", "Time in a hook", ["hook"], buckets=buckets, registry=own
        )
        self._requests = Counter("metaray_hook_requests", "Calls of a hook", ["hook", "code"], registry=own)
        self._errors = Counter(
            "metaray_hook_errors", "Calls that failed; a stale request is no failure", ["hook"], registry=own
        )
        self._unreadable = Counter("metaray_kubernetes_errors", "Calls that could not read Kubernetes", registry=own)
        self._is_listed = Gauge("metaray_objects_listed", "Whether the Ray objects could be listed", registry=own)
        ProcessCollector(registry=own)
        own.register(self)

    def observe(self, hook: str, code: int, seconds: float) -> None:
        self._latency.labels(hook).observe(seconds)
        self._requests.labels(hook, code).inc()
        errors = self._errors.labels(hook)  # this makes the series, so that it is there before the first error
        if code not in (200, 429):
            errors.inc()

    def count_unreadable(self, hook: str) -> None:
        self._errors.labels(hook).inc()
        self._unreadable.inc()

    def collect(self) -> Iterable[GaugeMetricFamily]:
        return self._families

    async def text(self) -> bytes:
        async with self._listing:
            if self._live and time.monotonic() - self._listed_at > _FRESH_SECONDS:
                try:
                    self._families = await asyncio.wait_for(self._list(self._live), _LIST_SECONDS)
                    self._is_listed.set(1)
                except (Unreadable, TimeoutError):
                    self._families = []
                    self._is_listed.set(0)
                self._listed_at = time.monotonic()
        return generate_latest(self._registry)

    async def _list(self, live: Live) -> list[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(name, text) for name, text in series.HELP.items()}
        now = datetime.now(UTC)
        for kind, namespace in product(kinds.RAY, self._settings.namespaces or [""]):
            async for found in live.kubernetes.in_pages(kind, namespace):
                obj = Object.model_validate(found)
                identity = {"name": obj.name, "namespace": obj.metadata.namespace, "uid": obj.metadata.uid}
                for name, label_set, value in series.of(kind, obj, now):
                    families[name].add_sample(name, identity | label_set, value)
        return list(families.values())
