import base64
import json

import pytest

from metaray.kube.kinds import JOB, POD, RESOURCE_QUOTA, SECRET
from tests.manifests import cluster, cluster_spec, env_of, group, head, job, names, template
from tests.world import World

OURS = {"secretKeyRef": {"name": "demo", "key": "auth_token"}}
TOKEN_ON = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": OURS}
SKIP = {"name": "RAY_AUTH_SKIP_METRICS", "value": "1"}
MINE = [{"name": "RAY_AUTH_MODE", "value": "token"}, {"name": "RAY_AUTH_TOKEN", "value": "mine"}]


def auth_of(container):
    return {name: value for name, value in env_of(container).items() if "AUTH" in name}


def by_image(image):
    return {"rayVersion": None, "headGroupSpec": head(template=template(image=image))}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"rayVersion": "2.61.0"}, TOKEN_ON),
        ({"rayVersion": "2.60.1"}, {}),
        ({"rayVersion": "2.55.0", "authOptions": {"mode": "token"}}, TOKEN_ON),
        ({"rayVersion": "2.55.0", "authOptions": {}}, TOKEN_ON),
        ({"rayVersion": "2.61.0", "authOptions": {"mode": "disabled"}}, {"RAY_AUTH_MODE": "disabled"}),
        (by_image("example.com:5000/ray:2.61.0-py311-gpu"), TOKEN_ON),
        (by_image("rayproject/ray:2.46.0"), {}),
        (by_image("rayproject/ray:nightly"), TOKEN_ON),
        (by_image("example.com/ray-trainer:1.4.0"), TOKEN_ON),
        (by_image("example.com/trainer:2.10.0"), TOKEN_ON),
        (by_image("example.com/ray:1.4.0"), TOKEN_ON),
        ({"headGroupSpec": head(template=template(env=[SKIP]))}, TOKEN_ON | {"RAY_AUTH_SKIP_METRICS": "1"}),
        (
            {"rayVersion": "2.60.0", "headGroupSpec": head(template=template(env=MINE[1:]))},
            {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "mine"},
        ),
        (by_image("example.com/app:1.4.0"), TOKEN_ON),
        ({"headGroupSpec": head(template=template(env=MINE))}, {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "mine"}),
        (
            {"authOptions": {"mode": "token", "secretName": "own"}},
            {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": {"secretKeyRef": {"name": "own", "key": "auth_token"}}},
        ),
        (
            {"authOptions": {"mode": "token", "enableK8sTokenAuth": True}},
            {"RAY_AUTH_MODE": "token", "RAY_ENABLE_K8S_TOKEN_AUTH": "true"},
        ),
    ],
)
def test_every_container_that_talks_to_ray_gets_the_heads_mode(world, fields, expected):
    world.apply(cluster(group(), enableInTreeAutoscaling=True, **fields))
    containers = [
        c for pod in world.all(POD) for c in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    ]
    assert [auth_of(container) for container in containers] == [expected] * 4
    assert len(world.all(SECRET)) == (expected.get("RAY_AUTH_TOKEN") == OURS)


@pytest.mark.parametrize("reason", ["a quota", "a long name", "a leftover"])
def test_the_pods_wait_for_a_token_that_may_not_come_at_once(world, reason):
    if reason == "a quota":
        world.store.create(RESOURCE_QUOTA.new("limits"))
    if reason == "a leftover":
        leftover = SECRET.new("demo", stringData={"auth_token": "old"})
        leftover["metadata"]["finalizers"] = ["example.com/hold"]
        world.store.delete(world.store.create(leftover))
    world.store.refusals[SECRET.name] = "no Secrets"
    world.apply(cluster(name="a" * 50 if reason == "a long name" else "demo"))
    world.run(10)
    assert world.written("create", POD) == []


def test_pods_are_replaced_if_the_name_of_their_token_is_taken_just_after_they_were_asked_for(world):
    world.node.starts_pods = False
    world.loop.before_applying = lambda: world.store.create(SECRET.new("demo", stringData={"password": "mine"}))
    world.store.create(cluster(group(2)))
    world.loop.stalled = ["/janitor/sync"]
    world.run(10)
    (ours,) = [secret for secret in world.all(SECRET) if "auth_token" in secret["data"]]
    tokens = [auth_of(pod["spec"]["containers"][0])["RAY_AUTH_TOKEN"] for pod in world.all(POD)]
    assert [token["secretKeyRef"]["name"] for token in tokens] == [ours["metadata"]["name"]] * 3


def test_the_token_is_never_rotated_and_stands_only_in_the_secrets_data(world):
    world.lag(SECRET)
    world.apply(cluster())
    data = world.one(SECRET)["data"]
    world.catch_up()
    token = base64.b64decode(data["auth_token"]).decode()
    assert (world.one(SECRET)["data"], len(base64.b64decode(token))) == (data, 32)
    assert token not in json.dumps([list(world.store.objects.values()), world.loop.log])


def test_a_secret_that_the_user_made_is_used_as_it_is(world):
    mine = world.store.create(SECRET.new("demo", stringData={"auth_token": "mine"}))
    world.apply(cluster()).delete()
    assert (world.all(SECRET), len(world.written("create", POD))) == ([mine], 1)


def test_a_new_worker_follows_the_running_head_not_the_edited_spec(world):
    demo = world.apply(cluster(group(0), rayVersion="2.55.0"))
    demo.patch(authOptions={"mode": "token"})
    demo.patch_group(replicas=1)
    assert auth_of(world.workers[0]["spec"]["containers"][0]) == {}


def test_a_job_is_read_without_the_token_where_ray_refuses_it(world):
    world.node.has_auth = False
    run = world.apply(job(rayClusterSpec=cluster_spec(**by_image("example.com/app:latest"))))
    world.run(3)
    assert run.status["jobStatus"] == "RUNNING"


def test_a_token_in_a_mounted_file_reaches_the_submitter_and_the_hooks(world):
    world.store.create(SECRET.new("files", stringData={"token": "mine\n"}))
    pod = template(
        {"volumes": [{"name": "auth", "secret": {"secretName": "files"}}]},
        env=[MINE[0], {"name": "RAY_AUTH_TOKEN_PATH", "value": "/auth/token"}],
        volumeMounts=[{"name": "auth", "mountPath": "/auth"}],
    )
    run = world.apply(job(rayClusterSpec=cluster_spec(headGroupSpec=head(template=pod))))
    world.run(3)
    assert run.status["jobStatus"] == "RUNNING"
    assert world.one(JOB)["spec"]["template"]["spec"]["volumes"] == pod["spec"]["volumes"]


def token_secrets(world):
    return {auth_of(pod["spec"]["containers"][0])["RAY_AUTH_TOKEN"]["secretKeyRef"]["name"] for pod in world.all(POD)}


def test_a_secret_of_the_clusters_name_without_a_token_is_left_alone(world):
    theirs = world.store.create(SECRET.new("demo", stringData={"password": "x"}))
    world.apply(cluster(group()))
    assert (token_secrets(world), world.store.get(SECRET, "demo")) == ({"demo-ray-token"}, theirs)
    assert world.writes_during(30) == []


def test_two_long_names_share_no_token_and_no_rights(world):
    for prefix in ("aaa", "bbb"):
        world.apply(cluster(name=prefix + "x" * 50, enableInTreeAutoscaling=True))
    assert sorted(token_secrets(world)) == names(world.all(SECRET))
    assert (len(world.all(SECRET)), len({pod["spec"]["serviceAccountName"] for pod in world.all(POD)})) == (2, 2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [(None, {"RAY_AUTH_MODE": "disabled"}), ({}, {"RAY_AUTH_MODE": "disabled"}), ({"mode": "token"}, TOKEN_ON)],
)
def test_the_setting_gives_kuberays_default(options, expected):
    world = World(defaultAuthMode="disabled")
    world.apply(cluster(group(), authOptions=options))
    assert [auth_of(pod["spec"]["containers"][0]) for pod in world.all(POD)] == [expected] * 2


def test_a_changed_default_reaches_no_pod_of_a_running_cluster(world):
    demo = world.apply(cluster(group()))
    world.loop.settings = world.loop.settings.model_copy(update={"default_auth_mode": "disabled"})
    demo.patch_group(replicas=2)
    world.delete(world.head)
    assert [auth_of(pod["spec"]["containers"][0]) for pod in world.all(POD)] == [TOKEN_ON] * 3


@pytest.mark.parametrize("comes_first", [True, False], ids=["before the cluster", "after it"])
def test_a_token_that_the_head_takes_from_env_from_is_the_clusters(world, comes_first):
    mine = SECRET.new("mine", stringData={"AUTH_TOKEN": "chosen", "OTHER": "x"})
    if comes_first:
        world.store.create(mine)
    head = {"template": template(envFrom=[{"secretRef": {"name": "mine"}, "prefix": "RAY_"}])}
    demo = world.apply(cluster(group(), headGroupSpec=head))
    if not comes_first:
        assert (demo.status["cause"], world.pods("head")) == ("ContainerConfigError", [])
        world.store.create(mine)
        world.run(3)
    tokens = [env_of(pod["spec"]["containers"][0])["RAY_AUTH_TOKEN"] for pod in (world.head, *world.workers)]
    assert tokens == [{"secretKeyRef": {"name": "mine", "key": "AUTH_TOKEN"}}] * 2
    assert names(world.all(SECRET)) == ["mine"]
