"""The Job that ends when a cluster that traffic has left has finished its requests."""

import shlex
from dataclasses import dataclass
from datetime import datetime

from metaray.kinds.raycluster.helpers import helper_jobs, helper_pods
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice import sender_job
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import containers, kinds, labels
from metaray.kube.json import compact, json_object
from metaray.protocol.objects import Object
from metaray.reconcile.facts import ReadLog
from metaray.reconcile.sync import Sync

_RETRIES = 20
"""Its program never gives up, so only a lost pod counts."""


@dataclass(frozen=True)
class Report:
    requests: int | None = None
    """None where they could not be counted."""
    obstacle: str = ""
    """Why they could not."""


def name_for(cluster: ObservedCluster) -> str:
    return sender_job.name_for(cluster, "drain")


def want(rayservice: RayService, cluster: ObservedCluster, not_before: datetime) -> None:
    sync, name = rayservice.sync, name_for(cluster)
    if sync.children.has(kinds.JOB, name):
        rayservice.draft.hold(kinds.JOB, name)
    elif cluster.dashboard_address:
        driver = ["python", "-c", program("finish_requests"), str(not_before.timestamp())]
        order = {
            "address": cluster.dashboard_address,
            "name": f"metaray-drain-{cluster.name}",
            "entrypoint": shlex.join(driver),
        }
        command = containers.python(sync.settings.shell, program("dashboard", "await_requests"), compact(order))
        label_set = rayservice.child_labels | {labels.HELPER_OF: cluster.name}
        auth = cluster.auth(sync)
        job = helper_jobs.small_job(sync, name, label_set, cluster.cluster, auth, command, backoffLimit=_RETRIES)
        rayservice.draft.want(job, f"RayCluster {cluster.name} is to finish its requests")


def has_succeeded(sync: Sync, cluster: ObservedCluster) -> bool:
    job = sync.children.get(kinds.JOB, name_for(cluster))
    return bool(job and helper_pods.has_succeeded(sync, job))


def report(sync: Sync, cluster: ObservedCluster) -> Report:
    name = name_for(cluster)
    job = sync.children.get(kinds.JOB, name)
    if not cluster.dashboard_address:
        return Report(obstacle="Its head Service has no port named dashboard")
    if not job:
        return Report(obstacle=f"Job {name}, which counts them, does not exist yet")
    if job.true_condition("Failed"):
        return Report(obstacle=f"Job {name}, which counts them, has failed")
    if stuck := helper_pods.why_not_running(sync, job):
        return Report(obstacle=stuck.message)
    return _last_line(sync, job)


def _last_line(sync: Sync, job: Object) -> Report:
    pod = next((pod for pod in helper_pods.of_job(sync, job) if pod.is_running), None)
    log = sync.facts.ask(ReadLog(sync.meta.namespace, pod.name, helper_pods.container_of(job), 1)) if pod else None
    line = json_object(log or "")
    if isinstance(line.get("requests"), int):
        return Report(line["requests"])
    return Report(obstacle=str(line.get("error") or f"Job {job.name}, which counts them, has not reported yet"))
