"""How a spare builds its pool's runtime environment, and what of that a job is sent with."""

import json

import pytest

from metaray.agents import build_environment
from metaray.agents.pool_environment import over_pools
from metaray.kube.kinds import CONFIG_MAP, JOB
from tests.agents import child_job
from tests.agents.test_submit import Dashboard, run_submitter
from tests.manifests import cluster_spec, group, pool, pooled_job

PIP = ["--no-index", "--find-links /wheels", "numpy==2.1", "scikit-learn>=1.5"]
POOLS = {"pip": PIP, "env_vars": {"A": "pool", "B": "pool"}}


@pytest.mark.parametrize(
    "own",
    [
        {},
        {"pip": None},
        {"working_dir": "gcs://code.zip"},
        {"pip": PIP[::-1]},
        {"pip": ["Scikit_Learn >= 1.5  # models", "numpy==2.1", "", "# wheels", "--find-links=/wheels", "--no-index"]},
        {"pip": {"packages": PIP + PIP, "pip_check": False}},
        {"uv": PIP},
    ],
)
def test_a_job_with_no_packages_or_the_same_gets_the_pools_word_for_word(own):
    rest = {field: value for field, value in own.items() if field == "working_dir"}
    assert over_pools(own, POOLS) == POOLS | rest


@pytest.mark.parametrize(
    "own",
    [
        {"pip": []},
        {"pip": PIP[:-1]},
        {"pip": [*PIP, "pandas"]},
        {"pip": [line.replace("2.1", "2.2") for line in PIP]},
        {"pip": {"packages": PIP, "pip_check": True}},
        {"uv": ["pandas"]},
        {"conda": "base"},
        {"py_executable": "uv run"},
        {"image_uri": "mine"},
    ],
)
def test_other_packages_replace_the_pools(own):
    assert over_pools(own, POOLS) == own | {"env_vars": POOLS["env_vars"]}


@pytest.mark.parametrize(
    ("own", "pools"),
    [
        (["-i one", "-i two", "a"], ["-i two", "-i one", "a"]),
        (["a @ https://host/a.zip#subdirectory=one"], ["a @ https://host/a.zip#subdirectory=two"]),
        (["a_b/c.whl"], ["a-b/c.whl"]),
        (["A_b-1.0-py3-none-any.whl"], ["a-b-1-0-py3-none-any.whl"]),
    ],
)
def test_what_only_looks_alike_is_not_the_same(own, pools):
    assert over_pools({"pip": own}, {"pip": pools}) == {"pip": own}


def test_variables_are_merged_and_an_image_gets_only_what_ray_allows_beside_it():
    assert over_pools({"env_vars": {"B": "own"}}, POOLS)["env_vars"] == {"A": "pool", "B": "own"}
    assert over_pools({"image_uri": "mine"}, {"working_dir": "s3://a/b.zip"}) == {"image_uri": "mine"}


def test_the_submitter_reads_a_requirements_file_and_goes_by_its_clusters_copy(world, tmp_path):
    small = world.apply(pool(runtimeEnvYAML=json.dumps(POOLS), maxClusters=1))
    world.node.runs_helpers = False
    run = world.apply(pooled_job(runtimeEnvYAML="pip: requirements.txt", workingDirFrom=[{"configMap": {"name": "c"}}]))
    small.delete()
    world.apply(CONFIG_MAP.new("c", data={"a": ""}))
    mount = world.store.get(JOB, "job")["spec"]["template"]["spec"]["containers"][0]["volumeMounts"][0]["mountPath"]
    folder = tmp_path / mount.removeprefix("/var/run/metaray/")
    folder.mkdir(parents=True)
    (folder / "requirements.txt").write_bytes("\ufeff# ours\r\n".encode() + "\r\n".join(PIP[::-1]).encode())
    dashboard = Dashboard()
    run_submitter(world, tmp_path, dashboard)
    (posted,) = dashboard.posted
    assert posted["runtime_env"] == POOLS | {"working_dir": next(iter(dashboard.packages))}
    assert posted["submission_id"] == run.status["jobId"]


class Ray:
    """Like the real one, it writes a job anew that is deleted within two seconds of its end."""

    def __init__(self, outcome, job=None):
        self.outcome, self.job, self.posted, self.seconds_since_the_end = outcome, job, [], 0

    def sleep(self, seconds):
        self.seconds_since_the_end += seconds

    def call(self, method, path, body=None):
        if method == "POST":
            assert not self.job
            self.posted.append(body)
            self.job, self.seconds_since_the_end = self.outcome, 0
        elif method == "DELETE":
            self.job = None if self.seconds_since_the_end > 2 else {"status": "FAILED"}
        elif not self.job:
            return 404, ""
        return 200, json.dumps(self.job)


@pytest.mark.parametrize("earlier", [None, {"status": "SUCCEEDED"}])
def test_a_build_is_made_anew_and_leaves_no_job_in_ray(monkeypatch, earlier):
    ray = Ray({"status": "SUCCEEDED"}, earlier)
    monkeypatch.setattr(build_environment.time, "sleep", ray.sleep)
    build_environment.build(ray, {"entrypoint": "true"})
    assert (len(ray.posted), ray.job) == (1, None)


def test_the_jobs_command_awaits_every_node_and_leaves_rays_message(world, tmp_path):
    world.node.runs_helpers = False
    world.apply(pool(runtimeEnvYAML="env_vars: {A: $(PATH)}", rayClusterSpec=cluster_spec(group(2))))
    ray = Ray({"status": "FAILED", "message": "ERROR: no nunpy"})

    def dashboard(request):
        code, text = ray.call(request.command, request.path, json.loads(request.body or "null"))
        return code, text.encode()

    ending = child_job.run(world.one(JOB), dashboard, tmp_path)
    assert ending == child_job.Ending(1, "ERROR: no nunpy\n", {"message": "ERROR: no nunpy"})
    (posted,) = ray.posted
    assert (posted["runtime_env"], posted["entrypoint"].split()[-1]) == ({"env_vars": {"A": "$(PATH)"}}, "3")
