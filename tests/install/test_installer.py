"""What `make install` and `make uninstall` ask of helm and kubectl. tests/e2e_install has them do it."""

import json
from copy import deepcopy
from functools import cache
from importlib.metadata import version
from pathlib import Path

import pytest

from metaray.clients.blocking import opened
from metaray.clients.context import Context
from metaray.clients.kubectl import Kubectl
from metaray.install import crds
from metaray.kinds.raycluster.cleanup import idle_finalizer
from metaray.kube import kinds
from metaray.protocol.pod import Pod
from tests.cli.test_commands import KUBERAY
from tests.install.test_chart import needs_helm
from tests.install.test_generated import PLAIN
from tests.manifests import cluster as ray_cluster
from tools import generate
from tools.installer import install, rollout, uninstall, wheel
from tools.installer.cluster import Cluster
from tools.installer.errors import InstallError
from tools.installer.helm import Helm
from tools.installer.values import Options

pytestmark = needs_helm
ARCHIVE, OLDER, OLDEST = wheel.Archive(b"present"), wheel.Archive(b"older"), wheel.Archive(b"oldest")
STOCK = {"wheel": OLDER.values}
OURS = "metacontroller.io/compositecontroller-metaray-raycluster"


@cache
def rendered(*values):
    return generate.render(*values)


class Machine:
    """A user's helm and kubectl, which note each change and make none."""

    def __init__(self, server):
        self.server, self.changes, self.said, self.history = server, [], [], []
        self.metadata = {"chart": "metaray", "appVersion": version("metaray")}
        self.given = None
        """The values of the last upgrade."""

    def helm(self, release, verb, *arguments):
        if verb == "list":
            return json.dumps(self.history)
        if verb == "history":
            return json.dumps([{"revision": number + 1} for number in range(len(self.history))])
        if verb == "get" and arguments[0] == "metadata":
            return json.dumps(self.metadata)
        if verb == "get":
            return json.dumps(self.history[int(arguments[2].removeprefix("--revision=")) - 1])
        if verb == "upgrade":
            self.given = json.loads(Path(arguments[2].removeprefix("--values=")).read_text())
            self.history.append(self.given)
        self.changes.append(" ".join(["helm", verb, "-n", release.namespace, *arguments]))
        return ""

    def kubectl(self, *arguments, stdin=""):
        self.changes.append(" ".join(["kubectl", *arguments, stdin]))
        return ""

    def has(self, values, *, release="metaray", objects=None, labels=None):
        """An installation. `release` is None for one without Helm."""
        objects = deepcopy(objects or list(PLAIN.values()))
        for obj in objects:
            obj["metadata"]["labels"] |= labels or {}
            obj["metadata"]["annotations"] = {"meta.helm.sh/release-name": release} if release else {}
        self.server.extra += objects
        self.history += [values] if release else []

    def has_in(self, namespace, *objects):
        for obj in deepcopy(objects):
            obj["metadata"]["namespace"] = namespace
            self.server.extra.append(obj)

    def did(self, text):
        return [change for change in self.changes if text in change]

    def install(self, watch_namespace="", namespace=None, **options):
        install.install(self.cluster, watch_namespace, namespace, Options(**options), 0)


@pytest.fixture
def machine(api, monkeypatch, tmp_path):
    def template(_, release, chart, values):
        given = json.loads(Path(values[0].removeprefix("--values=")).read_text())
        return rendered(*(f"--set-json={key}={json.dumps(value)}" for key, value in given.items()), *values[1:])

    machine = Machine(api)
    api.extra.append(kinds.NAMESPACE.new("team"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Helm, "_on", staticmethod(machine.helm))
    monkeypatch.setattr(Helm, "template", template)
    monkeypatch.setattr(Kubectl, "run", staticmethod(machine.kubectl))
    monkeypatch.setattr(wheel, "build", lambda _: ARCHIVE)
    monkeypatch.setattr(install.rollout, "wait", lambda *_: None)
    with opened(api.kubeconfig, None) as reader:
        machine.cluster = Cluster(Context("test"), reader, Kubectl(context="test"), Helm([], 4), machine.said.append)
        yield machine


def for_team():
    return rendered("--set=watchNamespace=team", "--namespace=metaray-team")


def test_a_first_installation_makes_a_restricted_namespace_and_takes_over_only_crds_that_exist(machine):
    machine.install()
    namespace, config_maps, helm = machine.changes
    assert ('enforce": "restricted' in namespace, ARCHIVE.sha256[:16] in config_maps) == (True, True)
    assert (helm.startswith("helm upgrade -n metaray"), "--take-ownership" in helm) == (True, False)
    machine.server.extra.append(crds.CRD.new("rayjobs.ray.io"))
    machine.install()
    assert "--take-ownership" in machine.changes[-1]


def test_an_upgrade_keeps_the_values_and_the_code_of_each_revision(machine):
    machine.has({"wheel": OLDER.values | {"indexUrl": "https://index.test"}, "hooks": {"replicas": 3}}, release="ray")
    machine.has_in("metaray", *ARCHIVE.config_maps(), *OLDER.config_maps(), *OLDEST.config_maps())
    machine.install()
    assert machine.given["wheel"] == ARCHIVE.values | {"indexUrl": "https://index.test"}
    assert (machine.given["hooks"], len(machine.did("helm upgrade -n metaray ray "))) == ({"replicas": 3}, 1)
    (deletion,) = machine.did("delete")
    assert (deletion.split()[4:], machine.did("ConfigMap")) == ([f"metaray-wheel-{OLDEST.sha256[:16]}-0"], [])


@pytest.mark.parametrize(
    ("options", "image"),
    [
        ({"image": "mirror:5000/ours:2"}, {"repository": "mirror:5000/ours", "tag": "2", "digest": ""}),
        ({"stock_image": True}, None),
    ],
)
def test_an_image_of_ones_own_is_replaced_as_asked(machine, options, image):
    machine.has({"hooks": {"image": {"repository": "old", "digest": "sha256:" + "a" * 64}}})
    machine.install(**options)
    assert (machine.given["hooks"].get("image"), bool(machine.given["wheel"]["sha256"])) == (image, not image)


def test_an_image_that_the_values_name_needs_no_wheel(machine):
    machine.install(for_helm=("--set=hooks.image.tag=mine",))
    assert (machine.given["wheel"]["sha256"], machine.did("ConfigMap")) == ("", [])


def foreign_metacontroller():
    deployment = deepcopy(KUBERAY)
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = "ghcr.io/metacontroller/metacontroller:v4"
    return deployment


@pytest.mark.parametrize(
    ("prepare", "options", "complaint"),
    [
        (lambda m: m.server.extra.append(KUBERAY), {}, "(?s)KubeRay runs as .*metaray migrate --context=test >"),
        (lambda m: m.server.extra.append(KUBERAY), {"watch_namespace": "team"}, "metaray migrate -n team"),
        (lambda m: m.server.extra.append(foreign_metacontroller()), {}, "--target-label-selector"),
        (lambda m: m.has({}), {}, "runs an image of your own"),
        (lambda m: m.has(STOCK | {"hooks": {"image": {"tag": "mine"}}}), {}, "runs an image of your own"),
        (lambda m: m.has({}, release=None), {}, "installed without Helm"),
        (lambda m: m.has(STOCK, labels={"helm.toolkit.fluxcd.io/name": "ray"}), {}, "belongs to Flux"),
        (lambda m: (m.has(STOCK), m.metadata.update(chart="platform")), {}, "of the chart platform"),
        (lambda m: (m.has(STOCK), m.metadata.update(appVersion="10.0.0")), {}, "Update the checkout"),
        (lambda m: m.has(STOCK), {"namespace": "other"}, "is served by the release metaray in metaray"),
        (lambda m: (m.has(STOCK), m.history.clear()), {"watch_namespace": "team"}, "already serves the whole"),
        (lambda m: (m.has(STOCK, objects=for_team()), m.history.clear()), {}, "already serves the namespace team"),
        (lambda m: m.has(STOCK, objects=for_team()), {"namespace": "metaray-team"}, "give --watch-namespace=team"),
        (lambda m: m, {"watch_namespace": "none"}, "the namespace none does not exist"),
        (lambda m: m, {"for_helm": ("--set=watchNamespace=team",)}, "as --watch-namespace"),
        (lambda m: m, {"index_secret": "none"}, "no Secret none"),
        (lambda m: m, {"index_url": "https://me:hunter2@index.test/simple"}, "no credentials"),
        (lambda m: m, {"image": "registry.test:5000/ours"}, "needs a tag or a digest"),
    ],
)
def test_a_refusal_comes_before_any_change(machine, prepare, options, complaint):
    prepare(machine)
    with pytest.raises(InstallError, match=complaint) as refusal:
        machine.install(**options)
    assert (machine.changes, "hunter2" in str(refusal.value)) == ([], False)


def test_kuberay_may_serve_other_namespaces(machine):
    kuberay = deepcopy(KUBERAY)
    kuberay["spec"]["template"]["spec"]["containers"][0]["args"] = ["--watch-namespace=other"]
    machine.server.extra.append(kuberay)
    machine.install("team")
    assert (machine.given["watchNamespace"], len(machine.did("helm upgrade -n metaray-team"))) == ("team", 1)


CRASHED = {"terminated": {"exitCode": 1, "message": "no index"}}


@pytest.mark.parametrize(
    ("container", "advice"),
    [
        ({"name": "install", "state": CRASHED}, "no index\nThe pods need a package index"),
        ({"name": "install", "state": {"running": {}}, "lastState": CRASHED}, "no index"),
        ({"name": "install", "state": {"terminated": {"exitCode": 0}}, "lastState": CRASHED}, ""),
        ({"name": "certificate", "state": {"waiting": {"reason": "ErrImagePull"}}}, "--set proxy.image.repository"),
        ({"name": "proxy", "restartCount": 1, "state": CRASHED}, ""),
        ({"name": "proxy", "restartCount": 3, "state": CRASHED}, "ended with code 1"),
        ({"name": "proxy", "restartCount": 3, "ready": True, "lastState": CRASHED}, ""),
    ],
)
def test_only_a_pod_that_will_not_start_ends_the_wait(container, advice):
    statuses = "containerStatuses" if container["name"] == "proxy" else "initContainerStatuses"
    failure = rollout.failure_of(Pod.model_validate({"metadata": {"name": "a"}, "status": {statuses: [container]}}))
    assert (advice in failure, bool(failure)) == (True, bool(advice))


def held_cluster(*finalizers):
    held = ray_cluster()
    held["metadata"]["finalizers"] = list(finalizers)
    return held


def test_uninstall_stops_the_operator_first_and_says_what_stays(machine, tmp_path):
    machine.has(STOCK | {"settings": {"timeZone": "CET"}})
    machine.has_in("metaray", *OLDER.config_maps())
    machine.has_in("team", held_cluster("example.com/theirs", OURS, idle_finalizer.FINALIZER))
    uninstall.uninstall(machine.cluster, "", None, 0)
    order = ("scale", "delete --ignore-not-found compositecontroller", "patch", "helm uninstall", "delete configmaps")
    positions = [machine.changes.index(machine.did(text)[0]) for text in order]
    assert positions == sorted(positions)
    (patch,) = machine.did("patch")
    assert (OURS in patch, idle_finalizer.FINALIZER in patch, "theirs" in patch) == (True, True, False)
    assert "  In team, with 0 Ray pods: RayCluster/demo" in machine.said
    (saved,) = tmp_path.glob("metaray-values-*")
    assert json.loads(saved.read_text()) == {"settings": {"timeZone": "CET"}}


def test_uninstall_frees_what_a_plain_helm_uninstall_has_left_stuck(machine):
    stuck = held_cluster(OURS)
    stuck["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    machine.has_in("team", stuck)
    uninstall.uninstall(machine.cluster, "", None, 0)
    assert (len(machine.did("patch")), len(machine.changes)) == (1, 1)
    assert "RayCluster/demo in team was deleted without its cleanup" in "".join(machine.said)


def test_uninstall_leaves_another_installation_its_finalizers(machine):
    machine.has(STOCK, objects=for_team())
    machine.history.clear()
    machine.has_in("team", held_cluster(f"{OURS}-team"))
    with pytest.raises(InstallError, match="make uninstall 'ARGS=--watch-namespace=team --context=test'"):
        uninstall.uninstall(machine.cluster, "", None, 0)
    assert machine.changes == []
