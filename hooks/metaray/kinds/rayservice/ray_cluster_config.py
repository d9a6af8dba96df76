"""`rayClusterConfig`: which cluster a spec calls for, and what of a change reaches a running one."""

from copy import deepcopy

from metaray.api.raycluster import RayClusterSpec
from metaray.api.rayservice import RayServiceSpec, ServingStatus
from metaray.kinds.raycluster import as_child
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.raycluster.template import hashes, stored_hashes
from metaray.kinds.rayservice import code_pin, live_fields, serve_config, start_options
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.release import Release
from metaray.kube import kinds, labels, names
from metaray.kube.json import Json, compact, json_object
from metaray.protocol.objects import Object, mappings, whole_number
from metaray.reconcile import spec_annotation

_HASH = "ray.io/hash-without-replicas-and-workers-to-delete"
_GROUP_COUNT = "ray.io/num-worker-groups"


def is_foreign(cluster: ObservedCluster) -> bool:
    """Whether its hash is another operator's, which we cannot compare."""
    return cluster.cluster.meta.annotations.get(hashes.OPERATOR_VERSION) != hashes.OUR_VERSION


def fits(service: RayServiceSpec, cluster: ObservedCluster) -> bool:
    """Whether the spec is the one that a cluster was made from, or that with more worker groups at the end."""
    stamps, spec = cluster.cluster.meta.annotations, service.ray_cluster_config
    groups = spec.worker_group_specs[: whole_number(stamps.get(_GROUP_COUNT, "")) or 0]
    return hashes.fits_spec(stamps.get(_HASH), spec.model_copy(update={"worker_group_specs": groups}))


def is_current(rayservice: RayService, cluster: ObservedCluster) -> bool:
    """Whether a cluster has all of the present `rayClusterConfig`."""
    annotations, config = cluster.cluster.meta.annotations, rayservice.spec.ray_cluster_config
    has_every_group = annotations.get(_GROUP_COUNT) == str(len(config.worker_group_specs))
    has_the_edits = annotations.get(labels.OWNERS_VALUES) == compact(live_fields.values(config))
    return has_every_group and has_the_edits and fits(rayservice.spec, cluster)


def begin(rayservice: RayService) -> None:
    status = rayservice.status
    status.cluster_serial += 1
    name = f"{rayservice.name}-{names.suffix(f'{rayservice.sync.meta.uid}/cluster', status.cluster_serial)}"
    status.pending_service_status = ServingStatus(ray_cluster_name=name)


def create(rayservice: RayService, goal: Release) -> None:
    spec, parent = deepcopy(goal.written["rayClusterConfig"]), rayservice.sync.meta
    if goal.version.working_dir_from:
        code_pin.lengthen(spec)
    is_upgrade = bool(rayservice.active.ray_cluster_name)
    if is_upgrade and rayservice.incremental:  # the autoscaler adds workers as its capacity grows
        for group in spec.get("workerGroupSpecs", []):
            group["replicas"] = 0
    label_set, annotations = labels.passed_down(parent.labels, parent.annotations)
    label_set |= rayservice.child_labels | {labels.SERIAL: str(rayservice.status.cluster_serial)}
    annotations |= _stamps(rayservice, goal.spec.ray_cluster_config) | start_options.of_new_cluster(goal.spec)
    child = as_child.manifest(rayservice.pending.ray_cluster_name, label_set, annotations, spec)
    rayservice.draft.want(child, "the spec has changed" if is_upgrade else "the service has no cluster")


def update(rayservice: RayService, cluster: ObservedCluster) -> None:
    """Edits the cluster's own spec, so the autoscaler's `replicas` and what others have changed stay as they are."""
    child = rayservice.sync.children.of(kinds.RAY_CLUSTER)[cluster.name]
    old, stamps = child.metadata.annotations, _stamps(rayservice, rayservice.spec.ray_cluster_config)
    is_made_from_it = is_foreign(cluster) or fits(rayservice.spec, cluster)
    if not is_made_from_it and rayservice.upgrades:  # the spec is that of another cluster, which has failed
        return
    if rayservice.goal:
        stamps |= start_options.of_running_cluster(rayservice.sync, rayservice.goal.spec, cluster)
    has_new_groups = is_made_from_it and old.get(_GROUP_COUNT) != stamps[_GROUP_COUNT]
    if not is_foreign(cluster) and not has_new_groups:  # these two go on saying what it was made from
        del stamps[_HASH], stamps[_GROUP_COUNT]
    if stamps.items() <= old.items():
        return
    spec = spec_annotation.merged(RayClusterSpec, child.spec, old).spec
    _apply_edits(spec, cluster, rayservice.spec.ray_cluster_config)
    if is_made_from_it:
        _add_new_groups(spec, _written(rayservice))
    write(rayservice, child, spec, stamps)


def write(rayservice: RayService, child: Object, spec: Json, stamps: dict[str, str]) -> None:
    applied = child.metadata.last_applied or kinds.RAY_CLUSTER.new(child.name)
    annotations = applied["metadata"].get("annotations", {}) | stamps
    for superseded in (labels.SPEC, stored_hashes.TUNING_HASH):
        annotations.pop(superseded, None)
    applied["metadata"]["annotations"] = annotations | spec_annotation.for_child(RayClusterSpec, spec)
    rayservice.draft.want({**applied, "spec": spec}, "the change needs no new cluster")


def _apply_edits(spec: Json, cluster: ObservedCluster, config: RayClusterSpec) -> None:
    """Those that were made to the service since it last wrote to the cluster."""
    annotations, live = cluster.cluster.meta.annotations, cluster.cluster.spec
    if labels.OWNERS_VALUES in annotations:
        live_fields.apply(spec, json_object(annotations[labels.OWNERS_VALUES]), live_fields.values(config))
    elif stored_hashes.is_tuned_otherwise(annotations, config):
        before = stored_hashes.last_tuning(annotations, live, live_fields.values(live))
        live_fields.apply(spec, before, live_fields.values(config))


def _add_new_groups(spec: Json, config: Json) -> None:
    known = [group.get("groupName") for group in mappings(spec.get("workerGroupSpecs"))]
    if added := [group for group in config.get("workerGroupSpecs", []) if group["groupName"] not in known]:
        spec["workerGroupSpecs"] = [*spec.get("workerGroupSpecs", []), *added]


def _written(rayservice: RayService) -> Json:
    written: Json = rayservice.sync.spec(RayServiceSpec).json["rayClusterConfig"]
    return deepcopy(written)


def _stamps(rayservice: RayService, spec: RayClusterSpec) -> dict[str, str]:
    """None is ever taken off a cluster. Serve, for one, keeps its proxies where it first put them."""
    stamps = {
        _HASH: hashes.spec_hash(spec),
        _GROUP_COUNT: str(len(spec.worker_group_specs)),
        labels.OWNERS_VALUES: compact(live_fields.values(spec)),
        hashes.OPERATOR_VERSION: hashes.OUR_VERSION,
    }
    if rayservice.incremental:
        stamps[labels.OWN_SERVE_SERVICE] = "true"
    proxies = serve_config.proxy_location(rayservice.goal.spec.serve_config_v2) if rayservice.goal else ""
    if proxies in ("HeadOnly", "Disabled"):
        stamps[labels.SERVE_PROXY] = proxies
    return stamps
