"""`make install` and `make uninstall` in a fresh clone of the last commit. Each test goes on from the one before.

The testbed has no outside network, so these tests serve the wheels in the folder E2E_WHEELS. To fill it:

    pip download --no-deps --only-binary=:all: --requirement requirements.lock --dest FOLDER
    pip download hatchling editables --dest FOLDER
"""

import json
import os
import re
import subprocess
from importlib.metadata import version
from types import SimpleNamespace

import pytest

from metaray.kube import kinds
from metaray.kube.kinds import CONFIG_MAP, RAY_CLUSTER, RAY_JOB, RAY_SERVICE
from tests.e2e.kube import Kube, new_namespace, until
from tests.e2e.light import light_cluster, light_group
from tests.e2e_install.commands import CHART, held_job, release, run, uids
from tests.e2e_install.index import Index
from tests.manifests import IMAGE, ROOT, job, names
from tests.servers import serving

WHEELS, NODE = os.environ.get("E2E_WHEELS"), os.environ.get("TESTBED_NODE_IP")
pytestmark = pytest.mark.skipif(not (WHEELS and NODE), reason="it needs the testbed, and E2E_WHEELS")
USERNAME, PASSWORD = "robot-of-the-team", 'p@ss "wo\\rd/#'
HOOKS = "metaray.io/component=hooks"


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """Someone with a clone, and a context whose namespace is empty."""
    folder = tmp_path_factory.mktemp("user")
    clone, kubeconfig = folder / "metaray", folder / "kubeconfig"
    run("git", "clone", "--quiet", str(ROOT), str(clone))
    kubeconfig.write_text(run("kubectl", "config", "view", "--minify", "--flatten"))
    with new_namespace() as kube, serving(Index(WHEELS, USERNAME, PASSWORD), NODE) as index:
        run("kubectl", "config", "set-context", "--current", "--namespace", kube.namespace, "--kubeconfig", kubeconfig)
        inherited = ("PYTHONPATH", "PIP_", "MAKE", "MFLAGS", "ARGS")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
        environment |= {"KUBECONFIG": str(kubeconfig), "PIP_TRUSTED_HOST": index}
        environment |= dict.fromkeys(("PIP_INDEX_URL", "METARAY_INDEX_URL"), f"http://{index}/simple")

        def types(script, *, fails=False):
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(["sh", "-ec", script], cwd=clone, env=environment, text=True, **streams)
            print(f"$ {script}\n{done.stdout}")
            assert bool(done.returncode) == fails, done.stdout
            return done.stdout

        yield SimpleNamespace(types=types, kube=kube, clone=clone, index=index, environment=environment)
        types("make uninstall ARGS=--timeout=0")


def system():
    return Kube("metaray")


def values():
    return json.loads(run("helm", "get", "values", "metaray", "-n", "metaray", "-o", "json"))


def has_the_edit():
    """For each pod of the hooks, whether it has the file that a test adds to the clone."""
    program = "import importlib.util as u; print(bool(u.find_spec('metaray.grown')))"
    command = ("--", "/opt/metaray/bin/python", "-c", program)
    return {system().kubectl("exec", name, *command).strip() == "True" for name in names(system().pods(HOOKS))}


def test_the_readmes_first_screen_works_as_typed(user):
    first_screen = (user.clone / "README.md").read_text().partition("\n## ")[0]
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", first_screen))
    output = user.types(script.replace("docker.io/rayproject/ray:2.61.0", IMAGE))
    assert f"Using the context {run('kubectl', 'config', 'current-context').strip()}" in output
    for line in ("ok    hooks", "The squares are [1, 4, 9, 16]", "Version 1 of rayservice/web serves"):
        assert line in output
    assert not (user.clone / ".venv/bin/pytest").exists()
    namespace = json.loads(run("kubectl", "get", "namespace/metaray", "-o", "json"))
    assert namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
    user.types("kubectl delete rayclusterpool/small")
    del user.environment["METARAY_INDEX_URL"]  # the release remembers it

    before = system().identities("metaray.io/component")
    user.types("make install")
    assert system().identities("metaray.io/component") == before


def test_upgrades_that_fail_and_succeed_and_a_rollback_restart_no_ray_pod(user):
    kube = user.kube
    kube.create(held_job("held"))
    kube.wait(RAY_JOB, "held", jobStatus="RUNNING")
    before = uids(kube)
    (user.clone / "hooks/metaray/grown.py").write_text(f"# {os.urandom(2**20).hex()}\n")  # over 1 MiB in the wheel

    private = f"--index-url=http://{user.index}/private"
    refused = user.types(f"make install ARGS='{private} --set hooks.replicas=1,settings.timeZone=CET'", fails=True)
    assert ("401 Client Error" in refused, "helm rollback metaray" in refused) == (True, True)
    assert "no Secret index" in user.types("make install ARGS=--index-secret=index", fails=True)
    credentials = (f"--from-literal=username={USERNAME}", f"--from-literal=password={PASSWORD}\n")
    system().kubectl("create", "secret", "generic", "index", *credentials)
    shown = user.types("make install ARGS=--index-secret=index")
    shown += system().kubectl("get", "pods", "-o", "json") + system().kubectl("logs", "-l", HOOKS, "-c", "install")
    assert (USERNAME in shown, "p@ss" in shown) == (False, False)
    assert (values()["settings"], has_the_edit()) == ({"timeZone": "CET"}, {True})

    run("helm", "rollback", "metaray", "1", "-n", "metaray")
    system().kubectl("rollout", "status", "deployment/metaray-hooks", "--timeout=3m")
    system().kubectl("delete", "secret", "index")
    assert has_the_edit() == {False}
    assert (uids(kube), release(kube, "held")) == (before, 1)


def test_uninstall_keeps_every_object_and_lets_each_be_deleted(user):
    kube = user.kube
    kube.create(job("suspended", suspend=True, shutdownAfterJobFinishes=True))
    kube.wait(RAY_JOB, "suspended", jobDeploymentStatus="Suspended")
    assert all(kube.get(*held)["metadata"]["finalizers"] for held in ((RAY_JOB, "suspended"), (RAY_SERVICE, "web")))
    before = {obj["metadata"]["uid"] for obj in (*kube.heads(), *kube.list(RAY_JOB), *kube.list(RAY_SERVICE))}

    output = user.types("make uninstall")
    assert f"In {kube.namespace}, with 2 Ray pods" in output
    assert ("RayService/web" in output, "RayJob/suspended" in output) == (True, True)
    assert before <= {obj["metadata"]["uid"] for kind in (kinds.POD, *kinds.RAY) for obj in kube.list(kind)}
    until(lambda: not system().pods(), "the operator to go")
    assert system().list(CONFIG_MAP, "app.kubernetes.io/part-of=metaray") == []
    (deletion,) = re.findall(rf"To delete them: (.* {kube.namespace} .*)", output)
    user.types(f"{deletion} --timeout=60s")
    until(lambda: not kube.pods() and not kube.list(RAY_CLUSTER), "the clusters to go")


def test_an_image_of_ones_own_is_swapped_only_when_asked(user):
    kube, index = user.kube, f"--index-url=http://{user.index}/simple"
    run("helm", "install", "ray", CHART, "-n", "metaray", "--take-ownership", "--set=hooks.replicas=1", "--wait")
    kube.create(light_cluster(light_group(1)))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    before = uids(kube)

    assert "the release ray in metaray runs an image of your own" in user.types("make install", fails=True)
    no_registry = f"--image={user.index}/metaray:1"
    assert "cannot be pulled" in user.types(f"make install ARGS={no_registry}", fails=True)
    user.types(f"make install ARGS='--stock-image {index}'")
    (hooks,) = system().pods(HOOKS)
    assert "library/python:" in hooks["spec"]["containers"][0]["image"]
    user.types(f"make install ARGS=--image=metaray:{version('metaray')}")
    (hooks,) = system().pods(HOOKS)
    assert ("initContainers" in hooks["spec"], uids(kube)) == (False, before)
