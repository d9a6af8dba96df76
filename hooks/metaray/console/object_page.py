"""What the page of each kind needs beside the view. Of a spec it shows no variable."""

from collections.abc import Callable

from metaray.api.rayclusterpool import RayClusterPoolStatus
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus
from metaray.api.rayservice import RayServiceStatus
from metaray.console import attempts_chart
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.view import activity_report, capacity, evidence, explanation, state, versions
from metaray.view.capacity import PoolSize
from metaray.view.object_view import ObjectView
from metaray.view.owner_tree import Resource

_MOST_EVENTS = 50


def values(view: ObjectView) -> Json:
    root = view.tree.resource
    return {
        "kinds": kinds,
        "owner": _owner(root),
        "most_events": _MOST_EVENTS,
        "is_handled": explanation.is_handled(state.status_of(root)),
        "own": _OWN[root.kind](view, root),
    }


def _owner(root: Resource) -> tuple[Kind, str] | None:
    controller = root.meta.controller
    if not controller:
        return None
    return next(((kind, controller.name) for kind in kinds.RAY if kind.name == controller.kind), None)


def _knows(view: ObjectView, kind: Kind) -> bool:
    return not any(gap.subject == kind.plural and not gap.is_stale for gap in view.gaps)


def _of_job(view: ObjectView, root: Resource) -> Json:
    status = RayJobStatus.from_stored(root.json.get("status") or {})
    selector = dig(root.json, "spec", "clusterSelector") or {}
    return {
        "entrypoint": dig(root.json, "spec", "entrypoint"),
        "pool": selector.get(labels.POOL),
        "status": status,
        "activity": activity_report.topics(view.activity, view.time),
        "forgotten": evidence.forgotten_attempts(status),
        "chart": attempts_chart.of(status.attempts, view.time, has_own_cluster=not selector),
    }


def _of_cluster(view: ObjectView, root: Resource) -> Json:
    return {"groups": capacity.worker_groups(root, knows_pods=_knows(view, kinds.POD))}


def _of_pool(view: ObjectView, root: Resource) -> Json:
    status = RayClusterPoolStatus.from_stored(root.json.get("status") or {})
    size = PoolSize.of(root)
    return {
        "status": status,
        "spares": [row for row in view.tree.summaries_of(kinds.RAY_CLUSTER) if row.name not in status.holders],
        "desired": max(size.desired_spares, status.spare),
        "limit": size.limit,
        "front": [job for place, job in enumerate(status.queue, 1) if job.position == place],
    }


def _of_service(view: ObjectView, root: Resource) -> Json:
    status = RayServiceStatus.from_stored(root.json.get("status") or {})
    return {
        "status": status,
        "is_upgrading": status.is_condition_true("UpgradeInProgress"),
        "versions": versions.listed(status),
    }


def _of_cron_job(view: ObjectView, root: Resource) -> Json:
    return {
        "status": RayCronJobStatus.from_stored(root.json.get("status") or {}),
        "schedule": " ".join(filter(None, (dig(root.json, "spec", key) for key in ("schedule", "timeZone")))),
        "runs": [run.summary for run in reversed(view.tree.shown) if run.summary],
    }


_OWN: dict[Kind, Callable[[ObjectView, Resource], Json]] = {
    kinds.RAY_CLUSTER: _of_cluster,
    kinds.RAY_JOB: _of_job,
    kinds.RAY_CLUSTER_POOL: _of_pool,
    kinds.RAY_SERVICE: _of_service,
    kinds.RAY_CRON_JOB: _of_cron_job,
}
