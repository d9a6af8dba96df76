"""The one client of Ray: GETs to a cluster's dashboard, for the hooks and for the commands."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.raycluster.ray_release import RayRelease
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.protocol.objects import mappings
from metaray.reconcile.facts import AskRay, RayReply
from metaray.reconcile.lookup import Lookup

DELEGATED = "the cluster checks callers with Kubernetes, so only its submitter can read the job"
_PLAIN_FILES_FROM = RayRelease(2, 45)
"""An older Ray mixes marks and its own errors into a log file that it sends."""

Query = Mapping[str, str | list[str]]


@dataclass(frozen=True)
class Dashboard:
    """The address and the token come from live objects, never from the request."""

    sync: Lookup
    cluster_name: str

    def job(self, job_id: str) -> RayReply:
        return self._get(("api", "jobs", job_id))

    def serve_applications(self) -> RayReply:
        return self._get(("api", "serve", "applications", ""))

    def cluster_status(self) -> str | None:
        """What `ray status` prints. Only this text is served under both versions of the autoscaler."""
        report = dig(self._get(("api", "cluster_status"), {"format": "1"}).body, "data", "clusterStatus")
        return report if isinstance(report, str) else None

    def state(self, resource: str, /, *, detail: bool = False, limit: int = 100, **filters: str) -> list[Json] | None:
        """Entries of Ray's state API whose fields have these values. None where Ray does not say."""
        query: Query = {
            "limit": str(limit),
            "detail": str(int(detail)),
            "filter_keys": list(filters),
            "filter_predicates": ["="] * len(filters),
            "filter_values": list(filters.values()),
        }
        found = dig(self._get(("api", "v0", resource), query).body, "data", "result", "result")
        return mappings(found) if isinstance(found, list) else None

    def driver_log(self, job_id: str, node_id: str, most_lines: int | None) -> str | None:
        """Its last lines, or all. The state API reads only those, and the job API always the whole log."""
        release = RayRelease.parse(str(self._get(("api", "version")).body.get("ray_version", "")))
        if release and release >= _PLAIN_FILES_FROM:
            query = {"submission_id": job_id, "node_id": node_id, "lines": str(most_lines or -1)}
            return self._get(("api", "v0", "logs", "file"), query, is_text=True).body.get("text")
        whole = self._get(("api", "jobs", job_id, "logs")).body.get("logs")
        if not isinstance(whole, str):
            return None
        return "\n".join(whole.split("\n")[-most_lines - 1 :]) if most_lines else whole

    def _get(self, path: tuple[str, ...], query: Query | None = None, *, is_text: bool = False) -> RayReply:
        sync, name = self.sync, self.cluster_name
        live = ObservedCluster.of(sync, sync.get_object(kinds.RAY_CLUSTER, name))
        if not live or not live.status.head.pod_name or not live.dashboard_port:
            is_known = bool(live) or sync.is_missing(kinds.RAY_CLUSTER, name)
            return RayReply(error=f"RayCluster {name} has no head to ask", was_asked=is_known)
        if not self._service_leads_to_the_head(live):
            return RayReply(error=f"Service {live.cluster.head_service_name} does not select the head of {name}")
        auth = live.auth(sync)
        if auth.is_delegated:  # Ray would take our own Kubernetes token, which is not for a user's pod to see
            return RayReply(error=DELEGATED)
        target = "/".join(quote(part, safe="") for part in path)
        if query:
            target += f"?{urlencode(query, doseq=True)}"
        where = (sync.meta.namespace, live.cluster.head_service_name, live.dashboard_port, target)
        token = auth.token(sync)
        reply = sync.facts.ask(AskRay(*where, token, is_text))
        if token and reply.code == 401:  # where Ray's version is unknown we supply a token in any case
            return sync.facts.ask(AskRay(*where, "", is_text))
        return reply

    def _service_leads_to_the_head(self, live: ObservedCluster) -> bool:
        """An ExternalName, or a Service without our selector, could lead to a Ray in another namespace."""
        service = self.sync.get_object(kinds.SERVICE, live.cluster.head_service_name)
        if not service:  # then its name does not resolve
            return True
        return service.spec.get("type") != "ExternalName" and dig(service.spec, "selector", labels.CLUSTER) == live.name


def time_of(milliseconds: object) -> datetime | None:
    """A time as Ray reports it, to the second."""
    if isinstance(milliseconds, int | float) and 0 < milliseconds < 1e14:
        return datetime.fromtimestamp(milliseconds // 1000, UTC)
    return None
