"""`runtimeEnvYAML`: a spare is ready once it has built the pool's environment."""

import pytest

from metaray.kube.kinds import JOB, RAY_CLUSTER
from tests.manifests import cluster_spec, env_of, group, job, names, pool, pooled_job, template
from tests.world.node import READY, UNREADY

NUMPY = "pip: [numpy]"
PIPS_ERROR = """runtime_env setup failed: Failed to set up runtime environment.
Traceback (most recent call last):
    raise SubprocessCalledProcessError(
ray._private.runtime_env.utils.SubprocessCalledProcessError: Run cmd[9] failed with the following details.
Command '['python', '-m', 'pip', 'install']' returned non-zero exit status 1.
Last 50 lines of stdout:
    ERROR: Could not find a version that satisfies the requirement nunpy (from versions: none)
    ERROR: No matching distribution found for nunpy

"""
CACHE = "RAY_RUNTIME_ENV_PIP_CACHE_SIZE_GB"


def test_a_job_waits_for_the_build_and_finds_nothing_left_of_it(world):
    world.node.runs_helpers = False
    small = world.apply(pool(runtimeEnvYAML=NUMPY, maxClusters=1))
    (spare,) = names(world.all(RAY_CLUSTER))
    run = world.apply(pooled_job())
    world.run(90)
    assert (small.status["ready"], run.status.get("rayClusterName")) == (0, None)
    assert f"RayCluster {spare} is building the pool's runtime environment" in run.status["message"]
    world.node.runs_helpers = True
    world.run(1)
    assert (run.outcome[1], world.node.builds, names(world.all(JOB))) == (
        "RUNNING",
        [(spare, {"pip": ["numpy"]})],
        ["job"],
    )


def test_a_pool_at_rest_builds_once_and_writes_nothing(world):
    small = world.apply(pool(runtimeEnvYAML=NUMPY, spare=2))
    world.run(5)
    assert (world.writes_during(120), small.status["ready"], len(world.node.builds)) == ([], 2, 2)
    small.wipe_status()
    assert (small.status["ready"], len(world.node.builds)) == (2, 2)


@pytest.mark.parametrize("text", ["", "# none yet\n", "{}"])
def test_without_an_environment_there_is_no_build(world, text):
    small = world.apply(pool(runtimeEnvYAML=text))
    assert (small.status["ready"], world.all(JOB)) == (1, [])


def test_a_failed_build_says_why_and_its_spare_is_replaced_ever_later(world):
    world.node.build_error = PIPS_ERROR
    small = world.apply(pool(runtimeEnvYAML="pip: [nunpy]", maxClusters=1))
    run = world.apply(pooled_job())
    world.run(5)
    for waiting in (small, run):
        assert waiting.status["cause"] == "RuntimeEnvFailed"
        assert (
            "none) ERROR: No matching distribution found for nunpy. The log of Job"
            in waiting.condition("Waiting")["message"]
        )
    counts = []
    for _ in range(7):
        world.run(63)
        counts.append(len(world.node.builds))
    assert (counts, run.status.get("rayClusterName")) == ([2, 2, 3, 3, 3, 3, 4], None)
    world.node.build_error = ""
    small.patch(runtimeEnvYAML=NUMPY)
    world.run(5)
    assert (run.outcome[1], small.status.get("replacements", 0)) == ("RUNNING", 0)


def test_pips_words_stay_out_of_the_status_where_logs_must(world):
    world.loop.settings = world.loop.settings.model_copy(update={"record_log_tail": False})
    world.node.build_error = PIPS_ERROR
    small = world.apply(pool(runtimeEnvYAML=NUMPY))
    assert (small.status["cause"], "nunpy" in str(small.status)) == ("RuntimeEnvFailed", False)


def test_a_build_that_never_ends_costs_its_spare_after_half_an_hour(world):
    world.node.runs_helpers = False
    world.apply(pool(runtimeEnvYAML=NUMPY))
    first = names(world.all(RAY_CLUSTER))
    world.run(1700)
    assert names(world.all(RAY_CLUSTER)) == first
    world.run(150)
    assert names(world.all(RAY_CLUSTER)) != first


@pytest.mark.parametrize("loss", ["pod", "container"])
def test_a_worker_that_starts_anew_has_the_spare_build_again(world, loss):
    small = world.apply(pool(runtimeEnvYAML=NUMPY, rayClusterSpec=cluster_spec(group())))
    world.run(5)
    world.node.runs_helpers = False
    if loss == "pod":
        world.delete(world.workers[0])
    for conditions in (UNREADY, READY) if loss == "container" else ():
        world.node.set_status(world.workers[0], conditions=conditions)
        world.run(2)
    world.run(20)
    assert (world.one(RAY_CLUSTER)["status"]["readyWorkerReplicas"], small.status["ready"]) == (1, 0)
    world.node.runs_helpers = True
    world.run(1)
    assert (small.status["ready"], len(world.node.builds), len(world.all(JOB))) == (1, 2, 1)


def test_a_stale_cache_gives_out_no_spare_whose_worker_is_new(world):
    world.apply(pool(runtimeEnvYAML=NUMPY, rayClusterSpec=cluster_spec(group()), maxClusters=1))
    world.run(5)
    cached = world.all(RAY_CLUSTER)
    world.node.runs_helpers = False
    world.delete(world.workers[0])
    world.run(20)
    world.node.end_helper(world.one(JOB), "Failed")
    world.loop.frozen[RAY_CLUSTER.key] = cached
    world.node.runs_helpers = True
    world.apply(pooled_job())
    world.run(5)
    assert "metaray.io/job" not in world.one(RAY_CLUSTER)["metadata"]["labels"]


@pytest.mark.parametrize(
    ("before", "after", "is_replaced"),
    [("", NUMPY, True), (NUMPY, "pip: [scipy]", True), (NUMPY, "", True), (NUMPY, "pip:\n- numpy # arrays", False)],
)
def test_an_edit_replaces_the_spares_unless_it_changes_only_the_wording(world, before, after, is_replaced):
    small = world.apply(pool(runtimeEnvYAML=before))
    first = names(world.all(RAY_CLUSTER))
    small.patch(runtimeEnvYAML=after)
    world.run(5)
    assert (names(world.all(RAY_CLUSTER)) != first, small.status["ready"]) == (is_replaced, 1)
    assert len(world.all(JOB)) == bool(after)


def test_ray_has_room_to_keep_a_large_installation(world):
    own = group(template=template(env=[{"name": CACHE, "value": "30"}]))
    world.apply(pool(runtimeEnvYAML=NUMPY, rayClusterSpec=cluster_spec(own)))
    assert [env_of(pod["spec"]["containers"][0])[CACHE] for pod in (world.head, *world.workers)] == ["100", "30"]


def test_a_spare_starts_workers_ahead_only_where_they_are_few_and_of_use(world):
    def sized(name, cpu, memory="64Gi", **fields):
        return group(name=name, template=template(resources={"limits": {"cpu": cpu, "memory": memory}}), **fields)

    groups = [
        sized("fits", 8),
        sized("many", 9),
        sized("tight", 2, "1Gi"),
        group(name="unsized", template=template(resources={})),
    ]
    groups += [sized("none", 2, rayStartParams={"num-cpus": "0"}), sized("shell", 2, rayStartParams={"num-cpus": "$N"})]
    world.apply(pool(rayClusterSpec=cluster_spec(*groups)))
    world.apply(pool("other", runtimeEnvYAML=NUMPY, rayClusterSpec=cluster_spec(sized("packages", 2))))
    ahead = [pod for pod in world.workers if "RAY_enable_worker_prestart" in env_of(pod["spec"]["containers"][0])]
    assert (len(world.workers), [pod["metadata"]["labels"]["ray.io/group"] for pod in ahead]) == (7, ["fits"])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("pip: [numpy", "line 1"),
        ("- numpy", "line 1: must be a mapping"),
        ("pip: requirements.txt", "pip must list its packages"),
        ("uv: {packages: requirements.txt}", "uv must list its packages"),
        ("conda: environment.yml", "conda must list its packages"),
        ("{pip: [a], uv: [b]}", "can have only one of pip and uv"),
        ("pip: ['-r ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/r.txt']", "pip cannot name the working directory"),
        ("working_dir: .", "working_dir must be a remote URI"),
        ("py_modules: [../common]", "py_modules must be a list of remote URIs"),
        ("env_vars: [A]", "env_vars must be a mapping"),
        pytest.param(f"pip: [{'a' * 20_000}]", "is over the limit of 20,000 bytes", id="large"),
    ],
)
def test_a_bad_environment_is_named_and_costs_no_spare(world, text, complaint):
    small = world.apply(pool(runtimeEnvYAML=NUMPY))
    before = names([*world.all(RAY_CLUSTER), *world.all(JOB)])
    small.patch(runtimeEnvYAML=text)
    assert f"spec.runtimeEnvYAML: {complaint}" in small.condition("SpecValid")["message"]
    assert names([*world.all(RAY_CLUSTER), *world.all(JOB)]) == before


def test_a_job_whose_own_packages_fail_shows_the_installers_error_too(world):
    run = world.apply(job())
    run.end_in_ray("FAILED", PIPS_ERROR, then=20, error_type="RUNTIME_ENV_SETUP_FAILURE")
    assert run.status["attempts"][-1]["message"].endswith("No matching distribution found for nunpy")
