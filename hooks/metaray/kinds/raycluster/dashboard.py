"""GETs to a cluster's dashboard."""

from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.protocol.objects import mappings
from metaray.reconcile.facts import AskRay, RayReply
from metaray.reconcile.sync import Sync


def ask(sync: Sync, cluster_name: str, *path: str, **query: str | list[str]) -> RayReply:
    return _ask(sync, cluster_name, path, query, is_text=False)


def job(sync: Sync, cluster_name: str, job_id: str) -> RayReply:
    return ask(sync, cluster_name, "api", "jobs", job_id)


def time_of(milliseconds: object) -> datetime | None:
    """A time as Ray reports it, to the second."""
    if isinstance(milliseconds, int | float) and 0 < milliseconds < 1e14:
        return datetime.fromtimestamp(milliseconds // 1000, UTC)
    return None


def state(
    sync: Sync, cluster_name: str, resource: str, /, *, detail: bool = False, limit: int = 100, **filters: str
) -> list[Json] | None:
    """Entries of Ray's state API whose fields have these values. None where Ray does not say."""
    query: dict[str, str | list[str]] = {"limit": str(limit), "detail": str(int(detail)), "filter_keys": list(filters)}
    query |= {"filter_predicates": ["="] * len(filters), "filter_values": list(filters.values())}
    found = dig(ask(sync, cluster_name, "api", "v0", resource, **query).body, "data", "result", "result")
    return mappings(found) if isinstance(found, list) else None


def driver_log(sync: Sync, cluster_name: str, job_id: str, node_id: str, lines: int) -> str | None:
    """Its last lines, or with -1 all. The job API has only the whole log, so the state API is asked first."""
    query = {"submission_id": job_id, "node_id": node_id, "lines": str(lines)}
    reply = _ask(sync, cluster_name, ("api", "v0", "logs", "file"), query, is_text=True)
    if reply.code != 200:
        return None
    text = str(reply.body.get("text", ""))
    may_be_marked = text.startswith(("0", "1"))  # an older Ray puts 1 before each chunk, and 0 before an error
    if may_be_marked and isinstance(
        whole := ask(sync, cluster_name, "api", "jobs", job_id, "logs").body.get("logs"), str
    ):
        return "".join(whole.splitlines(keepends=True)[-max(lines, 0) :])
    return text


def _ask(
    sync: Sync, cluster_name: str, path: tuple[str, ...], query: Mapping[str, str | list[str]], *, is_text: bool
) -> RayReply:
    """The address and the token come from live objects, never from the request."""
    live = ObservedCluster.of(sync, sync.get_object(kinds.RAY_CLUSTER, cluster_name))
    if not live or not live.status.head.pod_name or not (port := live.dashboard_port):
        is_known = bool(live) or sync.is_missing(kinds.RAY_CLUSTER, cluster_name)
        return RayReply(error=f"RayCluster {cluster_name} has no head to ask", was_asked=is_known)
    if not _leads_to_the_head(sync, live):
        return RayReply(error=f"Service {live.cluster.head_service_name} does not select the head of {cluster_name}")
    auth = live.auth(sync)
    if auth.is_delegated:  # Ray would take our own Kubernetes token, which is not for a user's pod to see
        return RayReply(error=DELEGATED)
    where = (
        sync.meta.namespace,
        live.cluster.head_service_name,
        port,
        "/".join(quote(part, safe="") for part in path) + (f"?{urlencode(query, doseq=True)}" if query else ""),
    )
    token = auth.token(sync)
    reply = sync.facts.ask(AskRay(*where, token, is_text))
    # Where Ray's version is unknown we supply a token in any case, and a Ray without auth refuses it.
    return sync.facts.ask(AskRay(*where, "", is_text)) if token and reply.code == 401 else reply


def _leads_to_the_head(sync: Sync, live: ObservedCluster) -> bool:
    """An ExternalName, or a Service without our selector, could lead to a Ray in another namespace."""
    service = sync.get_object(kinds.SERVICE, live.cluster.head_service_name)
    if not service:  # then its name does not resolve
        return True
    return service.spec.get("type") != "ExternalName" and dig(service.spec, "selector", labels.CLUSTER) == live.name


DELEGATED = "the cluster checks callers with Kubernetes, so only its submitter can read the job"
