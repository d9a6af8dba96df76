import json
import random

import pytest

from metaray.kube import labels
from metaray.kube.kinds import CONFIG_MAP, JOB, RAY_CLUSTER, RAY_SERVICE, SECRET
from tests.kinds.rayservice.test_sync import serving, side
from tests.kinds.rayservice.test_versions import outcomes
from tests.manifests import holds, names, serve_config, service
from tests.world import sender

CODE = [{"configMap": {"name": "code"}}]
IN_PLACE = {"serveConfigUpdate": "InPlace"}
OWN = labels.origin("RayService", "shop")


def by_code(ray, app):
    is_broken = b"raise" in sender.files_of(ray, app).get("shop.py", b"")
    return {"status": "DEPLOY_FAILED" if is_broken else "RUNNING"}


@pytest.fixture
def code(world):
    world.node.application_of = by_code
    return world.store.create(CONFIG_MAP.new("code", data={"shop.py": "one"}))


def edit(world, obj, **data):
    world.store.edit(obj, lambda copy: copy.update(data=data))
    world.run(10)


def running(shop):
    ray = shop.world.node.ray(side(shop))
    return ray, ray.serve["applications"][0]


def files(shop):
    return sender.files_of(*running(shop))


def copies(world):
    return [name for name in names(world.all(SECRET)) if "-copy-" in name]


@pytest.mark.parametrize("knows_config_id", [True, False])
def test_the_files_reach_ray_once_and_an_edit_gets_a_new_cluster(world, code, knows_config_id):
    world.node.knows_config_id = knows_config_id
    shop = serving(world, service(workingDirFrom=CODE))
    first = side(shop)
    assert (files(shop), world.writes_during(60), len(world.node.puts)) == ({"shop.py": b"one"}, [], 1)
    edit(world, code, **{"shop.py": "two"})
    assert (files(shop), side(shop) != first, len(world.node.puts)) == ({"shop.py": b"two"}, True, 2)
    shop.patch(serveConfigV2=serve_config(2))
    world.run(5)
    assert world.node.puts[2][0] == world.node.puts[1][0]


@pytest.mark.parametrize("strategy", [{}, IN_PLACE])
def test_the_code_that_served_outlives_its_config_map_and_a_lost_head(world, code, strategy):
    shop = serving(world, service(workingDirFrom=CODE, upgradeStrategy=strategy))
    edit(world, code, **{"shop.py": "raise"})
    assert outcomes(shop) == {1: "Served", 2: "Failed"}
    world.store.delete(code)
    world.delete(world.head)
    world.run(10)
    assert (files(shop), shop.status["servingVersion"]) == ({"shop.py": b"one"}, 1)
    assert shop.condition("UpToDate")["message"] == "ConfigMap code, which workingDirFrom names, does not exist"


def test_a_copy_goes_with_the_last_version_that_needs_it(world, code):
    shop = serving(world, service(workingDirFrom=CODE, upgradeStrategy=IN_PLACE))
    (first,) = copies(world)
    for number in range(5):
        assert first in copies(world)
        edit(world, code, **{"shop.py": str(number)})
    assert (first in copies(world), len(copies(world))) == (False, 5)
    shop.delete()
    assert world.all(SECRET) == []


def test_a_spec_that_names_a_versions_copies_is_that_version(world, code):
    shop = serving(world, service(workingDirFrom=CODE))
    edit(world, code, **{"shop.py": "raise"})
    shop.patch(workingDirFrom=shop.status["versions"][0]["workingDirFrom"])
    world.run(5)
    assert (shop.status["specVersion"], holds(shop.object, "UpToDate"), len(world.node.puts)) == (1, True, 2)


def test_large_files_items_and_the_services_own_secrets_arrive_whole(world, code):
    noise = random.Random(1).randbytes(200_000).hex()
    world.store.create(CONFIG_MAP.new("data", data={"a": noise, "unused": ""}))
    world.store.create(SECRET.new("shop-code", OWN, immutable=True, stringData={"own.py": "mine"}))
    data = {"configMap": {"name": "data", "items": [{"key": "a", "path": "deep/a.txt"}]}}
    shop = serving(world, service(workingDirFrom=[*CODE, data, {"secret": {"name": "shop-code"}}]))
    assert files(shop) == {"shop.py": b"one", "deep/a.txt": noise.encode(), "own.py": b"mine"}
    assert (len(copies(world)), shop.status["versions"][0]["workingDirFrom"][-1]) == (
        4,
        {"secret": {"name": "shop-code"}},
    )


def test_variables_reach_the_replicas_and_no_object_but_a_secret(world):
    secret = world.store.create(SECRET.new("keys", stringData={"TOKEN": "open-sesame"}))
    sources = [{"secretRef": {"name": "keys"}, "prefix": "MY_"}, {"configMapRef": {"name": "none", "optional": True}}]
    shop = serving(world, service(envFrom=sources))
    assert running(shop)[1]["runtime_env"]["env_vars"]["MY_TOKEN"] == "open-sesame"
    refused = {"status": "DEPLOY_FAILED", "message": "bad key other-secret"}
    world.node.application_of = lambda ray, app: refused if "other-secret" in str(app) else {"status": "RUNNING"}
    world.store.edit(secret, lambda copy: copy.update(stringData={"TOKEN": "other-secret"}))
    world.run(10)
    assert shop.status["versions"][1]["message"].endswith("bad key [hidden:MY_TOKEN]")
    shown = [obj["metadata"] if obj["kind"] == "Secret" else obj for obj in world.store.objects.values()]
    assert ("open-sesame" in json.dumps(shown), "other-secret" in json.dumps(shown)) == (False, False)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"workingDirFrom": [{"secret": {"name": "none"}}]}, "Secret none, which workingDirFrom names, does not exist"),
        ({"envFrom": [{"secretRef": {"name": "none"}}]}, "Secret none, which envFrom names, does not exist"),
        ({"workingDirFrom": [{"configMap": {"name": "code", "items": [{"key": "b", "path": "b"}]}}]}, "has no key b"),
        ({"workingDirFrom": [{}]}, "spec.workingDirFrom[0]: must set exactly one"),
        ({"envFrom": [{"secretRef": {"name": "binary"}}]}, "spec.envFrom[0]: the value of KEY must be UTF-8 text"),
    ],
)
def test_a_source_that_cannot_be_used_is_named_and_starts_no_cluster(world, code, fields, complaint):
    world.store.create(SECRET.new("binary", data={"KEY": "/w=="}))
    shop = world.apply(service(**fields))
    assert (complaint in shop.condition("Waiting")["message"], world.all(RAY_CLUSTER)) == (True, [])


def test_a_module_that_is_not_among_the_files_fails_the_version(world, code):
    config = "applications: [{name: a, import_path: 'a:b', runtime_env: {working_dir: ., py_modules: [lib]}}]"
    shop = world.apply(service(workingDirFrom=CODE, serveConfigV2=config))
    world.run(5)
    assert "spec.workingDirFrom: py_modules names lib" in shop.condition("Stalled")["message"]


def test_an_application_with_a_remote_working_directory_keeps_it(world, code):
    config = serve_config() + "- {name: b, import_path: 'b:app', runtime_env: {working_dir: 's3://b/b.zip'}}"
    shop = serving(world, service(workingDirFrom=CODE, serveConfigV2=config))
    ray, _ = running(shop)
    assert [app["runtime_env"]["working_dir"][:5] for app in ray.serve["applications"]] == ["gcs:/", "s3://"]


@pytest.mark.parametrize(("is_made_with_files", "period"), [(True, 10 * 24 * 3600), (False, 300)])
def test_ray_is_told_to_keep_the_files_before_it_would_forget_them(world, code, is_made_with_files, period):
    shop = serving(world, service(upgradeStrategy=IN_PLACE, workingDirFrom=CODE if is_made_with_files else []))
    shop.patch(workingDirFrom=CODE)
    world.run(5)
    ray, puts = running(shop)[0], len(world.node.puts)
    for pins in (2, 3):
        world.outage(period)
        world.run(5)
        assert (ray.pins, len(world.node.puts), world.all(JOB)) == (pins, puts, [])


def test_ray_is_told_so_once_while_the_status_cannot_be_written(world, code):
    ray, _ = running(serving(world, service(workingDirFrom=CODE)))
    world.loop.loses_status_of = [RAY_SERVICE]
    world.outage(10 * 24 * 3600)
    world.run(10)
    assert ray.pins == 2


def test_a_lost_copy_is_named_and_not_waited_for_in_silence(world, code):
    shop = serving(world, service(workingDirFrom=CODE))
    (first,) = copies(world)
    edit(world, code, **{"shop.py": "raise"})
    world.store.delete(world.store.get(SECRET, first))
    world.delete(world.head)
    world.run(10)
    assert shop.condition("Ready")["message"] == f"Secret {first}, which version 1 needs, does not exist"


def test_sources_may_have_names_as_long_as_kubernetes_allows(world):
    name = "n" * 253
    world.store.create(CONFIG_MAP.new(name, data={"SHOP": "one"}))
    sources = {"workingDirFrom": [{"configMap": {"name": name}}], "envFrom": [{"configMapRef": {"name": name}}]}
    assert files(serving(world, service(**sources))) == {"SHOP": b"one"}
