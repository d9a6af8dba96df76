"""RayClusterPool: clusters that are started ahead, each for one attempt of one job."""

from metaray.api.causes import Cause, Wait
from metaray.api.rayclusterpool import RayClusterPoolSpec, RayClusterPoolStatus
from metaray.kinds.rayclusterpool import builds, grants, pool, spares
from metaray.kinds.rayclusterpool import status as reports
from metaray.kinds.rayclusterpool.pool import Pool
from metaray.kinds.rayclusterpool.validation import VALIDATOR
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.reconcile.definition import Definition
from metaray.reconcile.sync_errors import Refusal
from metaray.reconcile.validation import sentence

_RESYNC_SECONDS = 20
"""Metacontroller drops an event on a related object while it cannot reach the hooks."""
_COUNTS = ("spare", "ready", "inUse", "queued")


class RayClusterPoolDefinition(Definition[RayClusterPoolSpec, RayClusterPoolStatus]):
    kind = kinds.RAY_CLUSTER_POOL
    has_finalizer = False
    """Its spares go with it, and the clusters in use are no longer its own."""
    status_model = RayClusterPoolStatus
    validator = VALIDATOR
    is_derived = staticmethod(pool.is_derived)

    _pool: Pool
    _is_idle = False

    def reconcile(self) -> Wait | None:
        self._pool = Pool.read(self.sync, self.draft, self.status)
        self.draft.requeue_after(_RESYNC_SECONDS)
        spares.note_serials(self._pool)
        spec = self.validated.valid_spec
        if not spec:
            reports.count(self._pool)
            held = "The pool's spec is invalid, so it makes and gives out no cluster"
            return Wait(Cause.INVALID_SPEC, f"{held}. {sentence(self.validated.problems)}")
        spares.drop_unfit(self._pool, spec)
        builds.provide(self._pool)
        reports.count(self._pool)
        self._is_idle = spares.run_idle_timer(self._pool, spec)
        grants.serve_queue(self._pool, self.stored.last_serial)
        spares.scale(self._pool, spec, 0 if self._is_idle else spec.spare)
        return reports.wait_of(self._pool, spec)

    def summarize(self, wait: Wait | None, refusal: Refusal | None) -> None:
        reports.report_readiness(self._pool, wait, is_idle=self._is_idle)

    def status_as_stored(self) -> Json:
        """With its zeros, which `kubectl get` would otherwise leave blank."""
        return dict.fromkeys(_COUNTS, 0) | self.status.as_json()
