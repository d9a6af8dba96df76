"""Which spares get a Job that builds the runtime environment, and when that goes."""

from metaray.kinds.rayclusterpool import build_job
from metaray.kinds.rayclusterpool.pool import Pool, has_ready_pods
from metaray.kube import kinds, labels


def provide(pool: Pool) -> None:
    sync, draft = pool.sync, pool.draft
    jobs = [job.metadata for job in sync.children.of(kinds.JOB).values()]
    for spare in pool.spares:
        cluster = pool.observed(spare)
        if not cluster or not has_ready_pods(cluster):  # the request may only be behind
            for job in jobs:
                if job.labels.get(labels.HELPER_OF) == spare.name:
                    draft.hold(kinds.JOB, job.name)
        elif build_job.find(sync, cluster):
            draft.hold(kinds.JOB, build_job.name_for(cluster))
        elif build_job.is_needed(cluster) and cluster.dashboard_address:
            draft.want(build_job.manifest(sync, cluster), f"it builds the runtime environment of {spare.name}")
    draft.drop_unwanted(kinds.JOB, "its spare has gone, or has other pods now")
