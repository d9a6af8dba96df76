"""Pods that do something to Ray on our behalf. They must run wherever the head does, and be let through to it."""

from copy import deepcopy

from metaray.kinds.raycluster.ray_auth import RayAuth
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json, pick, present
from metaray.reconcile.sync import Sync

_MESH_SWITCHES = {"sidecar.istio.io/inject": ("labels", "false"), "linkerd.io/inject": ("annotations", "disabled")}
_INHERITED = ("imagePullSecrets", "securityContext", "hostUsers", "tolerations", "priorityClassName")
SMALL = containers.resources(("50m", "64Mi"), ("500m", "256Mi"))


def bare_template(cluster: Cluster, pod_spec: Json) -> Json:
    """A template with a helper's labels. It never has `ray.io/cluster`, which would make it a node to Ray's tools."""
    metadata: Json = {"labels": {**labels.CREATED_BY_OPERATOR, labels.HELPER_OF: cluster.name}, "annotations": {}}
    of_head = cluster.head.template.get("metadata", {})
    for key, (place, off) in _MESH_SWITCHES.items():
        # A sidecar would keep the Job from ending. But a head that asks for the mesh may be reachable only through it.
        metadata[place][key] = of_head.get("labels", {}).get(key) or of_head.get("annotations", {}).get(key) or off
    return {"metadata": metadata, "spec": pod_spec}


def tidy(template: Json) -> Json:
    return {**template, "metadata": present(**template["metadata"])}


def container_like_head(sync: Sync, cluster: Cluster, name: str, resources: Json) -> Json:
    inherited = pick(cluster.head.ray_container, "image", "imagePullPolicy", "securityContext")
    return deepcopy({"name": name, **inherited, "resources": sync.within_limits(resources)})


def template_beside_head(cluster: Cluster, container: Json) -> Json:
    """A pod for one container. It prefers the head's node, which has the image already.

    The head's ServiceAccount brings its pull secrets and, on OpenShift, its security constraints. Its token stays out.
    """
    head = {"labelSelector": {"matchLabels": {labels.CLUSTER: cluster.name, labels.NODE_TYPE: "head"}}}
    preference = {"weight": 100, "podAffinityTerm": {**head, "topologyKey": "kubernetes.io/hostname"}}
    platform = pick(cluster.head.pod_spec.get("nodeSelector", {}), "kubernetes.io/arch", "kubernetes.io/os")
    spec = {
        **deepcopy(pick(cluster.head.pod_spec, *_INHERITED)),
        **present(serviceAccountName=cluster.head_account, nodeSelector=platform),
        "automountServiceAccountToken": False,
        "affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}},
        "restartPolicy": "Never",
        "containers": [container],
    }
    return bare_template(cluster, spec)


def small_job(
    sync: Sync, name: str, label_set: Json, cluster: Cluster, auth: RayAuth, command: list[str], **limits: int
) -> Json:
    container = container_like_head(sync, cluster, "ray-helper", SMALL) | {"command": command}
    template = template_beside_head(cluster, container)
    template["metadata"]["labels"] |= label_set
    auth.grant(template["spec"], container)
    return kinds.JOB.new(name, label_set | labels.CREATED_BY_OPERATOR, spec={**limits, "template": template})
