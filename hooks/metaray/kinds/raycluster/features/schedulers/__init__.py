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
from metaray.kube import kinds
from metaray.protocol.request import Controller
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

NO_POD_GROUP = Wait(Cause.CREATING, "Waiting for the scheduler's PodGroup")

_BY_NAME = {"volcano": Volcano(), "yunikorn": YuniKorn(), "kai-scheduler": Kai(), "scheduler-plugins": Plugins()}


def of(cluster: Cluster, controller: Controller) -> Scheduler:
    if cluster.settings.batch_scheduler:
        return _BY_NAME[cluster.settings.batch_scheduler]
    if not cluster.settings.gate("KubernetesWAS"):
        return Scheduler()
    return NativeV3() if controller.lists(kinds.WORKLOAD_V3) else Native()


def problems(cluster: Cluster) -> Iterator[Problem]:
    return of(cluster, Controller()).problems(cluster)


def missing_crds(cluster: Cluster, controller: Controller) -> Iterator[Problem]:
    for kind in map(kinds.kind_of, of(cluster, controller).gang(cluster)):
        if not controller.manages(kind):
            yield Problem((), f"needs the batch scheduler's {kind.key}. {INSTALL_IT}")


def configure(pod: RayPod) -> None:
    of(pod.cluster, pod.sync.controller).mark(pod.cluster, pod.group.name, pod.json)


def provide_gang(sync: Sync, draft: Draft, cluster: Cluster) -> Wait | None:
    """Asks for the objects that describe the gang."""
    exist = []
    is_idle = cluster.spec.is_suspended and not sync.children.pods  # a terminating pod still needs its room
    gang = [] if is_idle else of(cluster, sync.controller).gang(cluster)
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
