"""`historyServerOptions`: the sidecar that collects each pod's logs and events."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.kinds.raycluster import room
from metaray.kinds.raycluster.features.base import Feature, RayPod, gate_problems
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import containers, labels
from metaray.kube.containers import field_variable, label_variable, named, value_of, variable
from metaray.kube.json import Json, present

_NAME = "ray-history-collector"
_PORT = 8084
_EVENTS = ",".join(
    f"{event}_EVENT"
    for event in (
        *("TASK_DEFINITION", "TASK_LIFECYCLE", "ACTOR_TASK_DEFINITION", "TASK_PROFILE"),
        *("DRIVER_JOB_DEFINITION", "DRIVER_JOB_LIFECYCLE", "ACTOR_DEFINITION", "ACTOR_LIFECYCLE"),
        *("NODE_DEFINITION", "NODE_LIFECYCLE"),
    )
)
_RAY_ENV = {
    "RAY_enable_ray_event": "true",
    "RAY_enable_core_worker_ray_event_to_aggregator": "true",
    "RAY_DASHBOARD_AGGREGATOR_AGENT_EVENTS_EXPORT_ADDR": f"http://localhost:{_PORT}/v1/events",
    "RAY_DASHBOARD_AGGREGATOR_AGENT_EXPOSABLE_EVENT_TYPES": _EVENTS,
    "RAY_DASHBOARD_AGGREGATOR_AGENT_PUBLISHER_HTTP_ENDPOINT_EXPOSABLE_EVENT_TYPES": _EVENTS,
}
_OURS = (
    *("POD_IP", "RAY_CLUSTER_NAME", "RAY_CLUSTER_NAMESPACE", "RAY_ROLE"),
    *("EVENTS_PORT", "FQ_RAY_IP", "OWNER_KIND", "OWNER_NAME"),
)
_NEEDS = {"GCS": ["GCS_BUCKET"], "S3": ["S3_REGION"], "ALIYUNOSS": ["OSS_BUCKET", "OSS_ENDPOINT", "OSS_REGION"]}
_AZURE_STRING, _AZURE_URL = "AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_ACCOUNT_URL"
_AZURE_NEEDS = {"connection_string": [_AZURE_STRING], "workload_identity": [_AZURE_URL], "default": [_AZURE_URL]}


def configure(pod: RayPod) -> None:
    cluster, group = pod.cluster, pod.group
    history = cluster.spec.history_server_options
    options = history.collector_options if history else None
    if not options:
        return
    owner = {"OWNER_KIND": labels.ORIGIN_KIND, "OWNER_NAME": labels.ORIGIN_NAME}
    env = [
        field_variable("POD_IP", "status.podIP"),
        label_variable("RAY_CLUSTER_NAME", labels.CLUSTER),
        field_variable("RAY_CLUSTER_NAMESPACE", "metadata.namespace"),
        variable("RAY_ROLE", group.node_type.title()),
        variable("EVENTS_PORT", _PORT),
        variable("FQ_RAY_IP", cluster.head_host),
        *(variable(name, cluster.meta.labels[key]) for name, key in owner.items() if cluster.meta.labels.get(key)),
    ]
    if group.is_head and not named(options.env, "RAY_DASHBOARD_ADDRESS"):
        env.append(variable("RAY_DASHBOARD_ADDRESS", f"http://localhost:{cluster.dashboard_port}"))
    sidecar = {
        "name": _NAME,
        "image": options.image or cluster.settings.collector_image,
        "imagePullPolicy": options.image_pull_policy or "IfNotPresent",
        "env": [*env, *options.env],
        "resources": options.resources or pod.sync.within_limits(room.HISTORY_COLLECTOR),
        **present(securityContext=options.security_context),
    }
    containers.append_absent(pod.ray, "env", *(variable(*item) for item in _RAY_ENV.items()))
    pod.add_sidecar(sidecar)


def problems(cluster: Cluster) -> Iterator[Problem]:
    history, path = cluster.spec.history_server_options, ("historyServerOptions", "collectorOptions")
    if not history:
        return
    yield from gate_problems(cluster, "RayClusterHistoryServer", "historyServerOptions")
    if not history.collector_options:
        return
    for group_path, group in cluster.spec.groups_by_path:
        if named(group.containers, _NAME):
            yield Problem((*group_path, "template", "spec", "containers"), f"cannot include the name {_NAME}")
    env = history.collector_options.env
    yield from (Problem((*path, "env"), f"cannot set {name}") for name in _OURS if named(env, name))
    yield from (Problem((*path, "env"), f"must set {name}") for name in _lacking(env))


def _lacking(env: list[Json]) -> list[str]:
    backend = value_of(env, "STORAGE_BACKEND").upper()
    if not backend:
        return ["STORAGE_BACKEND to a literal value"]
    if backend != "AZUREBLOB":
        return [name for name in _NEEDS.get(backend, []) if not named(env, name)]
    mode = value_of(env, "AZURE_STORAGE_AUTH_MODE").lower()
    choices = _AZURE_NEEDS.get(mode, [_AZURE_STRING, _AZURE_URL])
    return [] if any(named(env, name) for name in choices) else [" or ".join(choices)]


FEATURE = Feature(problems=problems, configure=configure)
