"""The variables that Ray, its autoscaler and users' scripts expect in a Ray pod."""

from metaray.api.raycluster import GroupSpec
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import labels
from metaray.kube.containers import append, append_absent, field_variable, label_variable, variable
from metaray.kube.json import Json

_FOR_SERVE = {
    "RAY_timeout_ms_task_wait_for_death_info": 0,
    "RAY_gcs_server_request_timeout_seconds": 5,
    "RAY_SERVE_KV_TIMEOUT_S": 5,
}


def configure(cluster: Cluster, group: GroupSpec, pod_spec: Json, start_line: str) -> None:
    ray = pod_spec["containers"][0]
    where_the_head_is = [variable("FQ_RAY_IP", cluster.head_host), variable("RAY_IP", cluster.head_service_name)]
    for container in pod_spec.get("initContainers", []):
        append(container, "env", *where_the_head_is)
    append_absent(ray, "env", *cluster.settings.default_container_envs)
    if group.is_head:
        tags = f"kuberay_version=v1.8.0;kuberay_crd={cluster.origin}"
        append(ray, "env", variable("RAY_USAGE_STATS_EXTRA_TAGS", tags))
    else:
        append(ray, "env", *where_the_head_is)
    append(
        ray,
        "env",
        label_variable("RAY_CLUSTER_NAME", labels.CLUSTER),
        field_variable("RAY_CLUSTER_NAMESPACE", "metadata.namespace"),
        field_variable("RAY_CLOUD_INSTANCE_ID", "metadata.name"),
        label_variable("RAY_NODE_TYPE_NAME", labels.GROUP),
        variable("KUBERAY_GEN_RAY_START_CMD", start_line),
    )
    head_host = "127.0.0.1" if group.is_head else cluster.head_host
    defaults = {
        "RAY_PORT": cluster.gcs_port,
        "RAY_ADDRESS": f"{head_host}:{cluster.gcs_port}",
        "RAY_USAGE_STATS_KUBERAY_IN_USE": 1,
        "RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE": 1,
    }
    if cluster.origin == "RayService":
        defaults |= _FOR_SERVE
    append_absent(ray, "env", *(variable(*item) for item in defaults.items()))
