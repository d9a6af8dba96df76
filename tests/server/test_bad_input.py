"""Real requests with one value replaced by nonsense. None of them is an error of ours."""

import json
from functools import cache

import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from metaray.server.app import create_app
from metaray.settings import Settings
from tests.manifests import cluster, cronjob, group, job, service
from tests.server.test_app import request_for
from tests.world import World

CLIENT = TestClient(create_app(Settings()))
NONSENSE = [
    None,
    True,
    -1,
    0,
    2**70,
    1.5,
    "",
    "x",
    "9" * 5000,
    "0001-01-01T00:00:00Z",
    [],
    [None],
    [{}],
    {},
    {"a": None},
]
PARENTS = {
    "raycluster": cluster(
        group(1, numOfHosts=2), enableInTreeAutoscaling=True, gcsFaultToleranceOptions={"redisAddress": "r"}
    ),
    "rayjob": job(runtimeEnvYAML="pip: [a]", shutdownAfterJobFinishes=True),
    "rayservice": service(),
    "raycronjob": cronjob("* * * * *"),
}


def paths_in(value, path=()):
    yield path
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from paths_in(item, (*path, key))


@cache
def real_request(kind):
    world = World()
    parent = world.apply(PARENTS[kind])
    world.run(61)
    request = request_for(world, parent)
    unread = [path for path in paths_in(request) if "Pod.v1" in path and "spec" in path and len(path) > 5]
    return json.dumps(request), sorted(set(paths_in(request)) - {(), *unread}, key=str)


def spoiled(text, path, value):
    request = holder = json.loads(text)
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    return request


@pytest.mark.parametrize("kind", PARENTS)
@settings(max_examples=250)
@given(data=st.data())
def test_nonsense_anywhere_is_refused_or_explained(kind, data):
    text, paths = real_request(kind)
    request = spoiled(text, data.draw(st.sampled_from(paths)), data.draw(st.sampled_from(NONSENSE)))
    hook = data.draw(st.sampled_from(["sync", "finalize"]))
    assert CLIENT.post(f"/{kind}/{hook}", json=request).status_code in (200, 422, 429)
