"""The wait for the operator's pods, which ends as soon as one of them cannot start."""

import time
from collections.abc import Iterator

from metaray.clients.blocking import DEPLOYMENT
from metaray.install import controllers
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.protocol.pod import ContainerStatus, Pod
from tools.installer.cluster import Cluster
from tools.installer.errors import InstallError
from tools.installer.releases import Installation

_REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets")
_REVISION, _HASH = "deployment.kubernetes.io/revision", "pod-template-hash"
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_CRASHES = 3
"""Fewer can mend themselves, as when the proxy starts before DNS knows the hooks."""
_QUIET_SECONDS = 15
"""Until then, a warning is likely to pass."""
_IMAGE_VALUES = {"install": "wheel", "certificate": "proxy"}
"""The values under which a container's image is, unless they have its name."""


def failing_pods(cluster: Cluster, namespace: str) -> list[str]:
    pods = map(Pod.model_validate, cluster.api.list(kinds.POD, namespace, labels.COMPONENT))
    return [pod.name for pod in pods if failure_of(pod)]


def wait(cluster: Cluster, installation: Installation, seconds: int) -> None:
    namespace, start = installation.release.namespace, time.monotonic()
    told: set[str] = set()
    while True:
        deployments = cluster.api.list(DEPLOYMENT, namespace, labels.COMPONENT)
        unfinished = [deployment for deployment in deployments if not _is_rolled_out(deployment)]
        awaited = [f"deployment/{deployment['metadata']['name']}" for deployment in unfinished]
        if not awaited and _has_been_called(cluster, installation):
            return
        pods = [pod for deployment in unfinished for pod in _new_pods(cluster, deployment)]
        for failure in (*map(_refusal_of, unfinished), *map(failure_of, pods)):
            if failure:
                raise InstallError(failure)
        waited = time.monotonic() - start
        if waited >= min(_QUIET_SECONDS, seconds):
            for warning in _warnings(cluster, namespace, pods):
                if warning not in told:
                    told.add(warning)
                    cluster.say(warning)
        if waited >= seconds:
            what = " and ".join(awaited) or "Metacontroller's first call of the hooks"
            describe = cluster.context.command("kubectl", "describe", "pods", namespace=namespace)
            raise InstallError(f"gave up on {what} after {seconds} s. See: {describe}")
        time.sleep(1)


def failure_of(pod: Pod) -> str:
    """Why it cannot start, and what to do."""
    for container in pod.status.init_container_statuses:
        if failure := _container_failure(container, crashes=0):
            return f"the pod {pod.name} cannot start. {failure}"
    for container in pod.status.container_statuses:
        if failure := _container_failure(container, _CRASHES):
            return f"the pod {pod.name} cannot start. {failure}"
    return ""


def _container_failure(container: ContainerStatus, crashes: int) -> str:
    name, waiting = container.name, container.state.waiting
    if waiting and waiting.reason in _PULL_FAILURES:
        advice = f"To use a mirror, add --set {_IMAGE_VALUES.get(name, name)}.image.repository=…"
        if name == "hooks":
            advice = "Check that you have pushed it, and the value hooks.imagePullSecrets"
        return f"The image of its container {name} cannot be pulled: {waiting.message}\n{advice}"
    if waiting and waiting.reason in ("CreateContainerConfigError", "CreateContainerError"):
        return f"Its container {name} cannot be created: {waiting.message}"
    ended = container.state.terminated or container.last_state.terminated
    if container.ready or not ended or not ended.exit_code or container.restart_count < crashes:
        return ""
    lines = [f"Its container {name} has ended with code {ended.exit_code} ({ended.reason}):"]
    lines += [f"  {line}" for line in ended.message.strip().splitlines()[-6:]]
    if name == "install":
        lines.append("The pods need a package index that they can reach: see --index-url and --index-secret")
    return "\n".join(lines)


def _is_observed(deployment: Json) -> bool:
    return bool(dig(deployment, "status", "observedGeneration") == deployment["metadata"]["generation"])


def _is_rolled_out(deployment: Json) -> bool:
    counts = {dig(deployment, "status", key) or 0 for key in ("replicas", "updatedReplicas", "availableReplicas")}
    return _is_observed(deployment) and counts == {deployment["spec"]["replicas"]}


def _has_been_called(cluster: Cluster, installation: Installation) -> bool:
    """The Janitor gets its status from the hooks' first answer."""
    name = f"metaray{controllers.suffix(installation.watch_namespace)}"
    return bool(dig(cluster.api.get(kinds.JANITOR, "", name), "status"))


def _refusal_of(deployment: Json) -> str:
    """Such as that of a quota, or of an admission policy."""
    for condition in dig(deployment, "status", "conditions") or []:
        if _is_observed(deployment) and (condition["type"], condition["status"]) == ("ReplicaFailure", "True"):
            return f"Kubernetes refuses the pods of {deployment['metadata']['name']}: {condition['message']}"
    return ""


def _new_pods(cluster: Cluster, deployment: Json) -> Iterator[Pod]:
    """Those of its present template. An earlier one's may fail for a reason that has been mended since."""
    if not _is_observed(deployment):
        return
    metadata = deployment["metadata"]
    selector = f"{labels.COMPONENT}={metadata['labels'][labels.COMPONENT]}"
    for replica_set in cluster.api.list(_REPLICA_SET, metadata["namespace"], selector, metadata_only=True):
        if dig(replica_set, "metadata", "annotations", _REVISION) == dig(metadata, "annotations", _REVISION):
            of_template = f"{selector},{_HASH}={replica_set['metadata']['labels'][_HASH]}"
            pods = map(Pod.model_validate, cluster.api.list(kinds.POD, metadata["namespace"], of_template))
            yield from (pod for pod in pods if not pod.metadata.is_terminating)


def _warnings(cluster: Cluster, namespace: str, pods: list[Pod]) -> Iterator[str]:
    """What holds pods up and may pass, such as the lack of a node. A probe fails at every start."""
    unready = {pod.metadata.uid: pod.name for pod in pods if not pod.is_ready}
    for event in cluster.api.list(kinds.EVENT, namespace, fields="type=Warning"):
        name = unready.get(dig(event, "involvedObject", "uid"))
        if name and event.get("reason") != "Unhealthy":
            yield f"The pod {name} waits: {event.get('message', '')}"
