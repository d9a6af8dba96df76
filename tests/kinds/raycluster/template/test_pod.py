import subprocess

import pytest

from metaray.kube.kinds import POD
from tests.manifests import cluster, env_of, group, head, template
from tests.world import World

HEAD_HOST = "demo-head-svc.team.svc.cluster.local"


def ray_of(pod):
    return pod["spec"]["containers"][0]


def flags_of(pod):
    """The arguments that `ray` really gets from the shell."""
    script = "ulimit() { :; }; ray() { printf '%s\\n' \"$@\"; }; " + ray_of(pod)["args"][0]
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout.splitlines()


def worker_of(world, **fields):
    world.apply(cluster(group(**fields)))
    return world.workers[0]


def test_the_dashboard_listens_on_both_families_where_services_have_ipv6_addresses():
    world = World(ipFamily="IPv6")
    world.apply(cluster())
    assert "--dashboard-host=" in flags_of(world.head)


def test_the_start_lines_follow_from_the_containers(world):
    worker = worker_of(world)
    common = ["--memory=3221225472", "--metrics-export-port=8080"]
    assert flags_of(world.head) == [
        *("start", "--head", "--block", "--dashboard-agent-listen-port=52365", "--dashboard-host=0.0.0.0"),
        *(*common, "--num-cpus=2"),
    ]
    assert flags_of(worker) == [
        *("start", f"--address={HEAD_HOST}:6379", "--block", "--dashboard-agent-listen-port=52365"),
        *(*common, "--num-cpus=2"),
    ]
    assert ray_of(worker)["args"][0].endswith(env_of(ray_of(worker))["KUBERAY_GEN_RAY_START_CMD"])


@pytest.mark.parametrize(
    ("fields", "present", "absent"),
    [
        (
            {"rayStartParams": {"verbose": "TRUE", "quiet": "false", "log-color": "false"}},
            ["--verbose", "--log-color=false"],
            "quiet",
        ),
        (
            {"template": template(resources={"requests": {"cpu": "1500m", "memory": "1Gi"}})},
            ["--num-cpus=2"],
            "--memory",
        ),
        (
            {"template": template(resources={"limits": {"a.com/gpu": 0, "nvidia.com/mig-1g.5gb": 3}})},
            ["--num-gpus=3"],
            "cpus",
        ),
        (
            {"resources": {"CPU": "500m", "GPU": "1", "it's": "1.5", "bad": "x"}},
            ["--num-cpus=1", "--num-gpus=1", '--resources={"it\'s":1.5}'],
            "bad",
        ),
        ({"labels": {"zone": "b", "ray.io/market": "spot"}}, ["--labels=ray.io/market=spot,zone=b"], "--resources"),
        (
            {
                "rayStartParams": {"resources": '"{\\"own\\": 1}"'},
                "template": template(resources={"limits": {"google.com/tpu": 4, "x/gpu": 1}}),
            },
            ['--resources={"TPU":4,"own":1}', "--num-gpus=1"],
            "cpus",
        ),
    ],
)
def test_flags_come_from_params_group_fields_and_limits(world, fields, present, absent):
    flags = flags_of(worker_of(world, **fields))
    assert set(present) <= set(flags)
    assert absent not in " ".join(flags)


def test_a_users_command_runs_first_even_when_it_ends_in_a_newline(world):
    worker = worker_of(world, template=template(command=["echo one"], args=["&& echo two\n"]))
    assert flags_of(worker)[:3] == ["one", "two", "start"]


@pytest.mark.parametrize(
    "pod",
    [
        template(args=["ray start --block"]),
        template(metadata={"annotations": {"ray.io/overwrite-container-cmd": "True"}}, args=["x"]),
    ],
)
def test_a_command_that_starts_ray_itself_is_kept(world, pod):
    ray = ray_of(worker_of(world, template=pod))
    assert (ray.get("command"), ray["args"]) == (None, pod["spec"]["containers"][0]["args"])


def test_the_users_template_passes_through(world):
    spec = {"priorityClassName": "high", "aFieldOfTheFuture": {"a": 1}, "initContainers": [{"name": "mine"}]}
    metadata = {"labels": {"team": "a", "ray.io/cluster": "x", "controller-uid": "x"}, "finalizers": ["example.com/f"]}
    worker = worker_of(world, template=template(spec, metadata, env=[{"name": "RAY_PORT", "value": "1"}]))
    assert (worker["spec"]["priorityClassName"], worker["spec"]["aFieldOfTheFuture"]) == ("high", {"a": 1})
    assert (worker["metadata"]["labels"]["team"], worker["metadata"]["labels"]["ray.io/cluster"]) == ("a", "demo")
    assert (worker["metadata"]["finalizers"], env_of(ray_of(worker))["RAY_PORT"]) == (["example.com/f"], "1")
    inits = worker["spec"]["initContainers"]
    assert [(c["name"], env_of(c)["FQ_RAY_IP"]) for c in inits] == [("mine", HEAD_HOST), ("wait-gcs-ready", HEAD_HOST)]


def test_the_autoscaler_finds_the_variables_that_it_needs(world):
    env = env_of(ray_of(worker_of(world)))
    assert env["RAY_CLOUD_INSTANCE_ID"] == {"fieldRef": {"fieldPath": "metadata.name"}}
    assert env["RAY_NODE_TYPE_NAME"] == {"fieldRef": {"fieldPath": "metadata.labels['ray.io/group']"}}
    assert (env["RAY_USAGE_STATS_KUBERAY_IN_USE"], env["RAY_ADDRESS"]) == ("1", f"{HEAD_HOST}:6379")


def test_shared_memory_is_as_large_as_the_limit_unless_the_user_provides_it(world):
    own = template({"volumes": [{"name": "mine"}]}, volumeMounts=[{"name": "mine", "mountPath": "/dev/shm"}])
    assert worker_of(world, template=own)["spec"]["volumes"] == [{"name": "mine"}]
    assert world.head["spec"]["volumes"] == [
        {"name": "shared-mem", "emptyDir": {"medium": "Memory", "sizeLimit": "3Gi"}}
    ]


def test_probes_wait_for_nothing_and_respect_the_users(world):
    mine = {"tcpSocket": {"port": 1}}
    worker, ray = ray_of(worker_of(world, template=template(livenessProbe=mine))), ray_of(world.head)
    assert (ray["startupProbe"]["periodSeconds"], ray["readinessProbe"].get("initialDelaySeconds")) == (1, None)
    assert ray["startupProbe"]["httpGet"] == ray["readinessProbe"]["httpGet"] == {"path": "/api/healthz", "port": 52365}
    assert (worker["livenessProbe"], "startupProbe" in worker) == (mine, False)


def test_an_older_ray_is_probed_on_its_older_routes(world):
    world.apply(cluster(rayVersion="2.9.0", headGroupSpec=head(rayStartParams={"dashboard-port": "9000"})))
    script = ray_of(world.head)["readinessProbe"]["exec"]["command"][2]
    assert "localhost:52365/api/local_raylet_healthz" in script
    assert "localhost:9000/api/gcs_healthz" in script


def test_the_operators_defaults_fill_gaps_and_its_injections_can_be_turned_off():
    world = World(
        defaultPodLabels={"team": "default", "tier": "x"},
        defaultContainerEnvs=[{"name": "A", "value": "default"}, {"name": "B", "value": "default"}],
        workerSidecarContainers=[{"name": "logs"}],
        enableProbesInjection=False,
        enableInitContainerInjection=False,
        enableLoginShell=True,
    )
    worker = worker_of(
        world, template=template(None, {"labels": {"team": "mine"}}, env=[{"name": "A", "value": "mine"}])
    )
    ray, marks = ray_of(worker), worker["metadata"]["labels"]
    assert (marks["team"], marks["tier"], env_of(ray)["A"], env_of(ray)["B"]) == ("mine", "x", "mine", "default")
    assert [len(pod["spec"]["containers"]) for pod in world.all(POD)] == [1, 2]
    assert ("initContainers" in worker["spec"], "readinessProbe" in ray, ray["command"][1]) == (False, False, "-cl")
