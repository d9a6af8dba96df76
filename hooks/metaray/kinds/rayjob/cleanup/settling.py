"""A finished job with nothing left to do, which then costs no sync, no read and no finalizer.

Its hook says so in `status.settledHash`. A decorator then labels it, and its controller no longer selects it. The label
comes off again when the job is edited or loses its status.
"""

from metaray.kinds.rayjob.attempt import final_record
from metaray.kinds.rayjob.cleanup import deletion, download
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import kinds
from metaray.kube.json import digest
from metaray.protocol.objects import Meta, Object


def hash_of(job: Meta) -> str:
    """Of all that could give a finished job new work."""
    return digest([job.generation, job.annotations, bool(deletion.foreign_controller(job))])


def is_settled(job: Object) -> bool:
    return job.status.get("settledHash") == hash_of(job.metadata)


def has_nothing_left(rayjob: RayJob) -> bool:
    if not final_record.is_due(rayjob) or not _has_only_ended_jobs(rayjob):
        return False
    if download.is_pending(rayjob.validated.spec, rayjob.stored) or deletion.is_to_come(rayjob):
        return False
    return final_record.exists(rayjob)


def confirm_children(rayjob: RayJob) -> None:
    """Goes on only if the request lacks no child, since none would wake the job afterwards."""
    sync = rayjob.sync
    for kind in filter(sync.controller.manages, sync.fixed_names):
        sync.confirm_all(kind)
    if rayjob.source.is_child and rayjob.status.ray_cluster_name:
        sync.confirm_named(kinds.RAY_CLUSTER, [], [rayjob.status.ray_cluster_name])


def _has_only_ended_jobs(rayjob: RayJob) -> bool:
    children = rayjob.sync.children
    if any(children.of(kind) for kind in kinds.CHILDREN[kinds.RAY_JOB] if kind is not kinds.JOB):
        return False
    return all(job.true_condition("Complete", "Failed") for job in children.of(kinds.JOB).values())
