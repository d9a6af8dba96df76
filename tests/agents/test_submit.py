"""The submitter's real command, as the kubelet would start it, against a stand-in for Ray's dashboard."""

import ast
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaray.agents import clean_redis, expand
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.rayjob.output import submitter_log
from metaray.kinds.rayjob.output.excerpt import Excerpt
from metaray.kinds.rayjob.submitters.container import MODULES
from metaray.kube.kinds import CONFIG_MAP, JOB, SECRET
from tests.manifests import ROOT, cluster, cluster_spec, group, job, template
from tests.servers import serving

LOG = "first é\n" + "x" * 70_000 + "\nlast\n"


class Dashboard:
    def __init__(self, outcome="SUCCEEDED", token="secret", refusals=()):
        self.outcome, self.token, self.refusals = outcome, token, list(refusals)
        self.posted, self.streamed, self.nodes = [], threading.Event(), 0
        self.packages = {}

    def __call__(self, request):
        if "User-Agent" not in request.headers:  # as Ray 2.9 does
            return 500, b"Server got itself in trouble"
        if request.headers.get("Authorization") != (self.token and f"Bearer {self.token}"):
            return 401, b"Unauthorized"
        if request.path.startswith("/api/v0/nodes"):
            self.nodes += 1
            return 200, {"data": {"result": {"result": [{}] * self.nodes}}}
        if request.command == "PUT":
            self.packages["gcs://" + request.path.rpartition("/")[2]] = request.body
            return 200, {}
        if request.command == "POST":
            if self.refusals:
                return self.refusals.pop(0)
            self.posted.append(json.loads(request.body))
            return 200, {}
        if not self.posted or (self.streamed.is_set() and not self.outcome):
            return 404, b"unknown"
        if request.path.endswith("/tail"):
            return self._stream(request)
        if request.path.endswith("/logs"):
            return 200, {"logs": LOG}
        ids = {"submission_id": request.path.rpartition("/")[2], "driver_node_id": "n1"}
        return 200, {"status": self.outcome if self.streamed.is_set() else "RUNNING", "message": "é" * 9000, **ids}

    def _stream(self, request):
        first, middle = b"first \xc3", b"\xa9\n" + b"x" * 70_000
        frames = (
            bytes([0x01, len(first)]) + first + bytes([0x89, 0]) + bytes([0x80, 127]) + len(middle).to_bytes(8) + middle
        )
        request.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\n\r\n" + frames)
        assert request.rfile.read(6)[0] == 0x8A  # the pong
        self.streamed.set()


def run_submitter(world, tmp_path, dashboard, **env):
    container = world.one(JOB)["spec"]["template"]["spec"]["containers"][0]
    env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "METARAY_REPORT": str(tmp_path / "word"), **env}
    env.setdefault("RAY_AUTH_TOKEN", "secret")
    with serving(dashboard) as address:
        words = [
            re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", w)
            for w in container["command"] + container["args"]
        ]
        order = json.loads(words[-1].replace("/var/run/metaray", str(tmp_path)))
        words[-1] = json.dumps(order | {"address": address})
        return subprocess.run(words, env=env, capture_output=True, text=True, timeout=60)


@pytest.fixture(autouse=True)
def only_the_real_submitter(world):
    world.node.runs_helpers = False


@pytest.mark.parametrize("outcome", ["SUCCEEDED", "FAILED", "STOPPED"])
def test_it_prints_the_log_once_leaves_the_outcome_and_succeeds_whatever_that_is(world, tmp_path, outcome):
    world.apply(job(jobId="a/b c"))
    dashboard = Dashboard(outcome, refusals=[(500, b"no agent yet")])
    done = run_submitter(world, tmp_path, dashboard)
    assert (done.returncode, done.stdout) == (0, LOG)
    assert dashboard.posted == [{"entrypoint": "python train.py", "submission_id": "a/b c"}]
    word = (tmp_path / "word").read_text()
    assert (json.loads(word)["status"], len(word) < 4096) == (outcome, True)


def test_a_replacement_pod_submits_nothing_and_a_ray_without_auth_gets_no_token(world, tmp_path):
    world.apply(job())
    dashboard = Dashboard(token=None)
    dashboard.posted.append("earlier")
    assert (run_submitter(world, tmp_path, dashboard).stdout, dashboard.posted) == (LOG, ["earlier"])


def test_with_a_head_start_it_submits_only_once_ray_has_every_node(world, tmp_path):
    world.node.starts_pods = False
    world.apply(job(rayClusterSpec=cluster_spec(group(2))))
    for pod in (world.head, *world.workers):
        world.node.start(pod, ready=False)
    world.run()
    dashboard = Dashboard()
    run_submitter(world, tmp_path, dashboard)
    assert (dashboard.nodes, len(dashboard.posted)) == (3, 1)


def test_a_refused_job_fails_the_submitter_with_rays_words(world, tmp_path):
    world.apply(job())
    assert run_submitter(world, tmp_path, Dashboard(refusals=[(400, b"bad runtime_env")])).returncode == 1
    assert "bad runtime_env" in json.loads((tmp_path / "word").read_text())["message"]


def test_a_job_that_ray_has_lost_is_not_submitted_again(world, tmp_path):
    world.apply(job())
    dashboard = Dashboard(outcome=None)
    done = run_submitter(world, tmp_path, dashboard)
    assert (done.returncode, len(dashboard.posted)) == (0, 1), done.stderr
    assert done.stdout in ("", LOG.removesuffix("last\n"))  # the stream may come too late, but no line stays open


def test_only_the_variables_of_the_users_template_are_expanded(world, tmp_path):
    entrypoint = "echo $MINE '$MINE' $HOME $(HOME) $$ `id` && ls"
    own = template(env=[{"name": "MINE", "value": "a;b"}])
    world.apply(job(entrypoint=entrypoint, runtimeEnvYAML="env_vars: {A: '${MINE} $HOME'}", submitterPodTemplate=own))
    dashboard = Dashboard()
    run_submitter(world, tmp_path, dashboard, MINE="a;b", HOME="/submitter")
    assert dashboard.posted[0]["entrypoint"] == "echo 'a;b' '$MINE' $HOME $(HOME) $$ `id` && ls"
    assert dashboard.posted[0]["runtime_env"] == {"env_vars": {"A": "a;b $HOME"}}


@given(st.text("ab \"'$`\\;()#\n", max_size=8))
def test_an_expanded_value_means_what_it_would_to_a_shell(value):
    command = """printf '[%s]' $V "x${V}y" '$V' \\$V "it's $V" '\\' $V"""
    by_shell = subprocess.run(["/bin/sh", "-c", command], env={"V": value}, capture_output=True, check=True)
    by_us = subprocess.run(["/bin/sh", "-c", expand.in_command(command, {"V": value})], env={}, capture_output=True)
    assert by_us.stdout == by_shell.stdout


def without_docstrings_and_own_imports(tree):
    def is_code(node):
        is_own_import = isinstance(node, ast.ImportFrom) and node.module.startswith(("metaray.", "__future__"))
        return not is_own_import and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))

    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = list(filter(is_code, node.body))
    return ast.dump(tree)


@pytest.mark.parametrize("path", sorted((ROOT / "hooks/metaray/agents").glob("[a-z]*.py")), ids=lambda path: path.stem)
def test_an_agent_needs_only_the_standard_library_of_python_3_8(path):
    tree = ast.parse(program(path.stem), feature_version=(3, 8))
    imported = {name.name for node in tree.body if isinstance(node, ast.Import) for name in node.names}
    imported |= {node.module for node in tree.body if isinstance(node, ast.ImportFrom)}
    assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names
    assert without_docstrings_and_own_imports(tree) == without_docstrings_and_own_imports(ast.parse(path.read_text()))


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        (
            {"RAY_REDIS_ADDRESS": "redis:7000,other:1"},
            {"host": "redis", "port": 7000, "password": "", "use_ssl": False},
        ),
        ({"RAY_REDIS_ADDRESS": "rediss://:p%40ss@r"}, {"host": "r", "port": 6379, "password": "p@ss", "use_ssl": True}),
        (
            {"RAY_REDIS_ADDRESS": "redis://:url@r:1", "REDIS_PASSWORD": "env", "REDIS_USERNAME": "me"},
            {"host": "r", "port": 1, "password": "env", "use_ssl": False, "username": "me"},
        ),
    ],
)
def test_the_cleanup_reads_every_form_of_redis_address(env, expected):
    assert clean_redis.arguments(env | {"RAY_external_storage_namespace": "ns"}) == expected | {
        "storage_namespace": "ns"
    }


def test_the_entrypoint_gets_its_submission_id_and_computed_forms_of_a_variable(world, tmp_path):
    entrypoint = 'echo runs/$RAY_JOB_SUBMISSION_ID "${MINE:-default}" ${#MINE} ${OTHER:-default}'
    world.apply(job(entrypoint=entrypoint, submitterPodTemplate=template(env=[{"name": "MINE", "value": "a'b"}])))
    dashboard = Dashboard()
    run_submitter(world, tmp_path, dashboard, MINE="a'b", RAY_JOB_SUBMISSION_ID="job-1")
    on_the_cluster = subprocess.check_output(["/bin/sh", "-c", dashboard.posted[0]["entrypoint"]], env={}, text=True)
    assert on_the_cluster == "runs/job-1 a'b 3 default\n"


@pytest.mark.parametrize(
    ("env", "packages"),
    [
        ({"pip": "/on/the/head.txt"}, "-r /on/the/head.txt"),
        ({"pip": "deps.in", "working_dir": "s3://a/b.zip"}, "-r ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/deps.in"),
    ],
)
def test_a_file_of_requirements_that_the_submitter_lacks_is_read_on_the_cluster(world, tmp_path, env, packages):
    world.apply(job(runtimeEnvYAML=json.dumps(env)))
    dashboard = Dashboard()
    run_submitter(world, tmp_path, dashboard)
    sent = dashboard.posted[0]["runtime_env"]
    assert sent | {"pip": [line for line in sent["pip"] if not line.startswith("#")]} == env | {"pip": [packages]}


def test_a_log_that_is_not_utf_8_is_printed_all_the_same(world, tmp_path):
    class AsRayFailsOnIt(Dashboard):
        def __call__(self, request):
            if request.path == "/api/v0/logs/file?lines=-1&submission_id=mine&node_id=n1":  # it needs both
                return 200, "first é\r\n".encode() + b"\xff\nlast\n"
            return (500, b"UnicodeDecodeError") if request.path.endswith("/logs") else super().__call__(request)

        def _stream(self, request):
            request.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\n\r\n\x81\x06first ")
            self.streamed.set()

    world.apply(job(jobId="mine"))
    done = run_submitter(world, tmp_path, AsRayFailsOnIt())
    assert (done.returncode, done.stdout) == (0, "first é\n\ufffd\nlast\n")


def test_no_module_of_the_submitter_replaces_a_name_of_another():
    statements = ast.parse(program(*MODULES)).body
    names = [node.name for node in statements if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    targets = [target for node in statements if isinstance(node, ast.Assign) for target in node.targets]
    names += [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    assert len(names) == len(set(names))


def mount(folder, files):
    """As the kubelet lays a volume out."""
    (folder / "..data").mkdir(parents=True)
    for name, content in files.items():
        (folder / "..data" / name).write_bytes(content)
        (folder / name).symlink_to(f"..data/{name}")


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode"])
def test_it_uploads_the_code_and_its_modules_and_reads_its_requirements(world, tmp_path, mode):
    world.apply(CONFIG_MAP.new("code", data={}))
    environment = "{pip: requirements.txt, py_modules: [helper.py]}"
    world.apply(job(workingDirFrom=[{"configMap": {"name": "code"}}], runtimeEnvYAML=environment, submissionMode=mode))
    mount(tmp_path / "working-dir", {"requirements.txt": b"pandas==2\n", "helper.py": b""})
    dashboard = Dashboard()
    assert run_submitter(world, tmp_path, dashboard).returncode == 0
    code, module = dashboard.packages
    assert dashboard.posted[0]["runtime_env"] == {"pip": ["pandas==2"], "py_modules": [module], "working_dir": code}


TOKEN = "hf_0123456789"


@pytest.fixture
def with_a_token(world, tmp_path):
    world.apply(SECRET.new("keys"))
    sources = [{"secretRef": {"name": "keys"}}, {"configMapRef": {"name": "absent", "optional": True}}]
    own = template(env=[{"name": "MINE", "value": "expanded"}])
    environment = "env_vars: {TOKEN: old, OTHER: $MINE}"
    world.apply(job(envFrom=sources, runtimeEnvYAML=environment, submitterPodTemplate=own))
    mount(tmp_path / "env/0", {"TOKEN": TOKEN.encode(), "TEXT": b"$(MINE)"})
    mount(tmp_path / "env/1", {})


def test_the_values_of_env_from_go_over_those_of_the_spec_and_are_not_expanded(world, tmp_path, with_a_token):
    dashboard = Dashboard()
    assert run_submitter(world, tmp_path, dashboard, MINE="expanded").stdout == LOG
    assert dashboard.posted[0]["runtime_env"]["env_vars"] == {"TOKEN": TOKEN, "TEXT": "$(MINE)", "OTHER": "expanded"}


class Repeating(Dashboard):
    """A Ray whose record of a failed job, and whose log, have the token in them."""

    def __init__(self, driver_node_id):
        super().__init__("FAILED")
        self.record, self.states = {"driver_node_id": driver_node_id}, ["PENDING", "FAILED"]

    def __call__(self, request):
        if not self.posted:
            return super().__call__(request)
        if request.path.endswith("/tail"):
            return 404, b""
        if request.path.endswith("/logs"):
            return 200, {"logs": f"bad: {TOKEN}\nin {self.posted[0]['runtime_env']}"}
        state = self.states.pop(0) if self.states else "FAILED"
        return 200, self.posted[0] | self.record | {"status": state, "message": f"failed: {TOKEN}"}


@pytest.mark.parametrize(
    ("dashboard", "output"),
    [
        (lambda: Dashboard(refusals=[(400, f"failed: {TOKEN}".encode())]), ""),
        (lambda: Repeating(driver_node_id=None), "bad: [hidden:TOKEN]\n"),
        (lambda: Repeating(driver_node_id="n1"), f"bad: {TOKEN}\n"),
    ],
    ids=["refused", "never started", "the driver's own output"],
)
def test_rays_words_never_repeat_a_value(world, tmp_path, with_a_token, dashboard, output):
    done = run_submitter(world, tmp_path, dashboard())
    first, newline, environment = done.stdout.partition("\n")
    assert (first + newline, TOKEN in environment + done.stderr) == (output, False)
    assert not output or environment.endswith("'TOKEN': '[hidden:TOKEN]', 'TEXT': '[hidden:TEXT]'}}\n")
    assert json.loads((tmp_path / "word").read_text())["message"].endswith("failed: [hidden:TOKEN]")


def test_a_value_that_no_process_can_have_fails_the_submitter_by_its_name(world, tmp_path, with_a_token):
    (tmp_path / "env/1/KEY").write_bytes(b"secret\0")
    dashboard = Dashboard()
    done = run_submitter(world, tmp_path, dashboard)
    assert (done.returncode, dashboard.posted, "secret" in done.stderr) == (1, [], False)
    assert "the value of KEY must be UTF-8 text" in json.loads((tmp_path / "word").read_text())["message"]


def test_a_runtime_environment_with_which_no_driver_could_start_is_not_sent(world, tmp_path):
    (tmp_path / "lock.txt").write_text("package==1\n" * 10_000)
    world.apply(job(runtimeEnvYAML=f"pip: {tmp_path}/lock.txt"))
    dashboard = Dashboard()
    done = run_submitter(world, tmp_path, dashboard)
    assert (done.returncode, dashboard.posted, "over the limit of 120,000 bytes" in done.stderr) == (1, [], True)


def test_a_reader_can_number_any_end_of_a_long_log(world, tmp_path):
    world.apply(job())
    lines = [f"line {number} {'x' * 90}" for number in range(9000)]

    class Long(Dashboard):
        def __call__(self, request):
            return (200, {"logs": "\n".join(lines)}) if request.path.endswith("/logs") else super().__call__(request)

        def _stream(self, request):
            self.streamed.set()

    done = run_submitter(world, tmp_path, Long())
    first, *_, last = done.stderr.splitlines()
    log = [first, *done.stdout.splitlines(), last]
    assert submitter_log.excerpt_of(log) == Excerpt(lines, 0, True)
    for rotated in (1, 4000, 8990):
        for found in (submitter_log.excerpt_of(log[rotated:]), submitter_log.excerpt_of(log[rotated:-1])):
            assert found.lines == lines[found.start :]
    assert len(log) - len(lines) == 6


@pytest.mark.parametrize(("failures", "is_whole"), [(1, True), (99, False)])
def test_a_last_read_that_fails_is_tried_again_and_else_reported(world, tmp_path, failures, is_whole):
    world.apply(job())

    class Failing(Dashboard):
        reads = 0

        def __call__(self, request):
            self.reads += request.path.endswith("/logs")
            return (
                (502, b"") if request.path.endswith("/logs") and self.reads <= failures else super().__call__(request)
            )

    done = run_submitter(world, tmp_path, Failing())
    found = submitter_log.excerpt_of([*done.stdout.splitlines(), *done.stderr.splitlines()])
    assert (done.returncode, done.stdout == LOG, found.reaches_the_end) == (0, is_whole, is_whole)


def test_it_does_not_follow_another_job_of_its_id(world, tmp_path):
    world.apply(cluster())
    world.apply(job(jobId="nightly", clusterSelector={"ray.io/cluster": "demo"}))
    dashboard = Dashboard()
    dashboard.posted.append("somebody else's")
    done = run_submitter(world, tmp_path, dashboard)
    assert (done.returncode, done.stdout, "another job with the id nightly" in done.stderr) == (1, "", True)
