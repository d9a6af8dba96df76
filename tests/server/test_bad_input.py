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
from tests.nonsense import NONSENSE, paths_in, spoiled
from tests.server.test_app import request_for
from tests.world import World

CLIENT = TestClient(create_app(Settings()))
PARENTS = {
    "raycluster": cluster(
        group(1, numOfHosts=2), enableInTreeAutoscaling=True, gcsFaultToleranceOptions={"redisAddress": "r"}
    ),
    "rayjob": job(runtimeEnvYAML="pip: [a]", shutdownAfterJobFinishes=True),
    "rayservice": service(),
    "raycronjob": cronjob("* * * * *"),
}


@cache
def real_request(kind):
    world = World()
    parent = world.apply(PARENTS[kind])
    world.run(61)
    request = request_for(world, parent)
    unread = [path for path in paths_in(request) if "Pod.v1" in path and "spec" in path and len(path) > 5]
    return json.dumps(request), sorted(set(paths_in(request)) - {(), *unread}, key=str)


@pytest.mark.parametrize("kind", PARENTS)
@settings(max_examples=250)
@given(data=st.data())
def test_nonsense_anywhere_is_refused_or_explained(kind, data):
    text, paths = real_request(kind)
    request = spoiled(text, data.draw(st.sampled_from(paths)), data.draw(st.sampled_from(NONSENSE)))
    hook = data.draw(st.sampled_from(["sync", "finalize"]))
    assert CLIENT.post(f"/{kind}/{hook}", json=request).status_code in (200, 422, 429)
