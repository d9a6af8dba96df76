"""What the page of one object shows. It reads no Secret, and of a spec it shows no variable."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from metaray.api.rayclusterpool import RayClusterPoolStatus
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus
from metaray.api.rayservice import RayServiceStatus
from metaray.console import attempts_chart
from metaray.console.inventory import KINDS
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Object, mappings
from metaray.view import commands, summary
from metaray.view.events import Event
from metaray.view.evidence import Detail
from metaray.view.object_view import ObjectView
from metaray.view.owner_tree import Resource
from metaray.view.summary import Summary, is_well, shown_children, state_of

_RUNS = 20
_THAT_RUN = (*kinds.RAY, kinds.JOB, kinds.POD)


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
    row: Summary
    owner: tuple[Kind, str] | None
    verdict: str
    crashes: list[Detail]
    tree: Branch
    events: list[Event] | None
    """None if the user may not read them."""
    commands: dict[str, str]
    own: Json
    """What only its kind has."""


def of(view: ObjectView, flags: list[str]) -> ObjectPage:
    root = view.tree
    owner = next((k for k in KINDS.values() if root.meta.controller and root.meta.controller.kind == k.name), None)
    return ObjectPage(
        view.summary,
        (owner, root.meta.controller.name) if owner and root.meta.controller else None,
        str(view.explanation),
        [view.crash] if view.crash else [],
        _branch(root),
        view.events.value if view.events else None,
        commands.of(root, flags),
        _OWN[root.kind](view, root, view.time),
    )


def _branch(resource: Resource) -> Branch:
    resource = replace(resource, children=[child for child in resource.children if child.kind in _THAT_RUN])
    state, children = state_of(resource), shown_children(resource)
    hidden = len(resource.children) - len(children)
    return Branch(
        resource, state, is_well(state), resource.kind in KINDS.values(), list(map(_branch, children)), hidden
    )


def _rows(root: Resource, kind: Kind) -> list[Summary]:
    return [summary.of(kind, child.json) for child in root.children if child.kind is kind]


def _of_job(view: ObjectView, root: Resource, now: datetime) -> Json:
    job = Object.model_validate(root.json)
    status, selector = RayJobStatus.from_stored(job.status), job.spec.get("clusterSelector") or {}
    log = view.output.value if view.output else ""
    refusal = view.output.error if view.output else ""
    return {
        "entrypoint": job.spec.get("entrypoint", ""),
        "pool": selector.get(labels.POOL) and (kinds.RAY_CLUSTER_POOL, selector[labels.POOL]),
        "status": status,
        "chart": attempts_chart.of(status.attempts, now, has_own_cluster=not selector),
        "log": log,
        "refusal": refusal,
    }


def _of_cluster(view: ObjectView, root: Resource, now: datetime) -> Json:
    groups = []
    for group in mappings(dig(root.json, "spec", "workerGroupSpecs")):
        pods = [pod for pod in root.pods() if pod.metadata.labels.get(labels.GROUP) == group.get("groupName")]
        groups.append({"name": group.get("groupName"), "pods": len(pods), "ready": sum(pod.is_ready for pod in pods)})
    return {"groups": groups}


def _of_pool(view: ObjectView, root: Resource, now: datetime) -> Json:
    status = RayClusterPoolStatus.from_stored(root.json.get("status") or {})
    spares = [row for row in _rows(root, kinds.RAY_CLUSTER) if row.name not in status.holders]
    limit = dig(root.json, "spec", "maxClusters")
    return {"status": status, "spares": spares, "limit": limit, "job": kinds.RAY_JOB, "cluster": kinds.RAY_CLUSTER}


def _of_service(view: ObjectView, root: Resource, now: datetime) -> Json:
    status = RayServiceStatus.from_stored(root.json.get("status") or {})
    return {
        "status": status,
        "is_upgrading": status.is_condition_true("UpgradeInProgress"),
        "cluster": kinds.RAY_CLUSTER,
    }


def _of_cron_job(view: ObjectView, root: Resource, now: datetime) -> Json:
    return {
        "status": RayCronJobStatus.from_stored(root.json.get("status") or {}),
        "schedule": " ".join(filter(None, (dig(root.json, "spec", key) for key in ("schedule", "timeZone")))),
        "runs": _rows(root, kinds.RAY_JOB)[::-1][:_RUNS],
    }


_OWN: dict[Kind, Callable[[ObjectView, Resource, datetime], Json]] = {
    kinds.RAY_CLUSTER: _of_cluster,
    kinds.RAY_JOB: _of_job,
    kinds.RAY_CLUSTER_POOL: _of_pool,
    kinds.RAY_SERVICE: _of_service,
    kinds.RAY_CRON_JOB: _of_cron_job,
}
