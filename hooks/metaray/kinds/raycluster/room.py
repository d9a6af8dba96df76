"""The room that a cluster's pods take, with the containers that we add to them."""

from decimal import Decimal

from metaray.api.raycluster import GroupSpec
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import containers, labels, quantity
from metaray.kube.json import Json
from metaray.kube.quantity import Amounts

AUTOSCALER = containers.resources(("500m", "512Mi"))
HISTORY_COLLECTOR = containers.resources(("50m", "64Mi"), ("200m", "256Mi"))
HEAD_WAITER = containers.resources(("200m", "256Mi"))
CERTIFICATE_WAITER = containers.resources(("50m", "64Mi"))
SUBMITTER = containers.resources(("500m", "200Mi"), ("1", "1Gi"))  # Kueue reserves exactly this
SUBMITTER_NAME = "ray-job-submitter"


def of_group(cluster: Cluster, group: GroupSpec) -> Amounts:
    """For one of its pods, as it is before a LimitRange or a webhook changes it."""
    initial = list(group.pod_spec.get("initContainers", []))
    if cluster.spec.tls_options and cluster.spec.tls_options.enabled:
        initial.insert(0, {"resources": CERTIFICATE_WAITER})
    if not group.is_head and cluster.settings.enable_init_container_injection:
        initial.append({"resources": HEAD_WAITER})
    return of_pod({"initContainers": initial, "containers": [*group.containers, *_sidecars(cluster, group)]})


def of_pod(pod_spec: Json) -> Amounts:
    """The most that it asks for at any time. An init container that is always restarted runs beside all after it."""
    lasting: list[Json] = []
    stages = []
    for container in pod_spec.get("initContainers", []):
        stages.append(quantity.of_containers([*lasting, container]))
        if container.get("restartPolicy") == "Always":
            lasting.append(container)
    stages.append(quantity.of_containers([*lasting, *pod_spec["containers"]]))
    most: Amounts = {}
    for stage in stages:
        for name, number in stage.items():
            most[name] = max(most.get(name, Decimal(0)), number)
    return most


def _sidecars(cluster: Cluster, group: GroupSpec) -> list[Json]:
    spec, settings = cluster.spec, cluster.settings
    sidecars = list(settings.head_sidecar_containers if group.is_head else settings.worker_sidecar_containers)
    if group.is_head and spec.enable_in_tree_autoscaling:
        sidecars.append({"resources": spec.autoscaler_options.as_json().get("resources", AUTOSCALER)})
    if spec.history_server_options and (collector := spec.history_server_options.collector_options):
        sidecars.append({"resources": collector.resources or HISTORY_COLLECTOR})
    if group.is_head and _is_to_get_a_submitter(cluster):
        sidecars.append({"resources": SUBMITTER})
    return sidecars


def _is_to_get_a_submitter(cluster: Cluster) -> bool:
    """A job sizes its gang before it has made its cluster's spec."""
    is_in_the_head = cluster.meta.labels.get(labels.SUBMISSION_MODE) == "SidecarMode"
    return is_in_the_head and not containers.named(cluster.head.containers, SUBMITTER_NAME)
