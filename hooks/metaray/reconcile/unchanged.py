"""What to send so that a child stays as it is. A stub would wipe one that Metacontroller updates in place."""

from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig, json_object, pick, present
from metaray.protocol.objects import Object
from metaray.reconcile.sync import Sync


def own(key: str, child: Object) -> Json:
    name, _, api_version = key.partition(".")
    stub: Json = {"apiVersion": api_version, "kind": name, "metadata": {"name": child.name}}
    kind = kinds.BY_KEY.get(key)
    if kind and not kind.in_place:
        return stub
    applied = child.metadata.last_applied or stub
    if kind is kinds.SECRET:  # the data stays, and the annotation loses its copy of it
        return pick(applied, "apiVersion", "kind", "metadata")
    if kind is kinds.RAY_CLUSTER and "spec" in applied:  # the old list of groups would undo the autoscaler's work
        return {**applied, "spec": child.spec}
    return applied


def foreign(sync: Sync, key: str, child: Object) -> Json:
    """For an object of the user's that Metacontroller has adopted.

    A copy has its original's last-applied annotation, and loses each field of that which an answer omits. So those are
    echoed. A second owner lets the object outlive our parent.
    """
    kind = kinds.BY_KEY[key]
    if not kind.in_place:
        return kind.new(child.name)
    applied = json_object(child.metadata.annotations.get(labels.LAST_APPLIED, ""))
    fields = [field for field in applied if field not in ("apiVersion", "kind", "metadata", "status", "stringData")]
    live = {"spec": child.spec}
    if set(fields) - {"spec"}:  # the request has no other field of it
        live = (sync.get(kind, child.name) or {}) | live
    echo = kind.new(child.name, **pick(live, *fields))
    label_set = {
        part: pick(getattr(child.metadata, part), *(dig(applied, "metadata", part) or ()))
        for part in ("labels", "annotations")
    }
    owner = sync.lasting_owner()
    owners = [owner] if owner["uid"] else []
    echo["metadata"] |= present(namespace=sync.meta.namespace, ownerReferences=owners, **label_set)
    return echo
