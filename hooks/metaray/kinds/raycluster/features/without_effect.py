"""KubeRay's alpha features that need an admission webhook, or that do nothing there either. They are only reported."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.kinds.raycluster.features.base import Feature
from metaray.kinds.raycluster.raycluster import Cluster


def ignored(cluster: Cluster) -> Iterator[Problem]:
    for index, group in enumerate(cluster.spec.worker_group_specs):
        if group.label_refs:
            why = "has no effect, since it needs an admission webhook. Give the group fixed labels instead"
            yield Problem(("workerGroupSpecs", index, "labelRefs"), why)
    options = cluster.spec.gcs_fault_tolerance_options
    if options and options.active_passive_head_options and options.active_passive_head_options.enabled:
        path = ("gcsFaultToleranceOptions", "activePassiveHeadOptions")
        yield Problem(path, "has no effect: the cluster has one head, as under KubeRay")
    if cluster.settings.node_event_forwarder.enabled or cluster.settings.gate("RayNodeEventForwarder"):
        why = "has no effect: RayNodeEventForwarder is not implemented. Read the Events of the nodes themselves"
        yield Problem(("settings", "nodeEventForwarder"), why)


FEATURE = Feature(ignored=ignored)
