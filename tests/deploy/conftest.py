"""The commands against the test world. A stand-in for kubectl writes to it, and its time passes while they wait."""

import json
from pathlib import Path

import pytest

from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.deploy import waiting
from metaray.kube.kinds import RAY_SERVICE, SECRET
from tests.world import Handle, sender
from tests.world.store import SCHEMAS, Refused

SCHEMA_PATH = "/openapi/v3/apis/ray.io/v1"


class StandIn:
    def __init__(self, world):
        self.store, self.calls = world.store, []
        self.before = {}
        """What happens just before the next call with a verb."""

    def run(self, verb, *words, stdin=""):
        self.calls.append([verb, *words])
        self.before.pop(verb, lambda: None)()
        try:
            return json.dumps(getattr(self, verb)(*words, stdin=stdin))
        except Refused as error:
            raise KubectlError(f"kubectl {verb} failed: {error}: {stdin}") from None

    def create(self, *_, stdin):
        given = json.loads(stdin)
        created = [self.store.create(obj) for obj in given.get("items", [given])]
        if None in created:
            raise Refused("AlreadyExists")
        return created[0]

    def patch(self, target, form, file, *_, stdin):
        def apply(obj):
            for operation in json.loads(Path(file.partition("=")[2]).read_text()):
                *above, key = operation["path"].split("/")[1:]
                holder = obj[above[0]] if above else obj
                if operation["op"] == "add":
                    holder[key] = operation["value"]
                elif holder.get(key) != operation["value"]:
                    raise Refused("the server rejected our request")

        return self.store.edit(self.store.get(RAY_SERVICE, target.partition("/")[2]), apply)

    def delete(self, target, *words, stdin):
        names = [word for word in words if not word.startswith("--")]
        kind, names = (SECRET, names) if target == "secrets" else (RAY_SERVICE, [target.partition("/")[2]])
        for obj in filter(None, (self.store.get(kind, name) for name in names)):
            self.store.delete(obj)


def by_code(ray, app):
    code = sender.files_of(ray, app).get("app.py", b"")
    if b"raise" in code:
        return {"status": "DEPLOY_FAILED", "message": "Traceback:\n  \x1b[36mapp.py\x1b[39m\nValueError: no model"}
    return {"status": "DEPLOYING" if b"slow" in code else "RUNNING"}


@pytest.fixture(autouse=True)
def kubectl(world, api, monkeypatch):
    stand_in = StandIn(world)
    monkeypatch.setattr(Kubectl, "run", lambda self, *words, stdin="": stand_in.run(*words, stdin=stdin))
    api.special[SCHEMA_PATH] = 200, {"components": {"schemas": {"io.ray.v1.RayService": SCHEMAS[RAY_SERVICE.key]}}}
    world.node.application_of = by_code
    return stand_in


@pytest.fixture(autouse=True)
def meanwhile(world, monkeypatch):
    """What happens while a command waits, one step for each look that it takes. Its patience runs out quickly."""
    steps, start = [], world.store.now

    def pause():
        assert (world.store.now - start).total_seconds() < 100, "it waits for ever"
        world.run(0.5)
        if steps:
            steps.pop(0)()

    monkeypatch.setattr(waiting, "POLL_SECONDS", 20)
    monkeypatch.setattr(waiting, "pause", pause)
    return steps


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    code = tmp_path / "code"
    code.mkdir()
    (code / "app.py").write_text("one")
    monkeypatch.chdir(code)
    return code


class Web(Handle):
    def __init__(self, world, metaray):
        super().__init__(world, (RAY_SERVICE.key, "web"))
        self.metaray = metaray

    def deploy(self, *arguments, code=None, exits=0):
        if code:
            Path("app.py").write_text(code)
        return self._run("deploy", "web", *arguments, exits=exits)

    def create(self, *arguments, **options):
        return self.deploy("app:app", "--image=ray:2.61.0", *arguments, **options)

    def rollback(self, *arguments, exits=0):
        return self._run("rollback", "rayservice/web", *arguments, exits=exits)

    def _run(self, *arguments, exits):
        done = self.metaray(*arguments)
        assert isinstance(done.exception, SystemExit | None), done.exception
        assert done.exit_code == exits, done.output
        return done

    @property
    def spec(self):
        return self.object["spec"]

    @property
    def cluster(self):
        return self.status["activeServiceStatus"]["rayClusterName"]

    @property
    def app(self):
        return self.world.node.ray(self.cluster).serve["applications"][0]

    @property
    def files(self):
        found = sender.files_of(self.world.node.ray(self.cluster), self.app)
        return {name: content.decode() for name, content in found.items()}

    @property
    def variables(self):
        sent = self.app.get("runtime_env", {}).get("env_vars", {})
        return {name: value for name, value in sent.items() if not name.startswith("METARAY_")}

    def secrets(self, purpose):
        return [secret for secret in self.world.all(SECRET) if secret["metadata"]["name"].startswith(f"web-{purpose}-")]


@pytest.fixture
def web(world, metaray):
    return Web(world, metaray)
