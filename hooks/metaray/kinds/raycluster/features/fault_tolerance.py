"""`gcsFaultToleranceOptions`, and the older annotations that turn it on."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.cluster_options import GcsFaultToleranceOptions, RedisCredential
from metaray.kinds.raycluster.features.base import Feature, RayPod
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube.containers import append, append_absent, env_entry, value_of, variable
from metaray.kube.json import Json

ENABLED = "ray.io/ft-enabled"
PREFIX_ANNOTATION = "ray.io/external-storage-namespace"
PREFIX_VARIABLE, ADDRESS_VARIABLE = "RAY_external_storage_namespace", "RAY_REDIS_ADDRESS"
_FIXED_PREFIX_VARIABLE = "METARAY_FIXED_STORAGE_NAMESPACE"
_HEAD_ENV = ("headGroupSpec", "template", "spec", "containers", 0, "env")
_HEAD_PARAMS = ("headGroupSpec", "rayStartParams")


def is_on(cluster: Cluster) -> bool:
    return cluster.spec.gcs_fault_tolerance_options is not None or cluster.has_true_annotation(ENABLED)


def uses_redis(cluster: Cluster) -> bool:
    options = cluster.spec.gcs_fault_tolerance_options
    return is_on(cluster) and not (options and options.backend == "rocksdb")


def start_params(cluster: Cluster) -> dict[str, str]:
    """Flags that take the credentials from the environment. The quotes keep a password with spaces in one piece."""
    options = cluster.spec.gcs_fault_tolerance_options
    if options:
        return {name.lower().replace("_", "-"): f'"${name}"' for name in _credentials(options)}
    if is_on(cluster) and env_entry(cluster.head.ray_container, "REDIS_PASSWORD"):
        return {"redis-password": cluster.head.ray_start_params.get("redis-password", '"$REDIS_PASSWORD"')}
    return {}


def configure(pod: RayPod) -> None:
    cluster, group, ray = pod.cluster, pod.group, pod.ray
    annotations = pod.json["metadata"]["annotations"]
    if not group.is_head:
        if is_on(cluster):
            append_absent(ray, "env", variable("RAY_gcs_rpc_server_reconnect_timeout_s", 600))
        return
    annotations[ENABLED] = str(is_on(cluster)).lower()
    if not uses_redis(cluster):
        return
    ray["env"] = head_variables(cluster, ray)
    annotations[PREFIX_ANNOTATION] = value_of(ray["env"], PREFIX_VARIABLE)


def head_variables(cluster: Cluster, ray: Json) -> list[Json]:
    """Those of the head's Ray container, with the ones that lead it to its keys in Redis."""
    ray, options, params = dict(ray), cluster.spec.gcs_fault_tolerance_options, cluster.head.ray_start_params
    chosen = options.external_storage_namespace if options else cluster.meta.annotations.get(PREFIX_ANNOTATION)
    append_absent(ray, "env", variable(PREFIX_VARIABLE, chosen or cluster.meta.uid))
    if options:
        credentials = ({"name": name, **credential.as_json()} for name, credential in _credentials(options).items())
        append(ray, "env", variable(ADDRESS_VARIABLE, options.redis_address), *credentials)
    elif "redis-password" in params:
        append_absent(ray, "env", variable("REDIS_PASSWORD", params["redis-password"]))
    env: list[Json] = ray["env"]
    return env


def give_own_prefix(name: str, annotations: dict[str, str], spec: Json) -> None:
    """Edits a cluster that is yet to be made from a template. A fixed prefix gets the cluster's name at its end."""
    options = spec.get("gcsFaultToleranceOptions") or {}
    for holder, key in ((annotations, PREFIX_ANNOTATION), (options, "externalStorageNamespace")):
        if holder.get(key):
            holder[key] += f"-{name}"
    ray = spec["headGroupSpec"]["template"]["spec"]["containers"][0]
    entry = env_entry(ray, PREFIX_VARIABLE)
    if not entry:
        return
    if source := entry.pop("valueFrom", None):
        ray["env"].insert(ray["env"].index(entry), {"name": _FIXED_PREFIX_VARIABLE, "valueFrom": source})
        entry["value"] = f"$({_FIXED_PREFIX_VARIABLE})"
    entry["value"] = f"{entry.get('value', '')}-{name}"


def problems(cluster: Cluster) -> Iterator[Problem]:
    ray, params = cluster.head.ray_container, cluster.head.ray_start_params
    instead = "; use gcsFaultToleranceOptions"
    if params.get("redis-username"):
        yield Problem((*_HEAD_PARAMS, "redis-username"), f"is not allowed{instead}.redisUsername")
    if env_entry(ray, "REDIS_USERNAME"):
        yield Problem(_HEAD_ENV, f"cannot set REDIS_USERNAME{instead}.redisUsername")
    if env_entry(ray, ADDRESS_VARIABLE) and not cluster.has_true_annotation(ENABLED):
        yield Problem(_HEAD_ENV, f"cannot set RAY_REDIS_ADDRESS{instead}.redisAddress")
    if cluster.spec.gcs_fault_tolerance_options is None:
        return
    for annotation in (ENABLED, PREFIX_ANNOTATION):
        if cluster.meta.annotations.get(annotation):
            yield Problem(("gcsFaultToleranceOptions",), f"cannot be combined with the annotation {annotation}")
    if params.get("redis-password"):
        yield Problem((*_HEAD_PARAMS, "redis-password"), f"is not allowed{instead}.redisPassword")
    if env_entry(ray, "REDIS_PASSWORD"):
        yield Problem(_HEAD_ENV, f"cannot set REDIS_PASSWORD{instead}.redisPassword")


def _credentials(options: GcsFaultToleranceOptions) -> dict[str, RedisCredential]:
    given = {"REDIS_USERNAME": options.redis_username, "REDIS_PASSWORD": options.redis_password}
    return {name: credential for name, credential in given.items() if credential is not None}


FEATURE = Feature(problems=problems, configure=configure, head_start_params=start_params)
