"""A user's view of one namespace of a real cluster."""

import json
import secrets
import subprocess
import time
from contextlib import contextmanager

import httpx

from metaray.clients.connection import connect
from metaray.clients.kubernetes import path_of
from metaray.kube import kinds
from tests.manifests import IMAGE, RAY_VERSION, ROOT, condition


def until(check, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.2)
    return result


@contextmanager
def new_namespace():
    client = Kube(f"e2e-{secrets.token_hex(4)}")
    client.call("POST", "/api/v1/namespaces", kinds.NAMESPACE.new(client.namespace))
    until(lambda: client.get(kinds.SERVICE_ACCOUNT, "default"), "the default ServiceAccount")
    try:
        yield client
    finally:
        client.call("DELETE", f"/api/v1/namespaces/{client.namespace}")
        client.call("DELETE", f"{client.path(kinds.POD)}?gracePeriodSeconds=1")  # Ray would slow the next test
        client.http.close()


class Kube:
    def __init__(self, namespace):
        self.namespace = namespace
        connection = connect()
        self.http = httpx.Client(
            base_url=connection.server,
            verify=connection.tls(),
            headers=connection.headers(),
            trust_env=False,
            limits=httpx.Limits(keepalive_expiry=1),  # the drills restart the API server
            timeout=60,
        )

    def call(self, method, path, body=None, content_type="application/json"):
        content = None if body is None else json.dumps(body)
        response = self.http.request(method, path, content=content, headers={"Content-Type": content_type})
        if response.status_code == 404 and method == "GET":
            return None
        assert response.is_success, response.text
        return response.json() if "json" in response.headers["content-type"] else response.text

    def path(self, kind, name=""):
        return path_of(kind, self.namespace, name)

    def create(self, obj, query=""):
        plural = obj["kind"].lower() + "s"
        path = self.path(kinds.Kind(obj["apiVersion"], obj["kind"], plural))
        return self.call("POST", f"{path}?fieldValidation=Strict{query}", obj)

    def get(self, kind, name):
        return self.call("GET", self.path(kind, name))

    def status(self, kind, name):
        return (self.get(kind, name) or {}).get("status", {})

    def list(self, kind, selector=""):
        return self.call("GET", f"{self.path(kind)}?labelSelector={selector}")["items"]

    def pods(self, selector=""):
        return [pod for pod in self.list(kinds.POD, selector) if "deletionTimestamp" not in pod["metadata"]]

    def identities(self, selector):
        """Each pod's UID, with how often its containers have restarted."""
        return {
            pod["metadata"]["uid"]: sum(c["restartCount"] for c in pod["status"].get("containerStatuses", []))
            for pod in self.pods(selector)
        }

    def workers(self):
        return self.pods("ray.io/node-type=worker")

    def heads(self):
        return self.pods("ray.io/node-type=head")

    def patch(self, kind, name, change, subresource=""):
        form = "json-patch" if isinstance(change, list) else "merge-patch"
        return self.call("PATCH", self.path(kind, name) + subresource, change, f"application/{form}+json")

    def scale(self, name, replicas):
        change = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": replicas}]
        return self.patch(kinds.RAY_CLUSTER, name, change)

    def delete(self, kind, name, query=""):
        return self.call("DELETE", f"{self.path(kind, name)}?{query}")

    def history(self, kind, version, seconds=2):
        """Every event of a kind since a resource version, and in the next seconds."""
        path = f"{self.path(kind)}?watch=1&resourceVersion={version}&timeoutSeconds={seconds}"
        return [(event["type"], event["object"]) for event in map(json.loads, self.http.get(path).text.splitlines())]

    def wait(self, kind, name, seconds=180, **fields):
        """Waits until a status has these fields, and returns it."""
        status = {}

        def matches():
            status.clear()
            status.update(self.status(kind, name))
            return fields.items() <= status.items()

        try:
            until(matches, fields, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}; the status is {json.dumps(status)}") from None
        return status

    def waiting(self, kind, name, cause, seconds=120):
        """Waits until an object waits for this cause, and returns the sentence."""
        seen = {}

        def matches():
            seen.update(condition(self.get(kind, name), "Waiting") or {})
            return seen.get("reason") == cause

        try:
            until(matches, cause, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}; last it was {seen}") from None
        return seen["message"]

    def finished(self, name, seconds=240):
        return until(lambda: (s := self.status(kinds.RAY_JOB, name)).get("endTime") and s, "the job's end", seconds)

    def kubectl(self, *arguments, stdin=None):
        done = subprocess.run(
            ["kubectl", "-n", self.namespace, *arguments], input=stdin, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply_example(self, name):
        text = (ROOT / f"examples/{name}.yaml").read_text().replace("docker.io/rayproject/ray:2.61.0", IMAGE)
        self.kubectl("apply", "-f", "-", stdin=text.replace("2.61.0", RAY_VERSION))

    def python_in(self, pod, program):
        return self.kubectl("exec", pod["metadata"]["name"], "-c", "ray", "--", "python", "-c", program)
