"""Pods that do something to Ray on our behalf. They must run wherever the head does, and be let through to it."""

from copy import deepcopy
from functools import cache
from importlib.resources import files

from metaray.cluster.auth_options import Access
from metaray.cluster.view import Cluster
from metaray.decision.draft import Draft
from metaray.decision.facts import List
from metaray.decision.sync import Sync
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json, dig, json_object, pick, present
from metaray.protocol.objects import Object

_MESH_SWITCHES = {"sidecar.istio.io/inject": ("labels", "false"), "linkerd.io/inject": ("annotations", "disabled")}
_OF_JOB = "batch.kubernetes.io/controller-uid"
_START_SECONDS = 5
SMALL = containers.resources(("50m", "64Mi"), ("500m", "256Mi"))


@cache
def program(*modules: str) -> str:
    """The source of agents as one program. Each may import from those before it, and those imports are left out."""
    lines = (
        line for name in modules for line in files("metaray").joinpath(f"agents/{name}.py").read_text().splitlines()
    )
    ours = ("from metaray.", "from __future__")
    return "\n".join(["from __future__ import annotations", *(ln for ln in lines if ln and not ln.startswith(ours))])


def bare_template(cluster: Cluster, pod_spec: Json) -> Json:
    """A template with a helper's labels. It never has `ray.io/cluster`, which would make it a node to Ray's tools."""
    metadata: Json = {"labels": {**labels.CREATED_BY_OPERATOR, labels.HELPER_OF: cluster.name}, "annotations": {}}
    of_head = cluster.head.template.get("metadata", {})
    for key, (place, off) in _MESH_SWITCHES.items():
        # A sidecar would keep the Job from ending. But a head that asks for the mesh may be reachable only through it.
        metadata[place][key] = of_head.get("labels", {}).get(key) or of_head.get("annotations", {}).get(key) or off
    return {"metadata": metadata, "spec": pod_spec}


def container_like_head(cluster: Cluster, name: str, resources: Json) -> Json:
    inherited = pick(cluster.head.ray_container, "image", "imagePullPolicy", "securityContext")
    return deepcopy({"name": name, **inherited, "resources": resources})


def template_beside_head(cluster: Cluster, container: Json, access: Access) -> Json:
    """A pod for one container. It prefers the head's node, which has the image already."""
    head = {"labelSelector": {"matchLabels": {labels.CLUSTER: cluster.name, labels.NODE_TYPE: "head"}}}
    preference = {"weight": 100, "podAffinityTerm": {**head, "topologyKey": "kubernetes.io/hostname"}}
    inherited = ("imagePullSecrets", "securityContext", "tolerations")
    spec = {
        **deepcopy(pick(cluster.head.pod_spec, *inherited, *(["serviceAccountName"] if access.is_delegated else []))),
        "affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}},
        "restartPolicy": "Never",
        "containers": [container],
    }
    return bare_template(cluster, spec)


def tidy(template: Json) -> Json:
    return {**template, "metadata": present(**template["metadata"])}


def small_job(name: str, marks: Json, cluster: Cluster, access: Access, command: list[str], **limits: int) -> Json:
    container = container_like_head(cluster, "ray-helper", SMALL) | {"command": command}
    template = template_beside_head(cluster, container, access)
    template["metadata"]["labels"] |= marks
    access.grant(template["spec"], container)
    return kinds.JOB.new(name, marks | labels.CREATED_BY_OPERATOR, spec={**limits, "template": template})


def pod_at_work(sync: Sync, draft: Draft, selector: dict[str, str]) -> str | None:
    """Names a pod that has not ended. No event tells us when it does, since it is not our child."""
    for pod in sync.list_pods(selector):
        if pod.status.phase not in ("Succeeded", "Failed") and not pod.metadata.is_overdue(sync.now):
            draft.wake_in(0.5)
            return f"Waiting for pod {pod.name} to go"
    return None


def trouble(sync: Sync, job: Object) -> str | None:
    """Why a Job's pod does not run: it is stuck, or the API server has refused it."""
    if job.status.get("ready") or sync.seconds_since(job.metadata.creation_timestamp or sync.now) < _START_SECONDS:
        return None
    pods = sorted(sync.list_pods({_OF_JOB: job.metadata.uid}), key=lambda pod: (not pod.is_alive, pod.name))
    if pods:
        return pods[0].trouble or (None if pods[0].is_running else f"Pod {pods[0].name} has not started yet")
    selector = f"involvedObject.uid={job.metadata.uid},reason=FailedCreate"
    events = sync.facts.ask(List(kinds.EVENT, sync.meta.namespace, fields=selector))
    first = min(events, key=lambda event: event["metadata"]["name"], default=None)  # each try has another pod name
    return f"Job {job.name} has no pod: {first.get('message', '')}" if first else None


def last_word(sync: Sync, job: Object) -> Json:
    """What a Job's latest pod left in its termination message."""
    pods = sync.facts.ask(List(kinds.POD, sync.meta.namespace, f"{_OF_JOB}={job.metadata.uid}"))
    ends = filter(None, map(_end_of_first_container, pods))
    return word_in(max(ends, key=lambda end: (bool(end.get("message")), end.get("finishedAt") or ""), default={}))


def word_in(terminated: Json) -> Json:
    text = terminated.get("message") or ""
    return json_object(text) or ({"message": text} if text.strip("{}") else {})


def _end_of_first_container(pod: Json) -> Json | None:
    status = containers.named(dig(pod, "status", "containerStatuses") or [], pod["spec"]["containers"][0]["name"])
    end: Json | None = dig(status, "state", "terminated")
    return end
