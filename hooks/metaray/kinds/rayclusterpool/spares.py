"""`spare`, `maxClusters` and `idleTimeoutSeconds`: how many clusters wait, and that they are fit to be used."""

from datetime import timedelta

from metaray.api.causes import Cause
from metaray.api.raycluster import PROVISIONED
from metaray.api.rayclusterpool import RayClusterPoolSpec
from metaray.kinds.raycluster import as_child
from metaray.kinds.raycluster.features import auth_options
from metaray.kinds.rayclusterpool import grants, ray_settings, runtime_env
from metaray.kinds.rayclusterpool.pool import Pool, serial
from metaray.kube import kinds, labels, names
from metaray.kube.json import Json, dig, digest
from metaray.protocol.objects import Meta
from metaray.reconcile import kueue
from metaray.reconcile.timers import RunningTimer

_CREATED_AT_ONCE = 50
_BROKEN, _SLOW, _LONGEST = timedelta(minutes=1), timedelta(minutes=15), timedelta(hours=1)
_BUILDING = timedelta(minutes=30)
"""Ray allows an installation ten minutes, first on the head and then on the workers."""
_CATCHING_UP = timedelta(seconds=30)
_NOT_ITS_FAULT = (Cause.UNSCHEDULABLE, Cause.QUOTA_EXCEEDED)
"""A new cluster would only go to the back of the same line."""


def drop_unfit(pool: Pool, spec: RayClusterPoolSpec) -> None:
    current = _annotations(pool, spec)
    for field, key in (("rayClusterSpec", labels.TEMPLATE_HASH), ("runtimeEnvYAML", labels.RUNTIME_ENV)):
        for spare in [s for s in pool.spares if s.annotations.get(key) != current.get(key)]:
            pool.drop(spare, f"{field} has changed")
            pool.status.replacements = 0
    for spare in [s for s in pool.spares if _was_made_for_another_queue(pool, s)]:
        pool.drop(spare, "the pool is in another of Kueue's queues")
    broken = []
    for spare in pool.spares:
        timers = _run_timers(pool, spare)
        if any(timer.has_run_out for timer in timers) and not grants.is_fit_now(pool, spare):
            broken.append(spare)
    for spare in broken:
        pool.drop(spare, "it has not become ready")
    if broken:
        pool.status.replacements = min(pool.status.replacements + 1, 1000)
    elif pool.spares and all(map(pool.is_ready, pool.spares)):
        pool.status.replacements = 0


def run_idle_timer(pool: Pool, spec: RayClusterPoolSpec) -> bool:
    """Returns whether it has run out. An edit, such as `kubectl scale`, counts as use."""
    sync, status = pool.sync, pool.status
    if pool.queue or pool.holders or spec.idle_timeout_seconds is None:
        status.idle_since = None
        return False
    if not status.idle_since or status.observed_generation != sync.meta.generation:
        status.idle_since = sync.stamp
    due = status.idle_since + timedelta(seconds=spec.idle_timeout_seconds)
    pool.draft.requeue_at(due)
    if sync.now < due:
        return False
    ready = status.condition("Ready")
    if (ready and ready.reason == "Idle") or sync.now < due + _CATCHING_UP:
        return True
    # The operator was away, and has yet to put in the queue the jobs that came meanwhile.
    return pool.draft.run_timer("Idle", _CATCHING_UP.total_seconds()).has_run_out


def scale(pool: Pool, spec: RayClusterPoolSpec, spare: int) -> None:
    """Keeps so many spares, and one more for each job that waits."""
    most = len(pool.clusters) + spare + len(pool.queue) if spec.max_clusters is None else spec.max_clusters
    staying = [c for c in pool.clusters if not c.is_terminating and not pool.draft.drops(kinds.RAY_CLUSTER, c.name)]
    wanted = max(min(spare + len(pool.queue), most - (len(staying) - len(pool.spares))), 0)
    best_first = sorted(pool.spares, key=lambda cluster: (not pool.is_ready(cluster), bool(pool.admission(cluster))))
    for surplus in best_first[wanted:]:
        pool.drop(surplus, "the pool has more spares than it needs")
    count = min(wanted - len(pool.spares), most - len(pool.clusters), _CREATED_AT_ONCE)
    for number in range(1, count + 1):
        pool.draft.want(_manifest(pool, spec, (pool.status.last_serial or 0) + number), "the pool lacks a spare")


def note_serials(pool: Pool) -> None:
    """A pool that has lost its status starts from its age, so as not to repeat the names of clusters that are gone."""
    sync, stored = pool.sync, pool.status.last_serial
    age = int(max(sync.seconds_since(sync.meta.creation_timestamp or sync.now), 0))
    pool.status.last_serial = max([age if stored is None else stored, *map(serial, pool.clusters)])


def _run_timers(pool: Pool, spare: Meta) -> list[RunningTimer]:
    """Those after which a spare is replaced. A first start may take long, since it may wait for a node and an image."""
    cluster = pool.observed(spare)
    if not cluster or pool.admission(spare):  # a new one would lose this one's place in Kueue's queue
        return []
    is_building = pool.is_building(spare)
    wait = pool.not_ready(spare) if is_building else cluster.status.wait
    if not wait or wait.cause is Cause.AWAITING_ADMISSION:
        return []
    if wait.cause is Cause.UNSCHEDULABLE and _waits_its_turn(pool, spare):
        return []
    has_lost_readiness = not is_building and cluster.status.is_condition_true(PROVISIONED)
    limits = {"Starting": _BUILDING if is_building else _SLOW}
    if wait.cause in _NOT_ITS_FAULT:
        limits = {"Unplaced": _SLOW}
    elif wait.cause.needs_a_person or has_lost_readiness:
        limits["Broken"] = _BROKEN
    factor = 2 ** min(max(pool.status.replacements, 0), 10)
    return [
        pool.draft.run_timer(f"{name}/{spare.name}", min(limit * factor, _LONGEST).total_seconds())
        for name, limit in limits.items()
    ]


def _was_made_for_another_queue(pool: Pool, spare: Meta) -> bool:
    """Kueue lets no running cluster change its queue. The live label may be a webhook's."""
    applied = dig(spare.last_applied, "metadata", "labels")
    return bool(applied) and applied.get(labels.KUEUE_QUEUE, "") != kueue.queue_of(pool.sync.meta)


def _waits_its_turn(pool: Pool, spare: Meta) -> bool:
    """A queue lets the oldest pods through first, so a spare that is replaced might never get its turn."""
    if pool.sync.settings.batch_scheduler and not pool.is_building(spare):
        return True
    label = labels.HELPER_OF if pool.is_building(spare) else labels.CLUSTER
    return any(pod.is_gated for pod in pool.sync.list_pods({label: spare.name}))


def _written(pool: Pool) -> Json:
    spec: Json = pool.sync.spec(RayClusterPoolSpec).json["rayClusterSpec"]
    return spec


def _annotations(pool: Pool, spec: RayClusterPoolSpec) -> dict[str, str]:
    """What a spare is made from."""
    return {labels.TEMPLATE_HASH: digest(_written(pool))} | runtime_env.annotations(runtime_env.of_spec(spec))


def _manifest(pool: Pool, spec: RayClusterPoolSpec, number: int) -> Json:
    parent = pool.sync.meta
    name = f"{parent.name}-{names.suffix(f'{parent.uid}/cluster', number)}"
    label_set, annotations = labels.passed_down(parent.labels, parent.annotations)
    label_set |= labels.origin(kinds.RAY_CLUSTER_POOL.name, parent.name) | {
        labels.POOL: parent.name,
        labels.SERIAL: str(number),
    }
    annotations |= _annotations(pool, spec) | {labels.NAME_HASH: digest(name)}
    cluster = ray_settings.added_to(_written(pool), spec.ray_cluster_spec, runtime_env.of_spec(spec))
    return as_child.manifest(name, label_set, annotations, auth_options.with_token_where_possible(cluster))
