"""The files that `record.py` writes under each release, and worlds to and from them. `zless` shows a file."""

import gzip
import itertools
import json
from datetime import datetime
from pathlib import Path

from tests.world import World

WORLDS, INTERFACE = "worlds.json.gz", "interface.json.gz"
HERE = Path(__file__).resolve().parent
RECORDED = HERE / "recorded"
_SWITCHES = ("starts_pods", "ends_pods", "runs_helpers", "application")


def read(commit, name):
    return json.loads(gzip.decompress((RECORDED / commit / name).read_bytes()))


def write(path, value):
    path.write_bytes(gzip.compress(json.dumps(value, indent=1).encode(), mtime=0))


def dump(world):
    """All that outlives the operator: what the API server stores, what each Ray holds, and what the node does."""
    node = world.node
    alive = {obj["metadata"]["uid"] for obj in world.store.objects.values()}
    return {
        "now": world.store.now.isoformat(),
        "serial": next(world.store._serial),
        "objects": list(world.store.objects.values()),
        "rays": {
            uid: {"jobs": ray.jobs, "serve": ray.serve, "served_at": ray.served_at}
            for uid, ray in node._rays.items()
            if uid in alive
        },
        "following": sorted(node._following),
        "node": {name: getattr(node, name) for name in _SWITCHES},
    }


def load(dumped):
    """A world whose operator has just started, and has synced nothing yet."""
    world, dumped = World(), json.loads(json.dumps(dumped))
    store, node = world.store, world.node
    by_uid = {obj["metadata"]["uid"]: obj for obj in dumped["objects"]}
    store.objects.clear()
    for obj in dumped["objects"]:
        store.keep(store.as_read(obj))
    store.now, store._serial = datetime.fromisoformat(dumped["now"]), itertools.count(dumped["serial"])
    store.writes.clear()
    world.loop._tokens += dumped["serial"]  # or a new random token would equal a stored one
    node._rays.update({uid: node.new_ray(by_uid[uid], **memory) for uid, memory in dumped["rays"].items()})
    node._following.update(dumped["following"])
    for name, value in dumped["node"].items():
        setattr(node, name, value)
    return world
