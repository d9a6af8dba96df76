"""The one client of Ray: GETs to a cluster's dashboard, for the hooks and for the commands."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from yarl import URL

from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.raycluster.ray_release import RayRelease
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.protocol.objects import mappings
from metaray.protocol.pod import Pod
from metaray.reconcile.ask_agent import AskAgent
from metaray.reconcile.facts import AskRay, List, RayReply
from metaray.reconcile.lookup import Lookup

DELEGATED = "the cluster checks callers with Kubernetes, so only its submitter can read the job"
_PLAIN_FILES_FROM = RayRelease(2, 45)
"""An older Ray mixes marks and its own errors into a log file that it sends."""
_STATE_LIMIT = 10_000
"""The state API looks at no more entries than this."""

Query = Mapping[str, str | list[str]]


@dataclass(frozen=True)
class Listing:
    entries: list[Json]
    is_whole: bool


@dataclass(frozen=True)
class Counts:
    by_state: dict[str, int]
    is_whole: bool
    """If not, there are at least so many."""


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
        listing = self.listing(resource, detail=detail, limit=limit, **filters)
        return listing.entries if listing else None

    def listing(self, resource: str, /, *, detail: bool, limit: int, **filters: str) -> Listing | None:
        """The same, and whether those are all."""
        query = {"limit": str(limit), "detail": str(int(detail)), **_filtered_by(filters)}
        answer = dig(self._get(("api", "v0", resource), query).body, "data", "result")
        found = dig(answer, "result")
        return Listing(mappings(found), _is_whole(answer, len(found))) if isinstance(found, list) else None

    def counts(self, resource: str, /, **filters: str) -> Counts | None:
        """How many `tasks` or `actors` with these values are in each state. None where Ray does not say."""
        answer = dig(self._get(("api", "v0", resource, "summarize"), _filtered_by(filters)).body, "data", "result")
        by_name = dig(answer, "result", "node_id_to_summary", "cluster", "summary")
        if not isinstance(by_name, dict):
            return None
        total: Counter[str] = Counter()
        for states in mappings([dig(entry, "state_counts") for entry in by_name.values()]):
            total.update({state: count for state, count in states.items() if isinstance(count, int)})
        return Counts(dict(total), _is_whole(answer, total.total()))

    def node_summaries(self) -> list[Json] | None:
        """What the agent on each node has last measured. None where Ray does not say."""
        found = dig(self._get(("nodes",), {"view": "summary"}).body, "data", "summary")
        return mappings(found) if isinstance(found, list) else None

    def log_end(self, agent: str, file_name: str, last_bytes: int) -> RayReply:
        """From the agent at a URL that Ray has given. Only one in a pod of this cluster is asked."""
        live = self._live()
        try:
            address, port = URL(agent).host, URL(agent).explicit_port
        except ValueError:
            address = port = None
        if not live or not address or not port:
            return RayReply(error="Ray does not say where that agent is")
        pod = self._pod_at(live, address)
        if not pod:
            return RayReply(error=f"no pod of RayCluster {live.name} has the address {address[:50]}")
        where = (self.sync.meta.namespace, live.cluster.head_service_name, port, f"logs/{quote(file_name, safe='')}")
        return self._ask(live, AskAgent(*where, pod=pod, address=address, last_bytes=last_bytes))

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
        live = self._live()
        if not live or not live.status.head.pod_name or not live.dashboard_port:
            is_known = bool(live) or sync.is_missing(kinds.RAY_CLUSTER, name)
            return RayReply(error=f"RayCluster {name} has no head to ask", was_asked=is_known)
        if not self._service_leads_to_the_head(live):
            return RayReply(error=f"Service {live.cluster.head_service_name} does not select the head of {name}")
        target = "/".join(quote(part, safe="") for part in path)
        if query:
            target += f"?{urlencode(query, doseq=True)}"
        where = (sync.meta.namespace, live.cluster.head_service_name, live.dashboard_port, target)
        return self._ask(live, AskRay(*where, is_text=is_text))

    def _ask(self, live: ObservedCluster, question: AskRay) -> RayReply:
        auth = live.auth(self.sync)
        if auth.is_delegated:  # Ray would take our own Kubernetes token, which is not for a user's pod to see
            return RayReply(error=DELEGATED)
        token = auth.token(self.sync)
        reply = self.sync.facts.ask(replace(question, token=token))
        if token and reply.code == 401:  # where Ray's version is unknown we supply a token in any case
            return self.sync.facts.ask(question)
        return reply

    def _live(self) -> ObservedCluster | None:
        return ObservedCluster.of(self.sync, self.sync.get_object(kinds.RAY_CLUSTER, self.cluster_name))

    def _pod_at(self, live: ObservedCluster, address: str) -> str:
        """Most drivers run in the head, which spares a list of all the pods."""
        head = self.sync.get(kinds.POD, live.status.head.pod_name)
        if head and dig(head, "status", "podIP") == address:
            found = [head]
        else:
            found = self.sync.facts.ask(List(kinds.POD, self.sync.meta.namespace, f"{labels.CLUSTER}={live.name}"))
        own = (pod for pod in map(Pod.model_validate, found) if pod.metadata.labels.get(labels.CLUSTER) == live.name)
        return next((pod.name for pod in own if pod.is_running and pod.status.pod_ip == address), "")

    def _service_leads_to_the_head(self, live: ObservedCluster) -> bool:
        """An ExternalName, or a Service without our selector, could lead to a Ray in another namespace."""
        service = self.sync.get_object(kinds.SERVICE, live.cluster.head_service_name)
        if not service:  # then its name does not resolve
            return True
        return service.spec.get("type") != "ExternalName" and dig(service.spec, "selector", labels.CLUSTER) == live.name


def _filtered_by(filters: dict[str, str]) -> Query:
    return {
        "filter_keys": list(filters),
        "filter_predicates": ["="] * len(filters),
        "filter_values": list(filters.values()),
    }


def _is_whole(answer: Json, received: int) -> bool:
    """The state API loses entries at three steps: it drops old ones, looks at only so many, and sends only so many."""
    total, looked_at, matching = (answer.get(key) for key in ("total", "num_after_truncation", "num_filtered"))
    if not (isinstance(total, int) and isinstance(looked_at, int) and isinstance(matching, int)):
        return False
    return total <= looked_at < _STATE_LIMIT and matching <= received and not answer.get("warnings")


def time_of(milliseconds: object) -> datetime | None:
    """A time as Ray reports it, to the second."""
    if isinstance(milliseconds, int | float) and 0 < milliseconds < 1e14:
        return datetime.fromtimestamp(milliseconds // 1000, UTC)
    return None
