"""The real hooks in a world in memory, for tests that read as stories."""

import json
from copy import deepcopy
from datetime import timedelta

from metaray.install import controllers
from metaray.kube import kinds, labels
from metaray.reconcile.facts import AskProxy, AskRay, Get, HasGroup, ReadLog
from metaray.settings import Settings
from tests.manifests import condition
from tests.world.loop import Loop
from tests.world.node import Node
from tests.world.store import NAMESPACE, Store, is_terminating, key_of


def patched(value, patch):
    """A JSON merge patch."""
    if not isinstance(patch, dict):
        return deepcopy(patch)
    base = value if isinstance(value, dict) else {}
    result = base | {key: patched(base.get(key), item) for key, item in patch.items()}
    return {key: item for key, item in result.items() if item is not None}


class World:
    def __init__(self, **settings):
        self.store = Store()
        self.node = Node(self.store)
        self.loop = Loop(self.store, Settings.model_validate(settings), self._answer)
        self.after_each_step = lambda: None
        self.api_groups = set()
        """Those of the neighbours that are installed."""
        self.store.create(kinds.NAMESPACE.new(NAMESPACE))
        self.store.create(controllers.janitor())

    def run(self, seconds=0.5):
        """Lets time pass, with every sync that events and timers cause."""
        end = self.store.now + timedelta(seconds=seconds)
        while True:
            self._settle()
            due = [moment for moment in self.loop.wakes.values() if self.store.now < moment <= end]
            if self.store.now == end:
                return
            self.store.now = min(due, default=end)

    def outage(self, seconds):
        """Time in which the operator is away. It syncs everything when it is back."""
        self.node.step()
        self.store.now += timedelta(seconds=seconds)
        self.loop.restart()
        self.run(0)

    def apply(self, manifest):
        handle = Handle(self, key_of(self.store.create(manifest)))
        self.run()
        return handle

    def delete(self, obj):
        self.store.delete(obj)
        self.run()

    def copy(self, obj, name, *, everywhere=False):
        """What `kubectl get -o yaml`, an edit of the name and `kubectl create` make. `sed` renames it everywhere."""
        old, copy = obj["metadata"]["name"], deepcopy(obj)
        copy["metadata"].pop("ownerReferences")
        copy["metadata"].pop("finalizers", None)
        copy = json.loads(json.dumps(copy).replace(old, name)) if everywhere else copy
        copy["metadata"]["name"] = name
        return self.apply({key: value for key, value in copy.items() if key != "status"})

    def lag(self, *stale):
        """From now on, Metacontroller sees no change to these kinds."""
        for kind in stale:
            self.loop.frozen.setdefault(kind.key, self.store.all(kind))

    def catch_up(self):
        self.loop.frozen.clear()
        self.run(3)

    def all(self, kind):
        return self.store.all(kind)

    def one(self, kind):
        (only,) = self.all(kind)
        return only

    def pods(self, node_type):
        return [pod for pod in self.store.all(kinds.POD, {labels.NODE_TYPE: node_type}) if not is_terminating(pod)]

    def saved_outputs(self):
        return [revision for revision in self.all(kinds.CONTROLLER_REVISION) if "gzip" in revision["data"]]

    @property
    def head(self):
        (head,) = self.pods("head")
        return head

    @property
    def workers(self):
        return self.pods("worker")

    def writes_during(self, seconds):
        """What Metacontroller writes in a time in which it syncs everything."""
        self.store.writes.clear()
        self.loop.restart()
        self.run(seconds)
        return self.store.writes

    def written(self, verb, kind):
        return [name for done, key, name in self.store.writes if (done, key) == (verb, kind.key)]

    def _settle(self):
        for _ in range(200):
            before = len(self.store.writes)
            busy = self.loop.step()
            self.after_each_step()
            self.node.step()
            if not busy and len(self.store.writes) == before:
                return
        raise AssertionError(f"the writes never end: {self.store.writes[-10:]}")

    def _answer(self, query):
        if isinstance(query, Get):
            found = self.store.get(query.kind, query.name)
            return found if found and found["metadata"].get("namespace", "") == query.namespace else None
        if isinstance(query, HasGroup):
            return query.name in self.api_groups
        if isinstance(query, ReadLog):
            return self.node.logs.get(query.pod) if query.namespace == NAMESPACE else None
        if isinstance(query, AskRay):
            return self.node.ask(query)
        if isinstance(query, AskProxy):
            return self.node.ask_proxy(query)
        if query.namespace not in (NAMESPACE, ""):
            return []
        if query.kind is kinds.ENDPOINT_SLICE:
            return self.node.endpoints(query.labels.partition("=")[2])
        found = self.store.all(query.kind, dict(pair.split("=") for pair in query.labels.split(",") if pair))
        return [obj for obj in found if not query.fields or obj["metadata"]["name"] in query.fields]


class Handle:
    """An object as its user sees it."""

    def __init__(self, world, key):
        self.world, self.key = world, key

    @property
    def object(self):
        return self.world.store.objects.get(self.key)

    @property
    def status(self):
        return self.object.get("status", {})

    def condition(self, type):
        return condition(self.object, type)

    def change(self, function):
        self.world.store.edit(self.object, function)
        self.world.run()

    def patch(self, **spec):
        self.change(lambda obj: obj.update(spec=patched(obj["spec"], spec)))

    def patch_group(self, index=0, **fields):
        self.change(lambda obj: obj["spec"]["workerGroupSpecs"][index].update(fields))

    def wipe_status(self):
        self.change(lambda obj: obj.pop("status"))
        self.world.loop.restart()
        self.world.run()

    def delete(self):
        self.world.delete(self.object)

    @property
    def outcome(self):
        return tuple(self.status.get(key) for key in ("jobDeploymentStatus", "jobStatus", "reason"))

    @property
    def ray(self):
        return self.world.node.ray(self.status["rayClusterName"])

    def end_in_ray(self, outcome="SUCCEEDED", message="", then=0.5, **report):
        node = self.world.node
        node.end_job(self.ray, self.status["jobId"], outcome, message, **report)
        self.world.run(then)
