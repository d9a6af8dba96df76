"""`metaray pool`, and the client's pools."""

import base64
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from metaray.agents.pool_environment import has_other_packages
from metaray.agents.requirements import lines_of
from metaray.cli.main import main
from metaray.client import KubectlError, NotFound, Pool, readiness
from metaray.kube.kinds import POD, RAY_CLUSTER, RAY_CLUSTER_POOL, SECRET
from tests.manifests import pool, pooled_job

IMAGE = "--image=docker.io/rayproject/ray:2.61.0"


@pytest.fixture
def command(api, kubectl, world):
    kubectl.after_creating = lambda _: world.run(30)
    return lambda *words: CliRunner().invoke(main, ["--kubeconfig", api.kubeconfig, *words])


def dry(*words):
    return CliRunner().invoke(main, ["pool", "create", "--dry-run", IMAGE, *words])


def test_a_pool_is_created_used_and_deleted_with_the_lines_that_are_printed(world, command):
    missing = command("run", "--pool=small", "--", "true")
    assert "`metaray pool create small --image IMAGE " in " ".join(missing.stderr.split())
    created = command("pool", "create", "small", IMAGE, "--spares=2")
    assert (created.exit_code, created.stdout) == (0, "rayclusterpool/small is ready\n"), created.output
    assert "keeps 2 spare clusters running, and holds the resources for that until it is deleted" in created.stderr
    assert "To delete it: metaray pool delete small -n team" in created.stderr
    assert world.one(RAY_CLUSTER_POOL)["status"]["ready"] == 2
    running = world.apply(pooled_job())
    assert "metaray pool delete small" in command("stop", "pool/small").stderr
    assert command("pool", "delete", "rayclusterpool/small").stdout == "rayclusterpool/small is deleted\n"
    assert world.one(RAY_CLUSTER)["metadata"]["name"] == running.status["rayClusterName"]
    assert command("pool", "delete", "small").exit_code == 1


def test_a_pool_that_exists_is_left_as_it_is(world, command):
    before = world.apply(pool()).object["spec"]
    again = command("pool", "create", "small", IMAGE, "-e", "A=b")
    assert (again.exit_code, "exists already" in again.stderr, "kubectl edit" in again.stderr) == (1, True, True)
    assert world.one(RAY_CLUSTER_POOL)["spec"] == before


@pytest.mark.parametrize("refused", ["RayClusterPool", "Secret"])
def test_a_refusal_is_passed_on_and_leaves_no_pool(world, kubectl, command, monkeypatch, refused):
    create = kubectl.create

    def refuse(given, obj):
        if obj["kind"] == refused:
            raise KubectlError("kubectl create failed: forbidden")
        return create(given, obj)

    monkeypatch.setattr(kubectl, "create", refuse)
    done = command("pool", "create", "small", IMAGE, "-e", "A=b")
    assert (done.exit_code, "failed: for" in done.stderr, world.all(RAY_CLUSTER_POOL)) == (1, True, []), done.output


def test_it_says_why_no_spare_comes_and_that_the_pool_stays(world, command, monkeypatch):
    monkeypatch.setattr(readiness, "STALL_SECONDS", 0)
    world.store.refusals = {"Pod": "exceeded quota"}
    done = command("pool", "create", "small", IMAGE)
    assert (done.exit_code, done.stdout) == (1, "")
    assert ("exceeded quota" in done.stderr, "metaray pool delete small" in done.stderr) == (True, True)


def test_one_spare_is_enough(world, client):
    small = world.apply(pool())
    world.store.refusals = {"Pod": "exceeded quota"}
    small.patch(spare=2)
    world.run(10)
    (found,) = client.list("pool")
    assert (type(found), found.queued, found.cause) == (Pool, 0, "QuotaExceeded")
    found.wait_for_a_spare(timeout=0)
    found.remove()
    with pytest.raises(NotFound):
        found.remove()


def test_variables_reach_every_ray_container_from_a_secret_that_goes_with_the_pool(world, client):
    created = client.create_pool("small", image="ray:2.61.0", workers=1, env={"TOKEN": "hunter2"})
    world.run(30)
    (secret,) = [s for s in world.all(SECRET) if "TOKEN" in s.get("data", {})]
    assert base64.b64decode(secret["data"]["TOKEN"]) == b"hunter2"
    assert secret["metadata"]["ownerReferences"][0]["uid"] == created.uid
    source = {"secretRef": {"name": secret["metadata"]["name"]}}
    assert [pod["spec"]["containers"][0]["envFrom"] for pod in world.all(POD)] == [[source]] * 2
    assert "hunter2" not in str(world.one(RAY_CLUSTER_POOL)) + dry("small", "-e", "TOKEN=hunter2").output


@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_a_job_with_the_same_runtime_env_has_the_pools_packages(tool):
    content = b"\xef\xbb\xbf# ours\r\n-i https://me:${TOKEN}@index.example/simple\r\nnumpy==2.1\r\n"
    Path("requirements.txt").write_bytes(content)
    done = dry(
        "small", f"--runtime-env={{{tool}: requirements.txt, working_dir: ., py_modules: [lib, 's3://b/m.zip']}}"
    )
    built = yaml.safe_load(yaml.safe_load(done.stdout)["spec"]["runtimeEnvYAML"])
    assert built == {tool: lines_of(content), "py_modules": ["s3://b/m.zip"]}
    assert not has_other_packages({tool: lines_of(content)}, built)
    assert "it leaves out lib, ." in done.stderr


def test_its_clusters_are_those_of_run():
    sizes = ["--workers=2", "--cpu=500m", "--memory=1Gi", "--gpu=1", "--volume=data:/data"]
    made = yaml.safe_load(dry("small", *sizes, "--max-clusters=3", "--idle-timeout=1h", "--label=team=a").stdout)
    of_run = CliRunner().invoke(main, ["run", "--dry-run", "--no-working-dir", IMAGE, *sizes, "--", "true"])
    cluster = made["spec"].pop("rayClusterSpec")
    assert cluster.items() <= yaml.safe_load(of_run.stdout)["spec"]["rayClusterSpec"].items()
    assert made["spec"] == {"spare": 1, "maxClusters": 3, "idleTimeoutSeconds": 3600}
    assert made["metadata"] == {"name": "small", "labels": {"team": "a"}}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["Small"], "NAME: must be up to 47"),
        (["job/small"], "must be a RayClusterPool"),
        (["small", "--image="], "--image: cannot be empty"),
        (["small", "--spares=3", "--max-clusters=2"], "--spares: cannot be more than --max-clusters"),
        (["small", "--runtime-env=pip: absent.txt"], "absent.txt: No such file"),
        (["small", "--runtime-env=pip: nested.txt"], "nested.txt names other files"),
        (["small", "--runtime-env=pip: private.txt"], "private.txt has a URL with a password"),
        (["small", "--runtime-env={pip: [a], uv: [b]}"], "can have only one of pip and uv"),
    ],
)
def test_a_mistake_is_named(words, complaint):
    Path("nested.txt").write_text("-r base.txt\n")
    Path("private.txt").write_text("-i https://me:hunter2@index.example/simple\nnumpy\n")
    done = dry(*words)
    assert (done.exit_code > 0, complaint in " ".join(done.stderr.split())) == (True, True), done.output
    assert "hunter2" not in done.output


def test_a_pools_errors_speak_of_a_pool(world):
    manifest = pool()
    manifest["spec"]["rayClusterSpec"]["upgradeStrategy"] = {"type": "Recreate"}
    assert "is not allowed in the cluster of a RayClusterPool" in str(world.apply(manifest).status)
