"""What `metaray run` hands to kubectl, and what it refuses."""

import base64
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from metaray.agents import expand
from metaray.agents.named_files import NamedFiles
from metaray.cli.main import main
from metaray.client import Client
from metaray.kube.kinds import JOB, RAY_CLUSTER, RAY_JOB
from metaray.run import archive, errors, places
from metaray.run.cluster_spec import Size
from metaray.run.job_options import JobOptions
from metaray.run.preparation import Request, prepare
from tests.manifests import cluster_spec, env_of, head, job, template
from tests.world import World

KUBECTL = f"""#!/bin/sh
case "$*" in
*current-context*) exit 1 ;;
*"set subject"*) echo '{{"subjects": [{{"namespace": "own"}}]}}' ;;
*get*/hidden*) echo Forbidden >&2; exit 1 ;;
*get*/misspelt* | *"get rayjobs"*) ;;
*get*) echo found ;;
*) exec {sys.executable} -S "$0.py" "$@" ;;
esac
"""
WRITER = """
import json, os, sys
for given in sys.stdin if "create" in sys.argv else ["null"]:
    obj = json.loads(given)
    print(json.dumps([sys.argv[1:], obj]), file=open(os.environ["CALLS"], "a"), flush=True)
    if obj and obj["kind"] == os.environ.get("REFUSED"):
        sys.exit("Error from server (Forbidden): not for you: " + given.strip())
    if "WARNING" in os.environ:
        print(os.environ["WARNING"], file=sys.stderr, flush=True)
    if obj:
        mark = sys.argv[-1].removeprefix("--output=jsonpath=").partition("{")[0]
        print(mark + json.dumps({"uid": "u1"} | obj["metadata"]), flush=True)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    code = tmp_path / "My Code"
    code.mkdir()
    (code / "train.py").write_text("print(1)")
    monkeypatch.chdir(code)
    return code


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """What a stand-in for kubectl was called with: the words and the object, for each that it was given."""
    (tmp_path / "kubectl.py").write_text(WRITER)
    (tmp_path / "kubectl").write_text(KUBECTL)
    (tmp_path / "kubectl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    return lambda: [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]


def run(*arguments):
    return CliRunner().invoke(main, ["run", *arguments])


def objects(*arguments):
    done = run("--dry-run", *arguments, *(() if "--" in arguments else ("--", "python", "train.py")))
    assert done.exit_code == 0, done.output
    return list(yaml.load_all(done.stdout, yaml.CSafeLoader))


def sent(*arguments):
    _, *secrets = objects("--pool=small", *arguments)
    parts = (base64.b64decode(part) for secret in secrets for part in secret["data"].values())
    return zipfile.ZipFile(io.BytesIO(b"".join(parts)))


def values_in(secret):
    return {name: base64.b64decode(value).decode() for name, value in secret["data"].items()}


def as_the_submitter_sends(tmp_path, *arguments):
    manifest, *secrets = objects("--pool=small", *arguments)
    mounted = Path(tempfile.mkdtemp(dir=tmp_path))
    put(mounted, {key: base64.b64decode(part) for secret in secrets for key, part in secret["data"].items()})
    with contextlib.chdir(tmp_path):
        return NamedFiles(yaml.safe_load(manifest["spec"]["runtimeEnvYAML"]), str(mounted))


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def test_by_default_the_cluster_goes_at_the_end_and_the_job_a_day_later(world):
    created = [world.apply(obj) for obj in objects("--image=ray:2.61.0", "--workers=2", "--gpu=1", "--memory=9Gi")]
    limits = [pod["spec"]["containers"][0]["resources"]["limits"] for pod in world.workers]
    assert limits == [{"cpu": "2", "memory": "9Gi", "nvidia.com/gpu": 1}] * 2
    assert world.one(JOB)["metadata"]["name"].startswith("my-code-")
    created[0].end_in_ray(then=15)
    assert not world.all(RAY_CLUSTER)
    world.run(24 * 3600 - 60)
    assert created[0].outcome[0] == "Complete"
    world.run(120)
    assert not world.all(RAY_JOB)


def test_the_words_reach_a_shell_as_typed():
    words = ["two words", "$HOME", "$(id)", "`id`", "it's", '"; exit 7', "*", "é", "", "a\nb", "--help", "\\"]
    manifest, _ = objects("--pool=small", "--", "printf", "%s\\0", *words)
    command = expand.in_command(manifest["spec"]["entrypoint"], {"id": "expanded", "HOME": "expanded"})
    assert subprocess.check_output(["bash", "-c", command], text=True).split("\0")[:-1] == words


def test_options_go_over_the_template_and_its_environment(folder, monkeypatch, calls):
    nightly = job("nightly", backoffLimit=9, runtimeEnvYAML="pip: [a]\nenv_vars: {A: own, B: own, Z: 007}")
    put(folder.parent, {"job.yaml": b"\xef\xbb\xbf" + yaml.dump(nightly).replace("\n", "\r\n").encode()})
    monkeypatch.setenv("D", "here")
    options = [
        "--runtime-env",
        "env_vars: {B: file, C: file}",
        "-e",
        "C=a=b",
        "-e",
        "D",
        "--retries=0",
        "--timeout=1h30m",
    ]
    assert run("-f", "../job.yaml", *options, "--detach").exit_code == 0
    (_, manifest), _, (_, secret) = calls()
    assert values_in(secret) == {"C": "a=b", "D": "here"}
    variables = {"A": "own", "B": "file", "Z": "007"}
    assert yaml.safe_load(manifest["spec"]["runtimeEnvYAML"]) == {"pip": ["a"], "env_vars": variables}
    assert (manifest["spec"]["backoffLimit"], manifest["spec"]["activeDeadlineSeconds"]) == (0, 5400)
    assert manifest["metadata"]["name"].startswith("nightly-")


def test_a_remote_working_dir_sends_nothing():
    (manifest,) = objects("--cluster=demo", "--working-dir=s3://bucket/code.zip")
    assert yaml.safe_load(manifest["spec"]["runtimeEnvYAML"]) == {"working_dir": "s3://bucket/code.zip"}
    assert "shutdownAfterJobFinishes" not in manifest["spec"]


def test_one_line_says_what_went_and_a_dry_run_lists_it(folder, calls):
    put(folder, {".gitignore": ".env\n*.log", ".env": "", "data/x": "", "venv/x": ""} | {f"{n}.log": "" for n in "abc"})
    (folder / "out").mkdir()
    options = ["--pool=small", "--runtime-env={excludes: [data]}"]
    assert sent(options[1]).namelist() == [".gitignore", "out/", "train.py"]
    line = "Sending 2 files (1 KiB), without .env, a.log, b.log, c.log, data/ and 1 more that --dry-run lists"
    assert run(*options, "--detach", "--", "x").stderr.splitlines()[:2] == [line, "The job goes on."]
    listed = run(*options, "--dry-run", "--", "x").stderr.splitlines()
    assert {"+ train.py", "- .env (.gitignore excludes it)"} < set(listed)


def test_no_link_is_followed_out_of_the_folder(folder):
    put(folder.parent, {"outside/password": "x"})
    links = {"file": "../outside/password", "folder": "../outside", "loop": ".", "broken": "x", "inside": "train.py"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe")
    assert {name: sent().read(name) for name in sent().namelist()} == {"inside": b"print(1)", "train.py": b"print(1)"}
    assert "folder is left out" in run("--dry-run", "--pool=a", "--", "x").stderr


def test_a_large_folder_is_split_among_secrets_and_one_over_the_limit_is_refused(folder):
    weights = os.urandom(3 * 2**20)
    put(folder, {"weights": weights, "zeros": bytes(8 * 2**20)})
    assert sent().read("weights") == weights
    put(folder, {"more": os.urandom(2**20 + 2**16)})
    done = run("--pool=small", "--", "x")
    assert done.exit_code == 1
    assert all(part in done.stderr for part in ("4 MiB", "3.0 MiB  weights", "remote working_dir"))


def test_past_a_limit_the_heavy_folder_is_named(folder, monkeypatch):
    put(folder, {f"src/assets/{n % 3}/{n}.png": os.urandom(2**14) for n in range(300)} | {"larger.py": bytes(2**15)})
    assert run("--pool=small", "--", "x").stderr.splitlines()[1:-1] == ["     4.7 MiB  src/assets/ (300 files)"]
    monkeypatch.setattr(archive, "MAX_FILES", 200)
    assert "over 200 files. The heaviest parts are:\n     4.7 MiB  src/assets/" in run("--pool=small", "--", "x").stderr


def test_the_values_of_env_are_only_in_a_secret_that_the_job_owns(calls, monkeypatch):
    monkeypatch.setenv("TOKEN", "hf_0123456789")
    forms = ("hf_0123456789", base64.b64encode(b"hf_0123456789").decode())
    arguments = ["--pool=small", "--no-working-dir", "-e", "TOKEN", "--detach", "--", "x"]
    created, printed = run(*arguments), run("--dry-run", *arguments)
    (_, manifest), (_, secret) = calls()
    assert (values_in(secret), secret["metadata"]["ownerReferences"][0]["uid"]) == ({"TOKEN": forms[0]}, "u1")
    assert manifest["spec"]["envFrom"] == [{"secretRef": {"name": secret["metadata"]["name"]}}]
    assert "TOKEN: <not shown>" in printed.stdout
    monkeypatch.setenv("REFUSED", "Secret")
    refused = run(*arguments)
    assert '"TOKEN": "[hidden:TOKEN]"' in refused.stderr
    for text in (json.dumps(manifest), created.output, printed.output, refused.output):
        assert not [form for form in forms if form in text]


def test_the_files_that_the_environment_names_are_read_from_the_current_folder(folder, tmp_path):
    index = "-i https://me:password@index"
    put(folder, {"deps.txt": f"{index}\na==1", "src/deps.txt": "other", "src/main.py": "", ".gitignore": "*.txt\ndist"})
    put(folder, {"dist/w-1-py3-none-any.whl": "wheel", "../lib/a.py": "", "../lib/.gitignore": "key", "../lib/key": ""})
    environment = "--runtime-env={pip: deps.txt, py_modules: [../lib, dist/w-1-py3-none-any.whl]}"
    for place in ([], ["--working-dir=src"], ["--no-working-dir"], ["--working-dir=s3://a/b.zip"]):
        assert "password" not in json.dumps(objects("--pool=small", environment, *place)[0])
        named = as_the_submitter_sends(tmp_path, environment, *place)
        assert (named.env["pip"], "working_dir" in named.env) == ([index, "a==1"], place != ["--no-working-dir"])
        module, wheel = (named.packages[uri.removeprefix("gcs://")] for uri in named.env["py_modules"])
        assert (zipfile.ZipFile(io.BytesIO(module)).namelist(), wheel) == (["lib/.gitignore", "lib/a.py"], b"wheel")


def test_what_is_in_the_working_directory_is_not_sent_twice(folder, tmp_path):
    put(folder, {"lib/a.py": "", "env.yml": "dependencies: [a]"})
    environment = "--runtime-env={conda: ./env.yml, py_modules: [lib/]}"
    assert len(objects("--pool=small", environment)) == 2
    named = as_the_submitter_sends(tmp_path, environment)
    assert (named.env["conda"], named.env["py_modules"][0][:6]) == ({"dependencies": ["a"]}, "gcs://")


def test_an_absolute_path_that_is_not_here_is_left_for_the_cluster():
    done = run("--dry-run", "--pool=small", "--runtime-env={pip: /app/deps.txt}", "--", "x")
    assert (done.exit_code, "pip names /app/deps.txt, which is not here" in done.stderr) == (0, True)


@pytest.mark.parametrize("erased", [(), ("workingDirFrom", "envFrom")], ids=["as created", "after Kueue's webhook"])
def test_an_earlier_jobs_yaml_runs_with_todays_code_and_asks_for_its_variables(folder, erased):
    earlier, *its_secrets = objects("--pool=small", "-e", "A=1", "-e", "B=2")
    earlier["metadata"]["labels"] = {"metaray.io/expired": "true", "team": "a"}
    earlier["spec"] = {key: value for key, value in earlier["spec"].items() if key not in erased}
    put(folder.parent, {"earlier.yaml": yaml.dump(earlier)})
    refused = run("--dry-run", "-f", "../earlier.yaml", "-e", "A=1")
    assert (refused.exit_code, "again with -e B," in refused.stderr) == (2, True)
    done = run("--dry-run", "-f", "../earlier.yaml", "-e", "A=1", "-e", "B=2")
    manifest, code, _ = yaml.safe_load_all(done.stdout)
    assert not [secret for secret in its_secrets if secret["metadata"]["name"] in done.stdout]
    assert manifest["spec"]["workingDirFrom"] == [{"secret": {"name": code["metadata"]["name"]}}]
    assert (manifest["metadata"]["labels"], "code of an earlier run" in done.stderr) == ({"team": "a"}, True)


def test_a_templates_own_sources_stay(folder):
    own = {"workingDirFrom": [{"secret": {"name": "my-code"}}], "envFrom": [{"secretRef": {"name": "my-env"}}]}
    put(folder, {"job.yaml": yaml.dump(job(**own))})
    manifest, secret = objects("-f", "job.yaml", "-e", "A=1")
    assert manifest["spec"]["workingDirFrom"] == own["workingDirFrom"]
    assert manifest["spec"]["envFrom"] == [*own["envFrom"], {"secretRef": {"name": secret["metadata"]["name"]}}]


OPEN = [{"name": "RAY_AUTH_MODE", "value": "disabled"}]


@pytest.mark.parametrize(
    ("place", "default", "has_token"),
    [
        ("--image=rayproject/ray:2.52.0", "token", True),
        ("--image=rayproject/ray:2.51.0", "token", False),
        ("--image=rayproject/ray:2.55.0", "disabled", False),
        (cluster_spec(rayVersion="2.55.0"), "token", True),
        (cluster_spec(rayVersion="2.55.0", authOptions={"mode": "disabled"}), "token", False),
        (cluster_spec(rayVersion="2.55.0", headGroupSpec=head(template=template(env=OPEN))), "token", False),
    ],
)
def test_a_cluster_that_run_makes_has_a_token_wherever_its_ray_has_one(folder, place, default, has_token):
    world = World(defaultAuthMode=default)
    if isinstance(place, dict):
        place["headGroupSpec"]["template"]["spec"]["containers"][0]["image"] = "rayproject/ray:2.55.0"
        put(folder, {"job.yaml": yaml.dump(job(rayClusterSpec=place))})
    for obj in objects("--filename=job.yaml" if isinstance(place, dict) else place):
        world.apply(obj)
    for pod in (world.head, world.one(JOB)["spec"]["template"]):
        assert ("RAY_AUTH_TOKEN" in env_of(pod["spec"]["containers"][0])) == has_token


def test_making_a_job_needs_no_terminal_library():
    program = "import sys, metaray.client; print(*sys.modules)"
    assert not {"click", "rich", "aiohttp"} & set(
        subprocess.check_output([sys.executable, "-c", program], text=True).split()
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("-- x", "exactly one of --pool"),
        ("--pool=a --image=b -- x", "exactly one of --pool"),
        ("--pool=a", "give the command after --"),
        ("--pool= -- x", "--pool"),
        ("--pool=misspelt -- x", "--pool: there is no RayClusterPool misspelt"),
        ("--cluster=misspelt -- x", "--cluster: there is no RayCluster misspelt"),
        ("--pool=Not_A_Name -- x", "clusterSelector"),
        ("--pool=a --gpu=1 -- x", "--gpu goes only with --image"),
        ("--image=a --memory=4 -- x", "--memory"),
        ("--image=a --cpu=many -- x", "--cpu"),
        ("--pool=a --name=A_b -- x", "--name"),
        ("--pool=a --timeout=soon -- x", "--timeout"),
        ("--pool=a --env=NOT_SET_HERE -- x", "--env"),
        ("--pool=a --env=A/B=1 -- x", "--env: the name 'A/B'"),
        (f"--pool=a --env=A={'x' * 100_000} -- x", "--env: A takes the variables past the limit"),
        ('--pool=a --runtime-env={"pip":"absent.txt"} -- x', "pip names absent.txt, which does not exist"),
        ('--pool=a --runtime-env={"uv":"."} -- x', "uv names ., which is not a file"),
        ('--pool=a --runtime-env={"py_modules":"train.py"} -- x', "py_modules must be a list"),
        ('--pool=a --runtime-env={"excludes":"*.key"} -- x', "excludes must be a list"),
        ("--pool=a --runtime-env={a -- x", "--runtime-env"),
        ("--pool=a --runtime-env=absent.yaml -- x", "absent.yaml"),
        ("--pool=a --working-dir=train.py -- x", "--working-dir"),
        ("-f train.py -- x", "must hold one RayJob"),
    ],
    ids=lambda text: text[:50],
)
def test_a_mistake_is_named_before_anything_is_created(tmp_path, calls, arguments, complaint):
    done = run(*arguments.split())
    assert (done.exit_code in (1, 2), complaint in done.stderr) == (True, True), done.output
    assert not (tmp_path / "calls").exists()


def test_kubectl_creates_the_job_and_then_secrets_that_it_owns(calls):
    done = run("--pool=hidden", "--name=one", "--detach", "--context=far", "--", "python", "train.py")
    assert (done.exit_code, done.stdout) == (0, "rayjob/one\n")
    assert "metaray logs -f rayjob/one -n own --context=far" in done.stderr
    assert "metaray wait rayjob/one -n own --context=far" in done.stderr
    (words, manifest), (_, secret) = calls()
    assert words[:2] == ["--context=far", "create"]
    assert manifest["spec"]["workingDirFrom"] == [{"secret": {"name": secret["metadata"]["name"]}}]
    owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "one", "uid": "u1"}
    assert secret["metadata"]["ownerReferences"] == [owner]


@pytest.mark.parametrize(("refused", "verbs"), [("RayJob", ["create"]), ("Secret", ["create", "create", "delete"])])
def test_a_refusal_leaves_no_job(calls, monkeypatch, refused, verbs):
    monkeypatch.setenv("REFUSED", refused)
    done = run("--pool=small", "-n", "own", "--", "x")
    assert (done.exit_code, "not for you" in done.stderr) == (1, True)
    assert [next(word for word in words if word[0] != "-") for words, _ in calls()] == verbs


def test_the_hooks_load_no_library_of_the_commands():
    program = "import sys; from metaray.cli.main import main; main.commands['serve']; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "fastapi" in loaded
    assert not {"rich", "jinja2", "pathspec", "metaray.console"} & set(loaded)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["env_vars:\r\n  A: é\r\n  B: 007\r\n", '{\n\t"env_vars": {"A": "é", "B": "007"}\n}'])
def test_a_runtime_environment_is_read_however_its_file_was_saved(folder, encoding, text):
    put(folder, {"env": text.encode(encoding)})
    manifest, _ = objects("--pool=small", "--runtime-env=env")
    assert yaml.safe_load(manifest["spec"]["runtimeEnvYAML"]) == {"env_vars": {"A": "é", "B": "007"}}


def test_from_python_a_job_is_prepared_and_created(calls):
    with Client() as client:
        created = client.run(["python", "train.py"], pool="small", env={"A": "1"}, name="one")
    (_, manifest), _, (_, secret) = calls()
    assert (created.uid, manifest["spec"]["entrypoint"]) == ("u1", "python train.py")
    assert values_in(secret) == {"A": "1"}


@pytest.mark.parametrize(
    ("request_", "error", "complaint"),
    [
        (Request(places.Pool("small")), errors.BadCommand, "give the command"),
        (Request(places.Pool("small"), ("x",), name="A_b"), errors.BadOption, "--name"),
        (Request(places.NewCluster("ray", Size(memory="4")), ("x",)), errors.BadOption, "--memory"),
        (Request(places.Pool("small"), ("x",), options=JobOptions(retries=-1)), errors.InvalidObject, "backoffLimit"),
    ],
)
def test_from_python_a_mistake_raises_an_error_of_its_own(request_, error, complaint):
    with pytest.raises(error, match=complaint):
        prepare(request_)


def test_kubectls_warning_reaches_the_user(calls, monkeypatch):
    monkeypatch.setenv("WARNING", "Warning: costly")
    assert "\nWarning: costly\n" in run("--pool=small", "--detach", "--", "x").stderr
    with pytest.warns(UserWarning, match="costly"), Client() as client:
        client.run(["x"], pool="small")
