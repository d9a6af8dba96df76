"""A run's volumes, Secrets, files of variables, retries, priority and labels."""

import base64
import io
import json
import zipfile

import pytest

from metaray.client.session import Session
from metaray.clients.context import Context
from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.clients.kubectl_creator import Creator
from metaray.kube.kinds import VOLUME_CLAIM
from metaray.run.environment import Environment
from tests.manifests import cluster_spec, group, head, job, pool, template
from tests.run.test_run import folder, objects, run  # noqa: F401

NEW = ("--image=ray:2.61.0", "--no-working-dir")
WITH_DATA = template(
    {"volumes": [{"name": "mine", "persistentVolumeClaim": {"claimName": "data"}}]},
    volumeMounts=[{"name": "mine", "mountPath": "/data/"}],
)


@pytest.fixture
def existing(monkeypatch):
    """The objects that kubectl finds, by resource and name. A job that it is asked to create is refused."""
    found = {}

    def answer(self, verb, target, *arguments, stdin=""):
        if verb == "create" or target.endswith("/hidden"):
            raise KubectlError(f"refused to {verb}")
        return json.dumps(found[target]) if target in found else ""

    monkeypatch.setattr(Kubectl, "run", answer)
    monkeypatch.setattr(Creator, "create", lambda _, kubectl, obj: kubectl.run("create", ""))
    monkeypatch.setattr(Session, "settle", lambda _: (Context(), "team"))
    return found


def test_a_volume_is_in_every_pod_once_and_can_be_written(world):
    (manifest,) = objects(*NEW, "--workers=1", "--volume=data:/data/", "--volume=data:/again:ro")
    world.apply(manifest)
    for pod in (world.head, *world.workers):
        (volume,) = (volume for volume in pod["spec"]["volumes"] if "persistentVolumeClaim" in volume)
        mounts = [m for m in pod["spec"]["containers"][0]["volumeMounts"] if m["name"] == volume["name"]]
        assert [(mount["mountPath"], mount.get("readOnly")) for mount in mounts] == [("/data", None), ("/again", True)]
        assert (volume["persistentVolumeClaim"], pod["spec"]["securityContext"]["fsGroup"]) == (
            {"claimName": "data"},
            100,
        )


def test_a_template_keeps_its_own_mount_and_security_context(tmp_path):
    manifest = job(rayClusterSpec=cluster_spec(headGroupSpec=head(template=WITH_DATA)))
    (tmp_path / "job.json").write_text(json.dumps(manifest))
    options = ("-f", str(tmp_path / "job.json"), "--no-working-dir")
    (made,) = objects(*options, "--volume=data:/data")
    assert made["spec"]["rayClusterSpec"]["headGroupSpec"]["template"] == WITH_DATA
    assert "has something else at /data" in run(*options, "--volume=other:/data", "--", "x").output


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--pool=small", "--volume=data:/data"], "refused to create"),
        (["--pool=small", "--volume=data:/data:ro"], "not all of them have data:/data:ro"),
        (["--pool=partly", "--volume=data:/data"], "the pods of RayClusterPool partly run already"),
        (["--pool=hidden", "--volume=data:/data"], "whether they have it could not be read"),
        (["--cluster=demo", "--volume=data:/data"], "the pods of RayCluster demo run already"),
        ([*NEW, "--volume=misspelt:/data"], "there is no PersistentVolumeClaim misspelt"),
        ([*NEW, "--volume=hidden:/data", "--secret=hidden"], "refused to create"),
        ([*NEW, "--volume=solo:/data"], "refused to create"),
        ([*NEW, "--volume=solo:/data", "--workers=1"], "claim solo is ReadWriteOncePod"),
        ([*NEW, "--volume=local:/data", "--workers=1"], "have to be on one node"),
        ([*NEW, "--volume=./data:/data"], "must be CLAIM:PATH"),
        ([*NEW, "--volume=data:data"], "must be CLAIM:PATH"),
        ([*NEW, "--volume=data:/"], "must be CLAIM:PATH"),
        ([*NEW, "--secret=misspelt"], "there is no Secret misspelt"),
        ([*NEW, "--secret=A B"], "cannot be the name of a Secret"),
        ([*NEW, "--priority=1"], "only a pool has a queue"),
        ([*NEW, "--retry-on=Stopped"], "'Stopped' is not one of"),
        ([*NEW, "--label=sweep"], "must be KEY=VALUE"),
        ([*NEW, "--label=sweep=a b"], "the value of sweep may have"),
        ([*NEW, "--label=metaray.io/expired=true"], "is set by metaray"),
    ],
)
def test_what_cannot_work_is_refused_before_a_job_is_created(existing, options, complaint):
    with_data = head(template=WITH_DATA)
    existing["rayclusterpools.metaray.io/small"] = pool(rayClusterSpec=cluster_spec(headGroupSpec=with_data))
    existing["rayclusterpools.metaray.io/partly"] = pool(rayClusterSpec=cluster_spec(group(), headGroupSpec=with_data))
    existing["rayclusters.ray.io/demo"] = {"spec": cluster_spec()}
    for name, mode in (("solo", "ReadWriteOncePod"), ("local", "ReadWriteOnce")):
        existing[f"persistentvolumeclaims/{name}"] = VOLUME_CLAIM.new(name, spec={"accessModes": [mode]})
    assert complaint in run(*options, "--", "x").output


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_file_of_variables_goes_as_variables_and_not_as_code(folder, monkeypatch, saved):  # noqa: F811
    monkeypatch.setenv("FROM_SHELL", "s")
    (folder / "vars").write_bytes(saved('A=$1 # one\n\nexport B="two\nlines"\nC=file\nFROM_SHELL\nEMPTY=\n'))
    (folder / "link").symlink_to("vars")
    _, code, _ = objects("--pool=small", "--env-file=vars")
    (archive,) = code["data"].values()
    assert zipfile.ZipFile(io.BytesIO(base64.b64decode(archive))).namelist() == ["train.py"]
    environment = Environment(variables={"C": "option"}).with_env_files([folder / "vars"])
    assert environment.variables == {"A": "$1", "B": "two\nlines", "C": "option", "FROM_SHELL": "s", "EMPTY": ""}


@pytest.mark.parametrize("working_dir", ["--working-dir=.", "--no-working-dir"])
def test_a_file_of_variables_is_left_out_of_a_module_too(folder, working_dir):  # noqa: F811
    (folder / "pkg").mkdir()
    (folder / "pkg/__init__.py").write_text("")
    (folder / "pkg/prod.env").write_text("TOKEN=hunter2\n")
    options = ("--env-file=pkg/prod.env", '--runtime-env={"py_modules": ["pkg"]}')
    _, code, _ = objects("--pool=small", working_dir, *options)
    archives = [zipfile.ZipFile(io.BytesIO(base64.b64decode(archive))) for archive in code["data"].values()]
    sent = [name.rpartition("/")[2] for archive in archives for name in archive.namelist()]
    assert ("__init__.py" in sent, "prod.env" in sent) == (True, False)


@pytest.mark.parametrize("line", ["hunter2", "A='hunter2", "A hunter2"])
def test_a_bad_line_is_named_and_not_quoted(folder, line):  # noqa: F811
    (folder / "vars").write_text(f"GOOD=1\n\n{line}\n")
    output = run(*NEW, "--env-file=vars", "--", "x").output
    assert ("vars:3: must be NAME=VALUE" in output, "hunter2" in output) == (True, False)


def test_the_options_reach_the_job_and_its_own_variables_come_last():
    options = ["--secret=keys", "-e", "A=1", "--priority=-2", "--label=sweep=7", "--no-output-timeout=10m"]
    manifest, own = objects("--pool=small", "--no-working-dir", *options)
    spec = manifest["spec"]
    assert [source["secretRef"]["name"] for source in spec["envFrom"]] == ["keys", own["metadata"]["name"]]
    assert (spec["priority"], spec["noOutputTimeoutSeconds"], manifest["metadata"]["labels"]) == (
        -2,
        600,
        {"sweep": "7"},
    )


def test_only_the_named_causes_are_tried_again(world):
    (manifest,) = objects(*NEW, "--retry-on=Disrupted")
    training = world.apply(manifest)
    world.node.set_status(world.head, phase="Failed", reason="Evicted", conditions=[])
    world.run(20)
    training.end_in_ray("FAILED", then=20, driver_exit_code=1)
    causes = [attempt["cause"] for attempt in training.status["attempts"]]
    assert (causes, training.outcome[0]) == (["Disrupted", "AppError"], "Failed")
