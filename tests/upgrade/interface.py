"""Everything by which users address metaray, as lines of text. A later commit may add lines, and may take none away."""

import ast
import importlib
import importlib.util
import inspect
import json
import pkgutil
import tempfile
from pathlib import Path

import click
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

import metaray.api
from metaray.cli.main import main
from metaray.install import controllers, crds
from metaray.kube import kinds
from metaray.server.app import create_app
from metaray.settings import GATES, Env, Settings
from tests.manifests import ROOT, cluster, job, service
from tests.servers import ApiServer, serving, write_kubeconfig
from tests.world import World

_CLIENTS = "metaray.readers" if importlib.util.find_spec("metaray.readers") else "metaray.clients"
"""The recorder runs this module inside the releases, where that package has its earlier name."""
_DOCUMENTED_KINDS = ("raycluster", "rayjob", "rayservice", "raycronjob", "rayclusterpool")


def routes():
    for route in create_app(Settings()).routes:
        yield from (f"{method} {route.path}" for method in route.methods)


def controller_names():
    """They are part of the finalizers that objects store."""
    return (f"{obj['kind']} {obj['metadata']['name']}" for obj in controllers.controllers("", ()))


def commands(command=main, path="metaray"):
    yield path
    for parameter in command.params:
        is_option = isinstance(parameter, click.Option)
        place = None if is_option else [p for p in command.params if isinstance(p, click.Argument)].index(parameter)
        for name in (*parameter.opts, *parameter.secondary_opts) if is_option else [f"argument {place + 1}"]:
            yield f"{path} {name}"
            yield from (f"{path} {name}={choice}" for choice in getattr(parameter.type, "choices", ()))
            if parameter.envvar:
                yield f"{path} {name} from ${parameter.envvar}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def settings():
    for field in Settings.model_fields.values():
        yield f"{field.alias} defaults to {json.dumps(field.get_default(call_default_factory=True), default=dict)}"
        yield from (f"{field.alias} from ${marker.name}" for marker in field.metadata if isinstance(marker, Env))
    yield from (f"gate {name} defaults to {json.dumps(Settings().gate(name))}" for name in GATES)


def chart_values():
    return _fields(json.loads((ROOT / "metacontroller/values.schema.json").read_text()), "values")


def crd_fields():
    for definition in (*crds.RAY, crds.JANITOR):
        for version in definition.manifest()["spec"]["versions"]:
            if version["served"]:
                yield from _fields(version["schema"]["openAPIV3Schema"], f"{definition.name}/{version['name']}")


def _fields(schema, path):
    types = schema.get("type") or [option.get("type") for option in schema.get("anyOf", [])] or "any"
    yield from (f"{path}: {name}" for name in ([types] if isinstance(types, str) else types))
    yield from (f"{path} = {value}" for value in schema.get("enum", ()))
    for name, inner in schema.get("properties", {}).items():
        yield from _fields(inner, f"{path}.{name}")
    for keyword, step in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(keyword), dict):
            yield from _fields(schema[keyword], path + step)


def metrics():
    """The series of a real scrape, each with each of its labels. Those of the process depend on the platform."""
    world = World()
    world.apply(job()).end_in_ray()
    world.apply(cluster())
    world.apply(service())
    world.apply(job("waiting", clusterSelector={"ray.io/cluster": "missing"}))
    with serving(ApiServer(world.store.objects.values)) as address, tempfile.TemporaryDirectory() as directory:
        kubeconfig = write_kubeconfig(Path(directory, "kubeconfig"), address)
        connection = importlib.import_module(f"{_CLIENTS}.connection").connect(kubeconfig)
        live = importlib.import_module(f"{_CLIENTS}.live").Live(connection, Settings())
        with TestClient(create_app(Settings(), live)) as client:
            client.post("/raycluster/sync", json={"parent": world.all(kinds.RAY_CLUSTER)[0]})
            text = client.get("/metrics").text
    for family in text_string_to_metric_families(text):
        for sample in family.samples if not family.name.startswith("process_") else ():
            yield f"{sample.name}: {family.type}"
            yield from (f"{sample.name}{{{label}}}" for label in sample.labels)


LISTINGS = {
    listing.__name__: listing
    for listing in (routes, controller_names, commands, settings, chart_values, crd_fields, metrics)
}


def python_names():
    """The Python interface, as `module:name` and `module:Class.member`."""
    if (ROOT / "docs/python.md").exists():
        return _documented_names()
    return _public_names()


def _documented_names():
    """What docs/python.md shows: two functions, the settings, and each kind's models with their fields."""
    yield from ("metaray.server.app:create_app", "metaray.cli.main:main")
    for name in ("metaray.settings", *(f"metaray.api.{kind}" for kind in _DOCUMENTED_KINDS)):
        for model_name, model in inspect.getmembers(importlib.import_module(name), inspect.isclass):
            if issubclass(model, BaseModel) and model.__module__ == name and not model_name.startswith("_"):
                yield f"{name}:{model_name}"
                yield from (f"{name}:{model_name}.{field}" for field in model.model_fields)


def _public_names():
    """All that those modules define, for a release that did not say which names are private."""
    of_api = [module.name for module in pkgutil.iter_modules(metaray.api.__path__, "metaray.api.")]
    for module in (*of_api, "metaray.settings", "metaray.server.app", "metaray.cli.main"):
        tree = ast.parse(inspect.getsource(importlib.import_module(module)))
        yield from (f"{module}:{name}" for name in _defined(tree))


def _defined(scope):
    for node in scope.body:
        targets = getattr(node, "targets", [getattr(node, "target", None)])
        assigned = [n.id for target in targets if target for n in ast.walk(target) if isinstance(n, ast.Name)]
        for name in [node.name] if hasattr(node, "name") else assigned:
            if not name.startswith("_"):
                yield name
                if isinstance(node, ast.ClassDef):
                    yield from (f"{name}.{member}" for member in _defined(node))


def exists(python_name):
    """Whether it can still be imported from there, wherever it is defined now."""
    module, _, path = python_name.partition(":")
    name, _, member = path.partition(".")
    try:
        value = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError):
        return False
    fields = [*getattr(value, "model_fields", ()), *getattr(value, "__dataclass_fields__", ())] if member else []
    return not member or member in fields or hasattr(value, member)
