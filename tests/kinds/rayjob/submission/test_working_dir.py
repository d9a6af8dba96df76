"""`workingDirFrom`."""

import io
import zipfile

import pytest

from metaray.agents.package import ARCHIVE_PART, NAMED_PART, package_of
from metaray.kube.kinds import CONFIG_MAP, JOB
from tests.manifests import job

CODE = [{"configMap": {"name": "code"}}]


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode", "SidecarMode"])
def test_the_submitter_alone_mounts_the_files(world, mode):
    world.node.runs_helpers = False
    world.apply(CONFIG_MAP.new("code", data={"train.py": ""}))
    world.apply(job(workingDirFrom=CODE, submissionMode=mode))
    pod = world.head if mode == "SidecarMode" else world.one(JOB)["spec"]["template"]
    (volume,) = (volume for volume in pod["spec"]["volumes"] if "projected" in volume)
    mounting = [
        c["name"] for c in pod["spec"]["containers"] for m in c.get("volumeMounts", []) if m["name"] == volume["name"]
    ]
    assert (volume["projected"]["sources"], mounting) == (CODE, ["ray-job-submitter"])


def test_a_job_waits_for_its_files_and_says_so(world):
    run = world.apply(job(workingDirFrom=CODE))
    world.run(30)
    assert (run.status["cause"], world.all(JOB)) == ("WorkingDirNotFound", [])
    assert "ConfigMap code" in run.condition("Waiting")["message"]
    world.apply(CONFIG_MAP.new("code", data={}))
    world.run(5)
    assert (run.outcome[:2], run.condition("WorkingDirFound")) == (("Running", "RUNNING"), None)


def test_files_that_never_come_fail_the_job(world):
    run = world.apply(job(workingDirFrom=[{"secret": {"name": "code"}}]))
    world.run(130)
    assert (run.outcome[0], run.status["attempts"][-1]["cause"]) == ("Failed", "SubmissionFailed")
    assert "Secret code" in run.status["message"]


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"workingDirFrom": [{}]}, "workingDirFrom[0]"),
        ({"workingDirFrom": [{"secret": {"name": "../a"}}]}, "workingDirFrom[0].secret.name"),
        (
            {"workingDirFrom": [{"secret": {"name": "a", "items": [{"key": "a", "path": "a/../../b"}]}}]},
            "items[0].path",
        ),
        ({"workingDirFrom": CODE, "runtimeEnvYAML": "working_dir: s3://a/b.zip"}, "workingDirFrom"),
        ({"workingDirFrom": CODE, "submissionMode": "InteractiveMode"}, "workingDirFrom"),
        ({"deleteAfterSeconds": -1}, "deleteAfterSeconds"),
    ],
)
def test_a_mistake_names_its_field(world, fields, path):
    assert path in world.apply(job(**fields)).condition("SpecValid")["message"]


def test_the_files_that_the_runtime_environment_names_go_with_a_remote_working_dir(world):
    named = {"secret": {"name": "named", "items": [{"key": "part", "path": f"{NAMED_PART}0"}]}}
    run = world.apply(job(workingDirFrom=[named], runtimeEnvYAML="working_dir: s3://a/b.zip"))
    assert run.outcome[0] == "Initializing"


def test_the_package_has_the_archives_files_and_the_mounted_ones_under_a_name_that_follows_them(tmp_path):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("src/é.py", "from the archive")
    data = tmp_path / "..data"
    (data / "conf").mkdir(parents=True)
    for name, content in {
        f"{ARCHIVE_PART}0": buffer.getvalue()[:40],
        f"{ARCHIVE_PART}1": buffer.getvalue()[40:],
        "conf/a": b"1",
    }.items():
        (data / name).write_bytes(content)
    for path in data.iterdir():  # as the kubelet lays a volume out
        (tmp_path / path.name).symlink_to(path)
    name, content = package_of(str(tmp_path))
    packed = zipfile.ZipFile(io.BytesIO(content))
    assert {entry: packed.read(entry) for entry in packed.namelist()} == {
        "src/é.py": b"from the archive",
        "conf/a": b"1",
    }
    assert package_of(str(tmp_path))[0] == name
    (data / "conf/a").write_text("2")
    assert package_of(str(tmp_path))[0] != name
