"""Batch schedulers, which place a cluster's pods together. One of them serves the whole installation."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.kinds.raycluster.features.base import INSTALL_IT, Feature, RayPod
from metaray.kinds.raycluster.features.schedulers.base import Scheduler
from metaray.kinds.raycluster.features.schedulers.native import Native, NativeV3
from metaray.kinds.raycluster.features.schedulers.simple import Kai, Plugins
from metaray.kinds.raycluster.features.schedulers.volcano import Volcano
from metaray.kinds.raycluster.features.schedulers.yunikorn import YuniKorn
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, labels
from metaray.protocol.pod import Pod
from metaray.protocol.request import Controller
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

NO_POD_GROUP = Wait(Cause.CREATING, "Waiting for the scheduler's PodGroup")
_NOT_A_GANG = "Some pods are not in the batch scheduler's gang. Until those are gone, new pods do not join it either"

_BY_NAME = {"volcano": Volcano(), "yunikorn": YuniKorn(), "kai-scheduler": Kai(), "scheduler-plugins": Plugins()}


def of(cluster: Cluster, controller: Controller) -> Scheduler:
    if cluster.settings.batch_scheduler:
        return _BY_NAME[cluster.settings.batch_scheduler]
    if not cluster.settings.gate("KubernetesWAS"):
        return Scheduler()
    return NativeV3() if controller.lists(kinds.WORKLOAD_V3) else Native()


def _in_charge(sync: Sync, cluster: Cluster) -> Scheduler:
    """A gang that lacks some of the cluster's pods could never be complete. So new pods go the way of those."""
    scheduler = of(cluster, sync.controller)
    return Scheduler() if _has_outsiders(sync, cluster, scheduler) else scheduler


def _has_outsiders(sync: Sync, cluster: Cluster, scheduler: Scheduler) -> bool:
    outsiders = (pod for pod in sync.children.pods.values() if scheduler.leaves_out(cluster, pod.metadata))
    return any(pod.is_alive and labels.CLUSTER in pod.metadata.labels for pod in outsiders)


def problems(cluster: Cluster) -> Iterator[Problem]:
    return of(cluster, Controller()).problems(cluster)


def missing_crds(cluster: Cluster, controller: Controller) -> Iterator[Problem]:
    for kind in map(kinds.kind_of, of(cluster, controller).gang(cluster)):
        if not controller.manages(kind):
            yield Problem((), f"needs the batch scheduler's {kind.key}. {INSTALL_IT}")


def configure(pod: RayPod) -> None:
    _in_charge(pod.sync, pod.cluster).mark(pod.cluster, pod.group.name, pod.json)


def why_unplaced(sync: Sync, draft: Draft, cluster: Cluster, unready: list[Pod]) -> Wait | None:
    unplaced = [pod for pod in unready if not pod.is_scheduled]
    if not unplaced or any(pod.is_gated for pod in unplaced):
        return None
    return _in_charge(sync, cluster).why_unplaced(sync, draft, cluster, unplaced)


def provide_gang(sync: Sync, draft: Draft, cluster: Cluster) -> Wait | None:
    """Asks for the objects that describe the gang."""
    exist = []
    is_idle = cluster.spec.is_suspended and not sync.children.pods  # a terminating pod still needs its room
    gang = [] if is_idle else _in_charge(sync, cluster).gang(cluster)
    if _has_outsiders(sync, cluster, of(cluster, sync.controller)):
        draft.event("NotAGang", _NOT_A_GANG, is_warning=True, is_standing=True)
    for child in gang:
        kind = kinds.kind_of(child)
        observed = sync.children.get(kind, child["metadata"]["name"])
        applied = observed.metadata.last_applied if observed else None
        if observed and applied and not kind.in_place and applied.get("spec") != child["spec"]:
            draft.drop(kind, observed.metadata, "the gang's size has changed")
            exist.append(False)
        else:
            exist.append(draft.provide(child, "the scheduler places the pods as a gang"))
    for kind in kinds.GANGS:
        draft.drop_unwanted(kind, "the cluster is suspended" if is_idle else "the cluster is no longer a gang")
    return None if all(exist) else NO_POD_GROUP


FEATURE = Feature(problems=problems, missing_crds=missing_crds, children=provide_gang, configure=configure)
