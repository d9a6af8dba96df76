import base64
import json

import pytest

from metaray.kube.kinds import JOB, POD, SECRET
from tests.manifests import cluster, cluster_spec, env_of, group, head, job, template

OURS = {"secretKeyRef": {"name": "demo", "key": "auth_token"}}
TOKEN_ON = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": OURS}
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
        (by_image("rayproject/ray:nightly"), {"RAY_AUTH_TOKEN": OURS}),
        (by_image("example.com/app:1.4.0"), {"RAY_AUTH_TOKEN": OURS}),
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


def test_the_token_precedes_the_pods_is_never_rotated_and_stands_only_in_the_secrets_data(world):
    world.lag(SECRET)
    world.apply(cluster())
    data = world.one(SECRET)["data"]
    world.catch_up()
    created = [kind for verb, kind, _ in world.store.writes if verb == "create"]
    assert created.index(SECRET.key) < created.index(POD.key)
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
