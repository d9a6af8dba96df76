"""RayCluster: a head and groups of workers."""

from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import RayClusterSpec, RayClusterStatus
from metaray.kinds.raycluster import child_names, idle_workers
from metaray.kinds.raycluster import status as reports
from metaray.kinds.raycluster.cleanup import idle_finalizer, label, redis
from metaray.kinds.raycluster.features import fault_tolerance
from metaray.kinds.raycluster.pods import rolling_update
from metaray.kinds.raycluster.pods.owned import OwnedPods
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.reconcile import converge
from metaray.kinds.raycluster.status import NotReady
from metaray.kinds.raycluster.validation import VALIDATOR
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.reconcile import last_update_time
from metaray.reconcile.definition import Cleanup, Definition
from metaray.reconcile.sync_errors import Refusal
from metaray.reconcile.validation import sentence


class RayClusterDefinition(Definition[RayClusterSpec, RayClusterStatus]):
    kind = kinds.RAY_CLUSTER
    status_model = RayClusterStatus
    validator = VALIDATOR
    is_derived = staticmethod(child_names.is_derived)

    _not_ready: NotReady | None = None

    def needs_finalizer(self) -> bool:
        return label.is_needed(self.sync)

    def reconcile(self) -> Wait | None:
        sync, draft, status = self.sync, self.draft, self.status
        owned = OwnedPods(sync, draft, self.stored)
        if not self.validated.valid_spec:
            owned.commit(None, status)
            status.idle_workers = []
            reports.report_pods(sync, owned, self.stored.head.service_name, status)
            message = f"The spec is invalid, so no pod is changed. {sentence(self.validated.problems)}"
            self._not_ready = NotReady("ValidationFailed", Wait(Cause.INVALID_SPEC, message))
            return self._not_ready.wait
        cluster = Cluster(sync.meta, self.validated.valid_spec, sync.settings)
        obstacle = converge(sync, draft, cluster, owned, status)
        reports.report_spec(sync, cluster, owned, status)
        update = rolling_update.report(sync, cluster, owned, status)
        owned.commit(cluster, status)
        reports.report_pods(sync, owned, cluster.head_service_name, status)
        idle = idle_workers.find(sync, draft, cluster, owned, self.stored.idle_workers)
        status.idle_workers = idle.names
        self._not_ready = obstacle or reports.wait_for_pods(sync, draft, cluster, owned, status, idle.others)
        if update and not obstacle:
            return update
        return self._not_ready.wait if self._not_ready else None

    def finalize(self) -> Cleanup:
        sync, spec = self.sync, self.validated.spec
        if not spec or not spec.head_group_spec.containers:
            return Cleanup()
        cluster = Cluster(sync.meta, spec, sync.settings)
        has_keys = fault_tolerance.uses_redis(cluster) and sync.settings.enable_gcs_ft_redis_cleanup
        for_redis = redis.clean(sync, self.draft, cluster) if has_keys else None
        for_the_finalizer = idle_finalizer.remove(sync, self.draft, cluster)
        return Cleanup.after(for_redis or for_the_finalizer)

    def report_refusal(self, refusal: Refusal | None) -> None:
        reports.report_refusal(self.sync, refusal, self.status)

    def summarize(self, wait: Wait | None, refusal: Refusal | None) -> None:
        not_ready = self._not_ready
        if refusal and refusal.change.action == "Create":
            not_ready = NotReady(refusal.reason, refusal.wait)
        reports.report_state(self.sync, not_ready, self.status)

    def summarize_deletion(self, wait: Wait) -> None:
        super().summarize_deletion(wait)
        self.status.state, self.status.reason = "", wait.message

    def status_as_stored(self) -> Json:
        return last_update_time.stamped(self.sync, self.status)
