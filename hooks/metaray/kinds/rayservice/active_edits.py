"""The edits of `rayClusterConfig` that reach the cluster with the traffic while another is to take its place.

Bounds that come together with new pods are meant for those: half as many workers of twice the size must not halve the
old cluster. So of a spec that the cluster was not made from, it gets only what is edited later.
"""

from metaray.api.raycluster import RayClusterSpec
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.raycluster.template import hashes
from metaray.kinds.rayservice import live_fields, ray_cluster_config
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds, labels
from metaray.kube.json import Json, compact, dig, json_object, pick
from metaray.reconcile import spec_annotation


def follow(rayservice: RayService, active: ObservedCluster) -> None:
    old, config = active.cluster.meta.annotations, rayservice.spec.ray_cluster_config
    if ray_cluster_config.is_foreign(active) or labels.OWNERS_VALUES not in old:
        return
    had, values = json_object(old[labels.OWNERS_VALUES]), live_fields.values(config)
    stamps = {labels.OWN_SERVE_SERVICE: "true"} if rayservice.incremental else {}
    if ray_cluster_config.fits(rayservice.spec, active):
        gets = values
    else:
        seen, spec_hash = json_object(old.get(labels.SUCCESSORS_VALUES, "")), hashes.spec_hash(config)
        gets = _with_edits(had, seen.get("values"), values) if seen.get("hash") == spec_hash else had
        stamps[labels.SUCCESSORS_VALUES] = compact({"hash": spec_hash, "values": values})
    stamps[labels.OWNERS_VALUES] = compact(gets)
    if stamps.items() <= old.items():
        return
    child = rayservice.sync.children.of(kinds.RAY_CLUSTER)[active.name]
    spec = spec_annotation.merged(RayClusterSpec, child.spec, old).spec
    live_fields.apply(spec, had, gets)
    ray_cluster_config.write(rayservice, child, spec, stamps)


def _with_edits(had: Json, before: object, after: Json) -> Json:
    groups = {}
    for name, group in (had.get("groups") or {}).items():
        earlier, later = dig(before, "groups", name), dig(after, "groups", name)
        groups[name] = group if earlier is None or later is None else _group_with_edits(group, earlier, later)
    return had | {"groups": groups}


def _group_with_edits(group: Json, before: Json, after: Json) -> Json:
    edited = sorted(field for field in before | after if before.get(field) != after.get(field))
    result = {field: value for field, value in group.items() if field not in edited} | pick(after, *edited)
    if result.get("minReplicas", 0) > result.get("maxReplicas", 0):
        return result | pick(after, "minReplicas", "maxReplicas")
    return result
