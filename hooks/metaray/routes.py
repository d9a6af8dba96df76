"""Every hook: its route, its parent's kind, and the decision behind it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from metaray.kinds.raycluster.cleanup import label as cleanup_label
from metaray.kinds.raycluster.definition import RayClusterDefinition
from metaray.kinds.rayclusterpool import customize
from metaray.kinds.rayclusterpool.definition import RayClusterPoolDefinition
from metaray.kinds.raycronjob.definition import RayCronJobDefinition
from metaray.kinds.rayjob import decorator
from metaray.kinds.rayjob.cleanup import archive, janitor
from metaray.kinds.rayjob.definition import RayJobDefinition
from metaray.kinds.rayjob.hand_over import transfer
from metaray.kinds.rayservice import head_label
from metaray.kinds.rayservice.definition import RayServiceDefinition
from metaray.kube import kinds, labels
from metaray.kube.kinds import Kind
from metaray.protocol.request import CompositeRequest, DecoratorRequest, Parent
from metaray.protocol.response import Answer, NotNow
from metaray.reconcile import pipeline
from metaray.reconcile.facts import Get
from metaray.reconcile.pipeline import AnyDefinition
from metaray.reconcile.sync import Sync
from metaray.reconcile.validation import Validator

DEFINITIONS: tuple[type[AnyDefinition], ...] = (
    RayClusterDefinition,
    RayJobDefinition,
    RayServiceDefinition,
    RayCronJobDefinition,
    RayClusterPoolDefinition,
)
VALIDATORS: dict[Kind, Validator[Any]] = {definition.kind: definition.validator for definition in DEFINITIONS}


@dataclass(frozen=True)
class Route:
    path: str
    kind: Kind
    hook: Callable[[Sync], Answer]
    summary: str
    is_decorator: bool = False
    needs_live_parent: bool = False
    selector: Mapping[str, str | None] = field(default_factory=dict)
    """The labels of the objects that a decorator is called for. None stands for any value."""
    without: str = ""
    """A label that those objects lack."""
    ignores_status: bool = False
    """Whether a decorator need not be called for a change to the status alone."""
    is_background: bool = False
    """Whether its calls are answered one at a time, so that thousands of them delay no other."""

    def parse(self, body: bytes | bytearray) -> CompositeRequest:
        if self.is_decorator:
            return CompositeRequest(parent=DecoratorRequest.model_validate_json(body).object)
        return CompositeRequest.model_validate_json(body)

    def decide(self, sync: Sync) -> Answer:
        if self.needs_live_parent:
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


def _of_kind(definition: type[AnyDefinition]) -> list[Route]:
    kind = definition.kind
    hooks: dict[str, tuple[Callable[[type[AnyDefinition], Sync], Answer], str]] = {
        "sync": (pipeline.sync_hook, f"The children and status of a {kind.name}")
    }
    if definition.has_finalizer:
        hooks["finalize"] = (pipeline.finalize_hook, f"Clean up after a deleted {kind.name}")
    if kind in (kinds.RAY_CLUSTER, kinds.RAY_JOB):  # their controllers call `finalize` only until they are upgraded
        summary = f"Clean up after a deleted {kind.name}, or release a finalizer that a living one does not need"
        hooks["release"] = (partial(pipeline.sync_hook, may_release=True), summary)
    return [
        Route(f"/{kind.name.lower()}/{name}", kind, partial(hook, definition), summary, needs_live_parent=True)
        for name, (hook, summary) in hooks.items()
    ]


ROUTES = {
    route.path: route
    for route in (
        *(route for definition in DEFINITIONS for route in _of_kind(definition)),
        Route(
            "/rayjob/expire",
            kinds.RAY_JOB,
            decorator.decide,
            "Label a RayJob that has expired, has settled or waits for a pool",
            is_decorator=True,
            without=labels.SETTLED,
        ),
        Route(
            "/rayjob/history",
            kinds.RAY_JOB,
            decorator.decide,
            "The same for a settled RayJob, in a queue of its own",
            is_decorator=True,
            selector={labels.SETTLED: None},
            is_background=True,
        ),
        Route(
            "/rayjob/archive",
            kinds.JOB,
            archive.decide,
            "Label the submitter of a settled RayJob",
            is_decorator=True,
            selector=archive.SELECTOR,
            without=labels.ARCHIVED,
        ),
        Route(
            "/raycluster/label",
            kinds.RAY_CLUSTER,
            cleanup_label.decide,
            "Label a RayCluster that needs a finalizer",
            is_decorator=True,
            ignores_status=True,
        ),
        Route(
            "/rayservice/head",
            kinds.POD,
            head_label.decide,
            "Label a head whose Serve proxy answers",
            is_decorator=True,
            selector=head_label.SELECTOR,
        ),
        Route("/janitor/sync", kinds.JANITOR, janitor.sweep, "Delete the RayJobs that are due"),
        Route("/rayclusterpool/customize", kinds.RAY_CLUSTER_POOL, customize.related, "What else a pool watches"),
        Route(
            "/raycluster/hand-over",
            kinds.RAY_CLUSTER,
            transfer.decide,
            "Move a pool's cluster to its job",
            is_decorator=True,
            selector=transfer.SELECTOR,
        ),
    )
}
