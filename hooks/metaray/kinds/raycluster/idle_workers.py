"""The workers of a RayService that are unready only because they hold no Serve replica.

A worker's readiness probe asks its Serve proxy, so that the Service sends it requests only while it can take them. But
Ray starts a proxy only beside a replica. So Ray is asked whether such a worker is alive, and whether it has one.
"""

from dataclasses import dataclass, field

from metaray.api.causes import Cause, Wait
from metaray.kinds.raycluster.dashboard import Dashboard
from metaray.kinds.raycluster.pods import losses
from metaray.kinds.raycluster.pods.owned import OwnedPods
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template import probes
from metaray.kinds.raycluster.validation import MAX_PODS
from metaray.kube.json import Json, dig
from metaray.protocol.objects import mappings
from metaray.protocol.pod import Pod
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_POLL_SECONDS, _EAGER_POLL_SECONDS = 10, 2
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class IdleWorkers:
    names: list[str] = field(default_factory=list)
    others: Wait | None = None
    """Why other workers are unready, where Ray knows that better than their pods do."""


def find(sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, earlier: list[str]) -> IdleWorkers:
    groups = {group.name for group in cluster.spec.worker_group_specs if probes.asks_the_proxy(cluster, group)}
    unready = [pod for pod in owned.workers if pod.group in groups and owned.stays(pod) and _only_ray_is_unready(pod)]
    if not unready or not owned.head or not owned.head.is_running:
        return IdleWorkers()
    dashboard = Dashboard(sync, cluster.name)
    nodes, serve = dashboard.state("nodes", limit=MAX_PODS, state="ALIVE"), dashboard.serve_applications()
    if nodes is None or serve.code != 200:
        draft.poll_after(_EAGER_POLL_SECONDS)
        if draft.run_timer("RaySilent", _PATIENCE_SECONDS).has_run_out:
            return IdleWorkers()
        return IdleWorkers(sorted(pod.name for pod in unready if pod.name in earlier))
    in_use = _nodes_with_replicas(serve.body)
    alive = {node.get("node_ip") for node in nodes}
    serving = {node.get("node_ip") for node in nodes if node.get("node_id") in in_use}
    idle = sorted(pod.name for pod in unready if pod.status.pod_ip in alive - serving)
    draft.poll_after(_POLL_SECONDS if len(idle) == len(unready) else _EAGER_POLL_SECONDS)
    probed = {group.name for group in cluster.spec.worker_group_specs if probes.gets_our_startup_probe(cluster, group)}
    have_joined = [pod for pod in unready if pod.group in probed and pod.ray and pod.ray.started]
    if lost := min((pod.name for pod in have_joined if pod.status.pod_ip not in alive), default=None):
        return IdleWorkers(idle, Wait(Cause.POD_NOT_READY, f"Pod {lost} runs, but Ray has lost its node"))
    awaited = min((pod.name for pod in unready if pod.status.pod_ip in serving), default=None)
    if awaited and not draft.run_timer("ServeProxy", _PATIENCE_SECONDS).has_run_out:
        return IdleWorkers(idle, Wait(Cause.STARTING, f"Waiting for the Serve proxy in pod {awaited} to answer"))
    return IdleWorkers(idle)


def _only_ray_is_unready(pod: Pod) -> bool:
    if pod.is_ready or not pod.is_running or pod.stuck or losses.has_lost_its_node(pod):
        return False
    ray = pod.ray
    return all(not each.stopped and (each is ray or each.ready) for each in pod.status.container_statuses)


def _nodes_with_replicas(answer: Json) -> set[str]:
    """A proxy may fail its probe while the replica beside it starts or stops."""
    return {
        str(replica.get("node_id"))
        for application in _values(answer.get("applications"))
        for deployment in _values(dig(application, "deployments"))
        for replica in mappings(dig(deployment, "replicas"))
        if replica.get("state") == "RUNNING"
    }


def _values(mapping: object) -> list[object]:
    return list(mapping.values()) if isinstance(mapping, dict) else []
