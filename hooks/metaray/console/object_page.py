"""What the page of one object shows. It reads no Secret, and of a spec it shows no variable."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from metaray.api.rayclusterpool import RayClusterPoolStatus
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus
from metaray.api.rayservice import RayServiceStatus
from metaray.clients.blocking import Api
from metaray.clients.errors import Unreadable
from metaray.console import attempts_chart, commands
from metaray.console.inventory import KINDS
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Object, mappings, time_in
from metaray.view import details, owner_tree
from metaray.view.details import Detail
from metaray.view.explanation import explain
from metaray.view.output import driver_log
from metaray.view.overview import Row, row_of
from metaray.view.owner_tree import Resource
from metaray.view.state import is_well, shown_children, state_of

_LOG_LINES, _EVENTS, _RUNS = 300, 50, 20


@dataclass(frozen=True)
class Event:
    uid: str
    time: datetime | None
    is_warning: bool
    reason: str
    message: str


@dataclass(frozen=True)
class Branch:
    resource: Resource
    state: str
    is_well: bool
    has_a_page: bool
    children: list["Branch"]
    more_ready_pods: int


@dataclass(frozen=True)
class ObjectPage:
    row: Row
    owner: tuple[Kind, str] | None
    verdict: str
    crashes: list[Detail]
    tree: Branch
    events: list[Event] | None
    """None if the user may not read them."""
    commands: dict[str, str]
    own: Json
    """What only its kind has."""


def of(api: Api, kind: Kind, name: str, flags: list[str]) -> ObjectPage | None:
    if not (found := api.get(kind, api.namespace, name)):
        return None
    root, now = owner_tree.below(api, kind, found), datetime.now(UTC)
    if shared := _shared_cluster(api, root):
        root.borrow(shared)
    owner = next((k for k in KINDS.values() if root.meta.controller and root.meta.controller.kind == k.name), None)
    return ObjectPage(
        row_of(kind, found),
        (owner, root.meta.controller.name) if owner and root.meta.controller else None,
        str(explain(root, now)),
        list(details.crashed_container(api, root)),
        _branch(root),
        _events(api, root),
        commands.of(root, flags),
        _OWN[kind](api, root, now),
    )


def _shared_cluster(api: Api, root: Resource) -> Resource | None:
    name = dig(root.json, "spec", "clusterSelector", labels.CLUSTER)
    try:
        found = api.get(kinds.RAY_CLUSTER, api.namespace, name) if name else None
    except Unreadable as error:
        if error.code != 403:
            raise
        return None
    return owner_tree.below(api, kinds.RAY_CLUSTER, found) if found else None


def _branch(resource: Resource) -> Branch:
    state, children = state_of(resource), shown_children(resource)
    hidden = len(resource.children) - len(children)
    return Branch(
        resource, state, is_well(state), resource.kind in KINDS.values(), list(map(_branch, children)), hidden
    )


def _events(api: Api, root: Resource) -> list[Event] | None:
    """The latest first. Within one second, their names give the order."""
    try:
        found = api.list(kinds.EVENT, api.namespace, fields=f"involvedObject.uid={root.meta.uid}")
    except Unreadable as error:
        if error.code != 403:
            raise
        return None
    found.sort(key=lambda event: (_time_of(event), event["metadata"]["name"]), reverse=True)
    return [
        Event(
            e["metadata"]["uid"],
            time_in(_time_of(e)),
            e.get("type") == "Warning",
            e.get("reason", ""),
            e.get("message", ""),
        )
        for e in found[:_EVENTS]
    ]


def _time_of(event: Json) -> str:
    return str(event.get("lastTimestamp") or event["metadata"].get("creationTimestamp"))


def _rows(root: Resource, kind: Kind) -> list[Row]:
    return [row_of(kind, child.json) for child in root.children if child.kind is kind]


def _of_job(api: Api, root: Resource, now: datetime) -> Json:
    job = Object.model_validate(root.json)
    status, selector = RayJobStatus.from_stored(job.status), job.spec.get("clusterSelector") or {}
    try:
        log, refusal = api.run(driver_log.last_lines(api.reader, job, _LOG_LINES)), ""
    except Unreadable as error:
        log, refusal = "", str(error)
    return {
        "entrypoint": job.spec.get("entrypoint", ""),
        "pool": selector.get(labels.POOL) and (kinds.RAY_CLUSTER_POOL, selector[labels.POOL]),
        "status": status,
        "chart": attempts_chart.of(status.attempts, now, has_own_cluster=not selector),
        "log": log,
        "refusal": refusal,
    }


def _of_cluster(api: Api, root: Resource, now: datetime) -> Json:
    groups = []
    for group in mappings(dig(root.json, "spec", "workerGroupSpecs")):
        pods = [pod for pod in root.pods() if pod.metadata.labels.get(labels.GROUP) == group.get("groupName")]
        groups.append({"name": group.get("groupName"), "pods": len(pods), "ready": sum(pod.is_ready for pod in pods)})
    return {"groups": groups}


def _of_pool(api: Api, root: Resource, now: datetime) -> Json:
    status = RayClusterPoolStatus.from_stored(root.json.get("status") or {})
    spares = [row for row in _rows(root, kinds.RAY_CLUSTER) if row.name not in status.holders]
    limit = dig(root.json, "spec", "maxClusters")
    return {"status": status, "spares": spares, "limit": limit, "job": kinds.RAY_JOB, "cluster": kinds.RAY_CLUSTER}


def _of_service(api: Api, root: Resource, now: datetime) -> Json:
    status = RayServiceStatus.from_stored(root.json.get("status") or {})
    return {
        "status": status,
        "is_upgrading": status.is_condition_true("UpgradeInProgress"),
        "cluster": kinds.RAY_CLUSTER,
    }


def _of_cron_job(api: Api, root: Resource, now: datetime) -> Json:
    return {
        "status": RayCronJobStatus.from_stored(root.json.get("status") or {}),
        "schedule": " ".join(filter(None, (dig(root.json, "spec", key) for key in ("schedule", "timeZone")))),
        "runs": _rows(root, kinds.RAY_JOB)[::-1][:_RUNS],
    }


_OWN: dict[Kind, Callable[[Api, Resource, datetime], Json]] = {
    kinds.RAY_CLUSTER: _of_cluster,
    kinds.RAY_JOB: _of_job,
    kinds.RAY_CLUSTER_POOL: _of_pool,
    kinds.RAY_SERVICE: _of_service,
    kinds.RAY_CRON_JOB: _of_cron_job,
}
