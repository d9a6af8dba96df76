"""An API server in memory: defaults, generations, finalizers, graceful deletion and garbage collection."""

import base64
import itertools
from datetime import UTC, datetime, timedelta

import msgspec

from metaray.api.base import timestamp
from metaray.install import crds
from metaray.kube import kinds
from metaray.kube.schema import breaches

NAMESPACE = "team"
SCHEMAS = {definition.kind.key: definition.schema for definition in (*crds.RAY, crds.JANITOR)}


class Refused(Exception):
    pass


def as_sent(value):
    """A copy by way of JSON, which is also many times quicker than `deepcopy`."""
    return msgspec.json.decode(msgspec.json.encode(value))


def key_of(obj):
    return f"{obj['kind']}.{obj['apiVersion']}", obj["metadata"]["name"]


def is_terminating(obj):
    return "deletionTimestamp" in obj["metadata"]


def controller_of(obj):
    for owner in obj["metadata"].get("ownerReferences", []):
        if owner.get("controller"):
            return owner
    return None


def matches(obj, selector):
    label_set = obj["metadata"].get("labels", {})
    return all(key in label_set and value in (None, label_set[key]) for key, value in selector.items())


def _is_ray_pod(pod):
    return matches(pod, {"ray.io/node-type": None})


def _fill_defaults(value, schema):
    for item in value if isinstance(value, list) and "items" in schema else ():
        _fill_defaults(item, schema["items"])
    for key, inner in schema.get("properties", {}).items() if isinstance(value, dict) else ():
        if "default" in inner:
            value.setdefault(key, as_sent(inner["default"]))
        if key in value and key != "template":
            _fill_defaults(value[key], inner)


class Store:
    """Stored objects are never edited, only replaced, so a snapshot is a shallow copy."""

    def __init__(self):
        self.objects = {}
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.writes = []
        self.refusals = {}
        """The API server's message for each kind whose creation it refuses."""
        self.webhook = lambda obj: None
        """Edits or refuses each object that is created."""
        self.pod_quota = None
        """How many Ray pods there may be."""
        self.fills_defaults = True
        self._serial = itertools.count(1)
        self._listed = {}
        """The objects of each kind that has not changed since it was last listed."""

    def get(self, kind, name):
        return self.objects.get((kind.key, name))

    def all(self, kind, selector=None):
        if kind.key not in self._listed:
            self._listed[kind.key] = [obj for key, obj in self.objects.items() if key[0] == kind.key]
        found = self._listed[kind.key]
        return [obj for obj in found if matches(obj, selector)] if selector else list(found)

    def keep(self, obj):
        """Stores an object as it is, and counts no write."""
        self.objects[key_of(obj)] = obj
        self._listed.pop(key_of(obj)[0], None)

    def create(self, obj):
        if key_of(obj) in self.objects:
            return None
        if message := self.refusals.get(obj["kind"]):
            raise Refused(f'{obj["kind"].lower()}s "{obj["metadata"]["name"]}" is forbidden: {message}')
        obj = as_sent(obj)
        self.webhook(obj)
        if (
            obj["kind"] == "Pod"
            and self.pod_quota is not None
            and _is_ray_pod(obj)
            and self._ray_pods() >= self.pod_quota
        ):
            raise Refused(f'pods "{obj["metadata"]["name"]}" is forbidden: exceeded quota: pods')
        scope = {} if obj["kind"] in ("Janitor", "Namespace") else {"namespace": NAMESPACE}
        obj["metadata"] |= {"uid": f"uid-{next(self._serial):08}", "generation": 1, **scope}
        obj["metadata"]["creationTimestamp"] = timestamp(self.now)
        if obj["kind"] == "Pod":
            assert obj["spec"]["containers"], "a stub was created"
            obj["status"] = {"phase": "Pending"}
        return self._put("create", self._defaulted(obj))

    def update(self, obj, verb="update"):
        old, obj = self.objects[key_of(obj)], self._defaulted(obj)
        if obj.get("spec") != old.get("spec"):
            obj["metadata"]["generation"] += 1
        if is_terminating(obj) and not obj["metadata"].get("finalizers") and obj["kind"] != "Pod":
            return self.remove(obj)
        return self._put(verb, obj)

    def edit(self, obj, change, verb="edit"):
        """Applies a function to a copy of the latest version."""
        copy = as_sent(self.objects[key_of(obj)])
        change(copy)
        return self.update(copy, verb) if copy != self.objects[key_of(obj)] else copy

    def write_status(self, obj, status):
        schema = SCHEMAS[key_of(obj)[0]]["properties"]["status"]
        assert not list(breaches(status, schema, strict=True)), "the API server would prune or refuse this"
        self._put("status", self._defaulted({**self.objects[key_of(obj)], "status": as_sent(status)}))

    def delete(self, obj):
        obj = self.objects.get(key_of(obj))
        if not obj or is_terminating(obj):
            return
        is_running = obj["kind"] == "Pod" and obj["status"]["phase"] not in ("Failed", "Succeeded")
        if not is_running and not obj["metadata"].get("finalizers"):
            self.writes.append(("delete", *key_of(obj)))
            self.remove(obj)
            return
        moment = timestamp(self.now + timedelta(seconds=30 if is_running else 0))
        metadata = {**obj["metadata"], "deletionTimestamp": moment, "generation": obj["metadata"]["generation"] + 1}
        self._put("delete", {**obj, "metadata": metadata | {"deletionGracePeriodSeconds": 30 if is_running else 0}})

    def remove(self, obj):
        del self.objects[key_of(obj)]
        self._listed.pop(key_of(obj)[0], None)
        self.writes.append(("remove", *key_of(obj)))
        alive = {other["metadata"]["uid"] for other in self.objects.values()}
        for other in [obj for obj in self.objects.values() if obj["kind"] != "Event"]:  # the collector ignores those
            owners = other["metadata"].get("ownerReferences", [])
            remaining = [owner for owner in owners if owner["uid"] in alive]
            if owners and not remaining:
                self.delete(other)
            elif remaining != owners:
                self._put("collect", {**other, "metadata": {**other["metadata"], "ownerReferences": remaining}})

    def _ray_pods(self):
        return sum(_is_ray_pod(pod) and pod["status"]["phase"] != "Failed" for pod in self.all(kinds.POD))

    def _put(self, verb, obj):
        obj = {**obj, "metadata": {**obj["metadata"], "resourceVersion": str(next(self._serial))}}
        self.keep(obj)
        self.writes.append((verb, *key_of(obj)))
        return obj

    def as_read(self, obj):
        """The API server fills in a CRD's defaults as it reads from etcd too, so a new default is no edit."""
        if self.fills_defaults and (schema := SCHEMAS.get(key_of(obj)[0])):
            _fill_defaults(obj, schema)
        return obj

    def _defaulted(self, obj):
        obj = self.as_read(obj)
        if obj["kind"] == kinds.SERVICE.name:
            obj["spec"] = {"type": "ClusterIP", "clusterIP": "10.96.0.9", **obj.get("spec", {})}
            for port in obj["spec"].get("ports", []):
                port.setdefault("protocol", "TCP")
                port.setdefault("targetPort", port["port"])
        if obj["kind"] == kinds.NETWORK_POLICY.name:
            for rule in (*obj["spec"].get("ingress", []), *obj["spec"].get("egress", [])):
                for port in rule.get("ports", []):
                    port.setdefault("protocol", "TCP")
        for key, text in obj.pop("stringData", {}).items():
            obj.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()
        return obj
