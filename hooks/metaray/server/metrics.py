"""`/metrics`: the hooks' own series, and KubeRay's under their names.

No replica sees every object, so KubeRay's series come from listing the objects when they are scraped.
"""

import asyncio
import time
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from metaray.api.raycluster import PROVISIONED, RayClusterStatus
from metaray.api.rayjob import RayJobStatus
from metaray.kube import kinds, labels
from metaray.protocol.objects import Object
from metaray.readers.kubernetes import Unreadable
from metaray.readers.live import Live

Sample = tuple[str, dict[str, str], float]

_FRESH_SECONDS = 5
_LIST_SECONDS = 30
_HELP = {
    "kuberay_cluster_info": "A RayCluster, and the kind of its owner",
    "kuberay_cluster_condition_provisioned": "Whether all pods of a RayCluster have been ready",
    "kuberay_cluster_provisioned_duration_seconds": "From a RayCluster's creation until all its pods were ready",
    "kuberay_job_info": "A RayJob",
    "kuberay_job_deployment_status": "The state of a RayJob",
    "kuberay_job_execution_duration_seconds": "From the start of a RayJob's last attempt to its end",
    "kuberay_service_info": "A RayService",
    "kuberay_service_condition_ready": "Whether a RayService has pods that answer",
    "kuberay_service_condition_upgrade_in_progress": "Whether a RayService is moving to a new cluster",
}


def _of_cluster(cluster: Object) -> Iterator[Sample]:
    status, created = RayClusterStatus.salvage(cluster.status), cluster.metadata.creation_timestamp
    provisioned = status.condition(PROVISIONED)
    holds = status.holds(PROVISIONED)
    yield "kuberay_cluster_info", {"owner_kind": cluster.metadata.labels.get(labels.ORIGIN_KIND, "None")}, 1
    yield "kuberay_cluster_condition_provisioned", {"condition": str(holds).lower()}, 1
    if provisioned and holds and created:
        seconds = (provisioned.last_transition_time - created).total_seconds()
        yield "kuberay_cluster_provisioned_duration_seconds", {}, seconds


def _of_job(job: Object) -> Iterator[Sample]:
    status = RayJobStatus.salvage(job.status)
    state = status.job_deployment_status
    yield "kuberay_job_info", {}, 1
    yield "kuberay_job_deployment_status", {"deployment_status": state}, 1
    if status.start_time and status.end_time:
        retries = max(status.failed - (state == "Failed"), 0)
        seconds = (status.end_time - status.start_time).total_seconds()
        yield (
            "kuberay_job_execution_duration_seconds",
            {"job_deployment_status": state, "retry_count": str(retries)},
            seconds,
        )


def _of_service(service: Object) -> Iterator[Sample]:
    yield "kuberay_service_info", {}, 1
    for name, type in (("ready", "Ready"), ("upgrade_in_progress", "UpgradeInProgress")):
        yield f"kuberay_service_condition_{name}", {"condition": str(bool(service.true_condition(type))).lower()}, 1


_SAMPLERS = {kinds.RAY_CLUSTER: _of_cluster, kinds.RAY_JOB: _of_job, kinds.RAY_SERVICE: _of_service}


class Metrics(Collector):
    def __init__(self, live: Live | None) -> None:
        self._live, self._registry = live, CollectorRegistry()
        self._families: list[GaugeMetricFamily] = []
        self._listed_at, self._listing = -float("inf"), asyncio.Lock()
        buckets = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
        own = self._registry
        self._latency = Histogram(
            "metaray_hook_duration_seconds", "Time in a hook", ["hook"], buckets=buckets, registry=own
        )
        self._requests = Counter("metaray_hook_requests", "Calls of a hook", ["hook", "code"], registry=own)
        self._errors = Counter("metaray_hook_errors", "Calls that failed; a 429 is no failure", ["hook"], registry=own)
        self._is_listed = Gauge("metaray_objects_listed", "Whether the kuberay_* series could be read", registry=own)
        ProcessCollector(registry=own)
        own.register(self)

    def observe(self, hook: str, code: int, seconds: float) -> None:
        self._latency.labels(hook).observe(seconds)
        self._requests.labels(hook, code).inc()
        self._errors.labels(hook).inc(code not in (200, 429))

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
        families = {name: GaugeMetricFamily(name, text) for name, text in _HELP.items()}
        for kind, sampler in _SAMPLERS.items():
            async for found in live.kubernetes.everywhere(kind):
                obj = Object.model_validate(found)
                identity = {"name": obj.name, "namespace": obj.metadata.namespace, "uid": obj.metadata.uid}
                for name, marks, value in sampler(obj):
                    families[name].add_sample(name, identity | marks, value)
        return list(families.values())
