"""`metaray plan`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from metaray.api.base import MANAGERS, Problem
from metaray.cli import configuration, files
from metaray.cli.dry_run import DryRun, as_parent, sync_of
from metaray.cli.options import namespace_option, output_option, printable, show, show_objects
from metaray.install import crds
from metaray.kube import kinds, schema
from metaray.kube.json import Json, dig, without_nulls
from metaray.kube.yaml import Document
from metaray.routes import VALIDATORS
from metaray.settings import Settings

_DEFINITIONS = {definition.kind.name: definition for definition in crds.RAY}
_SELECTABLE = (kinds.RAY_CLUSTER.name, kinds.RAY_CLUSTER_POOL.name)
_TEXT, _MAP = {"type": "string"}, schema.schema_of("Dict[str, str]")
_SET_BY_THE_SERVER = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "selfLink"),
    *("deletionGracePeriodSeconds", "managedFields", "ownerReferences", "finalizers"),
)
_METADATA = {
    "type": "object",
    "properties": {"name": _TEXT, "generateName": _TEXT, "namespace": _TEXT, "labels": _MAP, "annotations": _MAP},
}


@dataclass(frozen=True)
class Manifest:
    value: Json
    file: Path
    document: Document
    path: schema.Path
    """Where it stands in its document, which may be a list."""

    def complain(self, problem: Problem) -> str:
        line = self.document.line_of((*self.path, *problem.path))
        name = dig(self.value, "metadata", "name") or dig(self.value, "metadata", "generateName") or ""
        return printable(f"{files.shown(self.file)}:{line}: {self.value.get('kind', 'object')}/{name}: {problem}")


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, type=click.Path(path_type=Path))
@click.option("-f", "--filename", "more", multiple=True, type=click.Path(path_type=Path), help="The same as FILE.")
@namespace_option
@click.option("--request", is_flag=True, help="Print the first object's hook request, to send with curl.")
@click.option("--config", type=click.Path(path_type=Path), envvar="METARAY_CONFIG", help="The operator's settings.")
@output_option("name")
def plan(
    paths: tuple[Path, ...],
    more: tuple[Path, ...],
    namespace: str | None,
    request: bool,
    config: Path | None,
    output: str | None,
) -> None:
    """Print the children that manifests would get, or what is wrong with them.

    It needs no cluster, and assumes that whatever they refer to exists. FILE is YAML or JSON, or - for standard input.
    """
    if not paths + more:
        raise click.UsageError("name a FILE, or - for standard input")
    settings, namespace = configuration.load(config, os.environ), namespace or "default"
    found = [m for path in paths + more for document in files.read_documents(path) for m in _objects(path, document)]
    ours = [manifest for manifest in found if _is_meant_for_us(manifest.value)]
    if not ours:
        raise click.ClickException(f"{files.shown((paths + more)[0])}: holds no {', '.join(_DEFINITIONS)}")
    if complaints := [m.complain(problem) for m in ours for problem in problems(m.value, namespace, settings)]:
        click.echo("\n".join(complaints), err=True)
        raise SystemExit(1)
    for manifest in ours:
        validator = VALIDATORS[_DEFINITIONS[manifest.value["kind"]].kind]
        sync = sync_of(as_parent(manifest.value, namespace), {}, settings)
        validated = validator.validate(sync)
        for problem in (*validated.ignored, *validator.cautions(sync, validated.spec)):
            click.echo(f"Warning: {manifest.complain(problem)}", err=True)
    if request:
        show({"parent": as_parent(ours[0].value, namespace), "children": {}}, "yaml" if output == "yaml" else "json")
        return
    dry_run, children = DryRun(settings), []
    for manifest in sorted(ours, key=lambda m: m.value["kind"] not in _SELECTABLE):  # a job may select one
        children += dry_run.children_of(as_parent(manifest.value, namespace))
        if dry_run.too_large:
            click.echo(manifest.complain(Problem(("spec",), dry_run.too_large[0])), err=True)
            raise SystemExit(1)
    show_objects(children, output or "yaml")


def _objects(file: Path, document: Document, path: schema.Path = ()) -> Iterator[Manifest]:
    value: Any = document.value
    for step in path:
        value = value[step]
    if isinstance(value, list):
        for index in range(len(value)):
            yield from _objects(file, document, (*path, index))
    elif isinstance(value, dict) and str(value.get("kind")).endswith("List") and "items" in value:
        yield from _objects(file, document, (*path, "items"))
    elif isinstance(value, dict):
        yield Manifest(without_nulls(value), file, document, path)
    elif value is not None:
        raise click.ClickException(f"{files.shown(file)}:{document.line_of(path)}: is not a Kubernetes object")


def _is_meant_for_us(value: Json) -> bool:
    return str(value.get("kind")) in _DEFINITIONS or str(value.get("apiVersion")).startswith("ray.io/")


def problems(value: Json, namespace: str, settings: Settings) -> list[Problem]:
    """What the API server would refuse or, if it would take the object, what the hooks would say."""
    definition = _DEFINITIONS.get(str(value.get("kind")))
    if not definition:
        return [Problem(("kind",), f"must be one of {', '.join(_DEFINITIONS)}")]
    version = definition.kind.api_version
    if value.get("apiVersion") not in (version, *(["ray.io/v1alpha1"] if version == "ray.io/v1" else [])):
        return [Problem(("apiVersion",), f"must be {version}")]
    written = {key: item for key, item in value.items() if key != "status"}
    if isinstance(metadata := value.get("metadata"), dict):
        written["metadata"] = {key: item for key, item in metadata.items() if key not in _SET_BY_THE_SERVER}
    whole = {"type": "object", "properties": definition.schema["properties"] | {"metadata": _METADATA}}
    breaches = schema.breaches(written, whole | {"required": ["metadata", "spec"]}, strict=True)
    if found := [Problem(*breach) for breach in breaches]:
        return found
    if not (value["metadata"].get("name") or value["metadata"].get("generateName")):
        return [Problem(("metadata", "name"), "is required")]
    if value["spec"].get("managedBy", MANAGERS[0]) not in MANAGERS:
        return [Problem(("spec", "managedBy"), f"must be one of {', '.join(MANAGERS)}")]
    return VALIDATORS[definition.kind].every_problem(sync_of(as_parent(value, namespace), {}, settings))
