"""Finds the head pod of a job, a cluster or a service, and the container in which Ray runs there."""

from dataclasses import dataclass

from metaray.api.rayclusterpool import RayClusterPoolStatus
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus
from metaray.clients.context import Context
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import containers, kinds
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import first_name
from metaray.protocol.pod import Pod
from metaray.reconcile.facts import Get
from metaray.view import explanation, lookup, state
from metaray.view.commands import Command, Commands, present_cluster
from metaray.view.owner_tree import Resource

KINDS = (kinds.RAY_JOB, kinds.RAY_CLUSTER, kinds.RAY_SERVICE)


class NoHead(lookup.Missing):
    """The object exists, and has no head in which a command could run now."""


@dataclass(frozen=True)
class Head:
    cluster: str
    pod: Pod
    container: Json
    """Ray's, as the live pod has it."""


async def find(reader: Kubernetes, kind: Kind, namespace: str, name: str) -> Head:
    """Its Ray container runs, but need not be ready. Raises `NoHead`, any other `lookup.Missing`, or `Unreadable`."""
    root = Resource.of(kind, await lookup.find(reader, kind, namespace, name))
    if kind not in KINDS:
        raise _has_none_of_its_own(root, reader.context)
    cluster_name = present_cluster(root)
    cluster = root.json
    if kind is not kinds.RAY_CLUSTER:
        cluster = await reader.get(Get(kinds.RAY_CLUSTER, namespace, cluster_name)) or {}
    if not cluster:
        raise _lacks_a_head(root, root, reader.context)
    found = await reader.get(Get(kinds.POD, namespace, dig(cluster, "status", "head", "podName") or ""))
    if not found:
        raise _lacks_a_head(root, Resource.of(kinds.RAY_CLUSTER, cluster), reader.context)
    pod = Pod.model_validate(found)
    pod.container_in_spec = first_name(dig(cluster, "spec", "headGroupSpec", "template", "spec", "containers"))
    if not pod.is_running or (pod.ray and pod.ray.stopped):
        raise _does_not_run(root, pod, reader.context)
    container = containers.main_container(found["spec"], pod.metadata.applied_container or pod.container_in_spec)
    return Head(cluster_name, pod, container)


def _has_none_of_its_own(root: Resource, context: Context) -> NoHead:
    status, namespace = state.status_of(root), root.meta.namespace
    clause = f"{root.title} has no head of its own"
    listing = (Command("See which there are", context.command("metaray", "list", namespace=namespace)),)
    if isinstance(status, RayCronJobStatus) and status.active:
        return NoHead(clause, f"Name one of its jobs, such as rayjob/{status.active[-1].get('name')}", listing)
    if isinstance(status, RayClusterPoolStatus):
        return NoHead(clause, "Name a job that runs on it, or one of its clusters", listing)
    return NoHead(clause, "Name one of its jobs, when one runs", listing)


def _lacks_a_head(root: Resource, lacking: Resource, context: Context) -> NoHead:
    """`lacking` is the object itself if it has no cluster, and otherwise that cluster."""
    status = state.status_of(root)
    if isinstance(status, RayJobStatus) and status.is_finished:
        advice = "To keep a job's cluster for a while, set shutdownAfterJobFinishes and ttlSecondsAfterFinished"
        output = _about(root, context, "Print its output", "logs")
        return NoHead(f"{root.title} has ended, and its head is gone", advice, (output, _why(root, context)))
    explained = explanation.of(lacking, state.status_of(lacking))
    steps = Commands(lacking, context).towards(explained.step, None)
    return NoHead(f"{root.title} has no head now", str(explained), (*steps, _why(root, context)))


def _does_not_run(root: Resource, pod: Pod, context: Context) -> NoHead:
    reason = "Try again when it has started"
    if pod.is_dead:
        reason = pod.failure
    elif pod.stuck:
        reason = pod.stuck.message
    return NoHead(f"the head of {root.title}, pod {pod.name}, does not run", reason, (_why(root, context),))


def _why(root: Resource, context: Context) -> Command:
    return _about(root, context, "Explain it", "why")


def _about(root: Resource, context: Context, purpose: str, verb: str) -> Command:
    return Command(purpose, context.command("metaray", verb, root.title.lower(), namespace=root.meta.namespace))
