"""A RayService during one decision: its spec, the status so far, and its clusters."""

from dataclasses import dataclass
from functools import cached_property

from metaray.api.causes import Wait
from metaray.api.rayservice import ClusterUpgradeOptions, RayServiceSpec, RayServiceStatus, ServingStatus
from metaray.api.serve_versions import ServeVersion
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice.release import Release
from metaray.kube import kinds, labels
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

INCREMENTAL = "NewClusterWithIncrementalUpgrade"


@dataclass
class RayService:
    sync: Sync
    draft: Draft
    spec: RayServiceSpec
    stored: RayServiceStatus
    """The status as the API server has it."""
    status: RayServiceStatus
    goal: Release | None = None
    """The version that is to have the traffic: the spec's or, once that is taken back, the last one that served."""
    waiting: Wait | None = None
    """What keeps the goal from serving."""
    active_trouble: Wait | None = None
    """What else is wrong with the cluster that has the traffic."""

    @property
    def name(self) -> str:
        return self.sync.meta.name

    @property
    def child_labels(self) -> dict[str, str]:
        return labels.origin("RayService", self.name)

    @property
    def active(self) -> ServingStatus:
        return self.status.active_service_status

    @property
    def pending(self) -> ServingStatus:
        return self.status.pending_service_status

    @property
    def spec_version(self) -> ServeVersion | None:
        return self.status.version(self.status.spec_version)

    @cached_property
    def clusters(self) -> dict[str, ObservedCluster]:
        """The clusters that exist and are not on their way out."""
        children = self.sync.children.of(kinds.RAY_CLUSTER).values()
        observed = (ObservedCluster.of(self.sync, child) for child in children if not child.metadata.is_terminating)
        return {cluster.name: cluster for cluster in observed if cluster}

    def cluster_of(self, serving: ServingStatus) -> ObservedCluster | None:
        return self.clusters.get(serving.ray_cluster_name)

    @property
    def incremental(self) -> ClusterUpgradeOptions | None:
        strategy = self.spec.upgrade_strategy
        is_on = strategy.type == INCREMENTAL and self.sync.settings.gate("RayServiceIncrementalUpgrade")
        return strategy.cluster_upgrade_options if is_on else None

    @property
    def upgrades(self) -> bool:
        """Whether a changed cluster spec gets a new cluster."""
        chosen = self.spec.upgrade_strategy.type
        if not chosen:
            is_asked_for = self.spec.upgrade_strategy.serve_config_update == "NewCluster"
            return is_asked_for or self.sync.settings.enable_zero_downtime
        return chosen == "NewCluster" or bool(self.incremental)

    @property
    def is_rolling_back(self) -> bool:
        return self.status.is_condition_true("RollbackInProgress")

    def promote(self) -> None:
        new, old = self.pending.ray_cluster_name, self.active.ray_cluster_name
        self.draft.note(f"Switch traffic to RayCluster {new}: it answers")
        message = f"RayCluster {new} serves, in place of {old}" if old else f"RayCluster {new} serves"
        self.draft.event("SwitchedTraffic", message)
        self.pending.has_had_traffic = self.pending.is_repair = False
        self.status.active_service_status, self.status.pending_service_status = self.pending, ServingStatus()

    def abandon(self, reason: str) -> None:
        name = self.pending.ray_cluster_name
        self.draft.note(f"Abandon RayCluster {name}: {reason}")
        self.draft.event("AbandonedRayCluster", f"RayCluster {name} will not serve: {reason}")
        self.status.pending_service_status = ServingStatus()
        self.status.clear_condition("RollbackInProgress")
