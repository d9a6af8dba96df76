"""A client against the test world. A stand-in for kubectl writes to it, and the operator acts at once."""

import json

import pytest

from metaray.client import Client, session
from metaray.clients.context import Context
from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.clients.kubectl_creator import Creator
from metaray.kube import kinds
from tests.world import patched

KINDS = {kind.plural: kind for kind in (*kinds.RAY, kinds.SECRET)}


class StandIn:
    def __init__(self, world, api):
        self.world, self.lock, self.calls = world, api.lock, []
        self.has_an_operator = True
        self.after_creating = lambda obj: None

    def create(self, kubectl, obj):
        with self.lock:
            created = self.world.store.create(obj)
            if not created:
                raise KubectlError("kubectl create failed: AlreadyExists")
            self.after_creating(created)
            self._operate(0.5)
            return created["metadata"]

    def run(self, verb, target, *words, stdin=""):
        self.calls.append(verb)
        resource, _, name = target.partition("/")
        with self.lock:
            found = self.world.store.get(KINDS[resource.partition(".")[0]], name)
            if verb == "get":
                return json.dumps(found) if found else ""
            if not found:
                raise KubectlError("NotFound")
            if verb == "delete":
                self.world.store.delete(found)
            else:
                patch = json.loads(words[1].removeprefix("--patch="))
                self.world.store.edit(found, lambda obj: obj.update(patched(obj, patch)))
            self._operate(20)
            return ""

    def _operate(self, seconds):
        if self.has_an_operator:
            self.world.run(seconds)


@pytest.fixture
def kubectl(world, api, monkeypatch):
    stand_in = StandIn(world, api)
    monkeypatch.setattr(Kubectl, "run", lambda _, *words, stdin="": stand_in.run(*words))
    monkeypatch.setattr(Creator, "create", lambda _, *given: stand_in.create(*given))
    monkeypatch.setattr(session, "context_and_namespace", lambda *_: (Context.of("test", api.kubeconfig), "team"))
    return stand_in


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    code = tmp_path / "code"
    code.mkdir()
    (code / "train.py").write_text("one")
    monkeypatch.chdir(code)
    return code


@pytest.fixture
def client(api, kubectl):
    with Client(kubeconfig=api.kubeconfig) as opened:
        yield opened
