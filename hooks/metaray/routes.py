"""Every hook: its route, its parent's kind, and the decision behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from metaray.kinds.raycluster import child_names as cluster_names
from metaray.kinds.raycluster import finalize as cluster_finalize
from metaray.kinds.raycluster import sync as cluster_sync
from metaray.kinds.raycluster import validation as cluster_validation
from metaray.kinds.rayclusterpool import pool
from metaray.kinds.rayclusterpool import sync as pool_sync
from metaray.kinds.rayclusterpool import validation as pool_validation
from metaray.kinds.raycronjob import jobs as cronjob_jobs
from metaray.kinds.raycronjob import sync as cronjob
from metaray.kinds.raycronjob import validation as cronjob_validation
from metaray.kinds.rayjob import child_names as job_names
from metaray.kinds.rayjob import decorator, hand_over, janitor
from metaray.kinds.rayjob import finalize as job_finalize
from metaray.kinds.rayjob import sync as job_sync
from metaray.kinds.rayjob import validation as job_validation
from metaray.kinds.rayservice import child_names as service_names
from metaray.kinds.rayservice import head_label
from metaray.kinds.rayservice import sync as service
from metaray.kinds.rayservice import validation as service_validation
from metaray.kube import kinds
from metaray.kube.kinds import Kind
from metaray.protocol.request import CompositeRequest, DecoratorRequest, Parent
from metaray.protocol.response import Answer, NotNow
from metaray.reconcile import lifecycle
from metaray.reconcile.facts import Get
from metaray.reconcile.lifecycle import Decide
from metaray.reconcile.sync import IsDerived, Sync
from metaray.reconcile.validation import Validator


@dataclass(frozen=True)
class Route:
    path: str
    kind: Kind
    hook: Decide
    summary: str
    is_decorator: bool = False
    needs_live_parent: bool = False
    selector: Mapping[str, str | None] = field(default_factory=dict)
    """The labels of the objects that a decorator is called for. None stands for any value."""

    def parse(self, body: bytes | bytearray) -> CompositeRequest:
        if self.is_decorator:
            return CompositeRequest(parent=DecoratorRequest.model_validate_json(body).object)
        return CompositeRequest.model_validate_json(body)

    def decide(self, sync: Sync) -> Answer:
        if self.needs_live_parent and not sync.facts.offline:
            _use_live_parent(sync, self.kind)
        return self.hook(sync)


def _use_live_parent(sync: Sync, kind: Kind) -> None:
    """The request's copy can be stale, and every answer overwrites the status."""
    seen = sync.meta
    found = sync.facts.ask(Get(kind, seen.namespace, seen.name))
    if not found:
        raise NotNow("the parent is gone")
    live = Parent.model_validate(found)
    meta = live.metadata
    if (meta.uid, meta.generation, meta.deletion_timestamp) != (seen.uid, seen.generation, seen.deletion_timestamp):
        raise NotNow("the request's parent is stale")
    sync.parent = live


def _of_kind(kind: Kind, on_sync: Decide, on_finalize: Decide, is_derived: IsDerived) -> list[Route]:
    sync, finalize = lifecycle.hooks(on_sync, on_finalize, is_derived)
    prefix = f"/{kind.name.lower()}"
    return [
        Route(f"{prefix}/sync", kind, sync, f"The children and status of a {kind.name}", needs_live_parent=True),
        Route(f"{prefix}/finalize", kind, finalize, f"Clean up after a deleted {kind.name}", needs_live_parent=True),
    ]


VALIDATORS: dict[Kind, Validator[Any]] = {
    kinds.RAY_CLUSTER: cluster_validation.VALIDATOR,
    kinds.RAY_JOB: job_validation.VALIDATOR,
    kinds.RAY_SERVICE: service_validation.VALIDATOR,
    kinds.RAY_CRON_JOB: cronjob_validation.VALIDATOR,
    kinds.RAY_CLUSTER_POOL: pool_validation.VALIDATOR,
}

ROUTES = {
    route.path: route
    for route in (
        *_of_kind(kinds.RAY_CLUSTER, cluster_sync.decide, cluster_finalize.decide, cluster_names.is_derived),
        *_of_kind(kinds.RAY_JOB, job_sync.decide, job_finalize.decide, job_names.is_derived),
        Route(
            "/rayjob/expire",
            kinds.RAY_JOB,
            decorator.decide,
            "Label a RayJob that has expired or waits for a pool",
            is_decorator=True,
        ),
        *_of_kind(kinds.RAY_SERVICE, service.decide, service.finalize, service_names.is_derived),
        *_of_kind(kinds.RAY_CRON_JOB, cronjob.decide, cronjob.finalize, cronjob_jobs.is_derived),
        Route(
            "/rayservice/head",
            kinds.POD,
            head_label.decide,
            "Label a head whose Serve proxy answers",
            is_decorator=True,
            selector=head_label.SELECTOR,
        ),
        Route("/janitor/sync", kinds.JANITOR, janitor.sweep, "Delete the RayJobs that are due"),
        _of_kind(kinds.RAY_CLUSTER_POOL, pool_sync.decide, pool_sync.leave_to_the_collector, pool.is_derived)[0],
        Route("/rayclusterpool/customize", kinds.RAY_CLUSTER_POOL, pool_sync.related, "What else a pool watches"),
        Route(
            "/raycluster/hand-over",
            kinds.RAY_CLUSTER,
            hand_over.decide,
            "Move a pool's cluster to its job",
            is_decorator=True,
            selector=hand_over.SELECTOR,
        ),
    )
}
