"""A service that is shipped in good versions and bad ones, by the command or by manifests, under steady load."""

import json
import subprocess
import sys
import threading
import time
from collections import Counter, namedtuple
from itertools import pairwise
from pathlib import Path

import httpx

from metaray.kube.kinds import CONFIG_MAP, RAY_CLUSTER, RAY_SERVICE, SERVICE
from tests.e2e.kube import until
from tests.manifests import IMAGE, cluster_spec, holds, service, template

Answer = namedtuple("Answer", "time text is_failure")


def code(word, at_import="pass", at_start="pass"):
    return f"""
from ray import serve
{at_import}
@serve.deployment(ray_actor_options={{"num_cpus": 0.1}})
class Shop:
    def __init__(self):
        {at_start}
    def __call__(self):
        return "{word}"
app = Shop.bind()
"""


IMPORT_ERROR = code("broken", at_import="import no_such_module")
FAILING_INIT = code("broken", at_start="raise ValueError('no model')")


class Load:
    """Two clients, each with a pause of 0.1 s between requests. One keeps its connection open, and neither retries."""

    def __init__(self, kube):
        self.answers, self._stop = [], threading.Event()
        url = f"http://{kube.get(SERVICE, 'shop-serve-svc')['spec']['clusterIP']}:8000/"
        self._threads = [threading.Thread(target=self._ask, args=(url, kept)) for kept in (0, 1)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _ask(self, url, kept):
        with httpx.Client(limits=httpx.Limits(max_keepalive_connections=kept), timeout=10, trust_env=False) as client:
            while not self._stop.wait(0.1):
                try:
                    response = client.get(url)
                    self.answers.append(Answer(time.monotonic(), response.text, not response.is_success))
                except httpx.HTTPError as error:
                    self.answers.append(Answer(time.monotonic(), f"{error!r}, with {kept} connections kept", True))

    def wait_for(self, word):
        until(lambda: [answer.text for answer in self.answers[-20:]] == [word] * 20, f"both clients to get {word}", 120)

    def take(self):
        taken, self.answers = self.answers, []
        return taken


def report(what, answers, seconds):
    """Prints a row of the results. Returns the failed requests, and the longest time in which none succeeded."""
    failed = [answer for answer in answers if answer.is_failure]
    times = sorted(answer.time for answer in answers if not answer.is_failure)
    gap = max(later - earlier for earlier, later in pairwise(times))
    print(f"RESULT {what}: {len(failed)} of {len(answers)} failed, a gap of {gap:.1f} s, settled in {seconds:.0f} s")
    for text, count in Counter(answer.text for answer in failed).items():
        print(f"  {count} times: {text}")
    return failed, gap


def is_alone(kube):
    return len(kube.list(RAY_CLUSTER)) == 1 and len(kube.heads()) == 1


class ByManifest:
    """Each method returns what the user is told of a failure, or nothing if the version serves."""

    def __init__(self, kube, is_in_place, folder=None):
        self.kube, self.is_in_place = kube, is_in_place
        self._shipped = []

    def apply(self, text, image=IMAGE):
        strategy = {"progressDeadlineSeconds": 60} if image != IMAGE else {}
        strategy |= {"serveConfigUpdate": "InPlace"} if self.is_in_place else {}
        manifest = service(
            serveConfigV2="applications: [{name: shop, import_path: 'shop:app'}]",
            workingDirFrom=[{"configMap": {"name": "code"}}],
            rayClusterConfig=cluster_spec(headGroupSpec={"template": template(image=image)}),
            rayClusterDeletionDelaySeconds=10,
            upgradeStrategy=strategy,
        )
        before = self.kube.status(RAY_SERVICE, "shop").get("specVersion")
        objects = [CONFIG_MAP.new("code", data={"shop.py": text}), manifest]
        self.kube.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        until(lambda: self.kube.status(RAY_SERVICE, "shop").get("specVersion") not in (None, before), "a version")

    def settle(self):
        def outcome():
            shop = self.kube.get(RAY_SERVICE, "shop")
            status = shop["status"]
            version = next(version for version in status["versions"] if version["number"] == status["specVersion"])
            is_taken_back = version["outcome"] == "Failed" and status.get("servingVersion")
            return (is_taken_back or holds(shop, "UpToDate")) and version

        return until(outcome, "the version to serve or to fail", 300).get("message", "")

    def ship(self, text, image=IMAGE):
        self.apply(text, image)
        if not (failure := self.settle()):
            self._shipped.append(text)
        return failure

    def roll_back(self):
        return self.ship(self._shipped[-2])


class ByCommand:
    def __init__(self, kube, is_in_place, folder):
        self.kube, self.is_in_place, self._folder = kube, is_in_place, folder

    def ship(self, text, image=IMAGE):
        (self._folder / "shop.py").write_text(text)
        is_first = not self.kube.get(RAY_SERVICE, "shop")
        options = ["--in-place"] if self.is_in_place else []
        options += ["--deadline", "60s"] if image != IMAGE else []
        failure = self._metaray("deploy", "shop", "shop:app", "--image", image, *options)
        if is_first:
            self.kube.patch(RAY_SERVICE, "shop", {"spec": {"rayClusterDeletionDelaySeconds": 10}})
        if image != IMAGE:
            self.kube.wait(RAY_SERVICE, "shop", cause="ProgressDeadlineExceeded")
            self.kube.patch(RAY_SERVICE, "shop", {"spec": {"upgradeStrategy": {"progressDeadlineSeconds": None}}})
        return failure

    def roll_back(self):
        return self._metaray("rollback", "rayservice/shop", "--to", "1")

    def _metaray(self, *arguments):
        command = [Path(sys.executable).with_name("metaray"), "-n", self.kube.namespace, *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, timeout=400)
        print(done.stderr, done.stdout)
        assert done.returncode in (0, 1)
        return done.stderr if done.returncode else ""
