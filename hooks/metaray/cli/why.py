"""`metaray why`."""

from collections.abc import Iterator

import click

from metaray.cli.options import cluster_options, namespace_option, output_option, printable, show
from metaray.explain import owner_tree
from metaray.explain.explanation import explain
from metaray.explain.owner_tree import Resource
from metaray.explain.state import state_of
from metaray.install import crds
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.readers.blocking import opened

_KINDS = {
    spelling: kind
    for kind in (definition.kind for definition in crds.RAY)
    for spelling in (kind.plural, kind.name.lower(), kind.name.lower().removeprefix("ray"))
}
_WELL = ("ready", "Ready", "Running", "Complete", "Succeeded", "Bound", "Scheduled")
_READY_PODS_SHOWN = 10


@click.command()
@click.argument("target", metavar="KIND/NAME", nargs=-1, required=True)
@namespace_option
@cluster_options
@output_option()
def why(
    target: tuple[str, ...], namespace: str | None, kubeconfig: str | None, context: str | None, output: str | None
) -> None:
    """Show an object with its children, and say what it waits for."""
    spelling, _, name = "/".join(target).partition("/")
    kind = _KINDS.get(spelling.lower().partition(".")[0])
    if not kind or not name:
        kinds_known = ", ".join(definition.kind.name.lower() for definition in crds.RAY)
        raise click.BadParameter(f"must be KIND/NAME, where KIND is one of {kinds_known}", param_hint="KIND/NAME")
    with opened(kubeconfig, context) as api:
        namespace = namespace or api.namespace
        found = owner_tree.parents(api, namespace, with_state=True) if api.get(kind, namespace, name) else []
    root = next((resource for resource in found if (resource.kind, resource.meta.name) == (kind, name)), None)
    if not root:
        raise click.ClickException(f'{kind.plural}.ray.io "{name}" not found in the namespace {namespace}')
    selected = root.json.get("spec", {}).get("clusterSelector") and root.json.get("status", {}).get("rayClusterName")
    sentence = str(explain(root))
    root.children += [
        resource for resource in found if (resource.kind, resource.meta.name) == (kinds.RAY_CLUSTER, selected)
    ]
    if output:
        show({**_as_json(root), "verdict": sentence}, output)
    else:
        click.echo("\n".join([*_tree(root), "", printable(sentence)]))


def _as_json(resource: Resource) -> Json:
    children = [_as_json(child) for child in resource.children]
    return {"kind": resource.kind.name, "name": resource.meta.name, "state": state_of(resource), "children": children}


def _tree(resource: Resource) -> Iterator[str]:
    state = printable(state_of(resource))
    colour = "green" if state.startswith(_WELL) else "yellow"
    yield f"{resource.title}  {click.style(state, fg=colour)}" if state else resource.title
    well = [child for child in resource.children if child.kind is kinds.POD and state_of(child) == "Ready"]
    hidden = {id(child) for child in well[_READY_PODS_SHOWN:]}
    branches = [list(_tree(child)) for child in resource.children if id(child) not in hidden]
    branches += [[f"and {len(hidden)} more ready pods"]] if hidden else []
    for index, (first, *rest) in enumerate(branches, 1):
        is_last = index == len(branches)
        yield ("└─ " if is_last else "├─ ") + first
        yield from (("   " if is_last else "│  ") + line for line in rest)
