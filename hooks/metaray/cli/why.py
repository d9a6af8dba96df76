"""`metaray why`."""

from collections.abc import Iterator
from dataclasses import asdict

import click

from metaray.cli.options import cluster_options, namespace_option, output_option, printable, printable_line, show
from metaray.cli.targets import kind_and_name, not_found, paths_of
from metaray.clients.blocking import opened
from metaray.kube import kinds
from metaray.kube.json import Json, pick
from metaray.view import object_view
from metaray.view.evidence import Detail
from metaray.view.owner_tree import Resource
from metaray.view.summary import is_well, shown_children, state_of

_AT_WORK = (kinds.POD, kinds.JOB, kinds.SERVICE, *kinds.RAY)
"""The children whose absence from the tree would mislead. Few users may list all the others."""


@click.command()
@click.argument("target", metavar="KIND/NAME", nargs=-1, required=True, shell_complete=paths_of(*kinds.RAY))
@namespace_option
@cluster_options
@output_option()
def why(
    target: tuple[str, ...], namespace: str | None, kubeconfig: str | None, context: str | None, output: str | None
) -> None:
    """Show an object with its children, and say what it waits for or why it has failed."""
    kind, name = kind_and_name(target)
    with opened(kubeconfig, context) as api:
        namespace = namespace or api.namespace
        view = api.run(object_view.read(api.reader, kind, namespace, name))
    if not view:
        raise not_found(kind, namespace, name)
    root, sentence = view.tree, str(view.explanation)
    evidence = [*view.details, *filter(None, [view.crash])]
    if hidden := [k.plural for k in root.forbidden_below() if k in _AT_WORK]:
        click.echo(f"Warning: you may not list {', '.join(hidden)}, so they are left out", err=True)
    if output:
        attempts = pick(root.json.get("status") or {}, "attempts")
        show({**_as_json(root), "verdict": sentence, **attempts, "details": [asdict(d) for d in evidence]}, output)
        return
    blocks = ["\n".join(_tree(root)), *map(_block, evidence), printable(sentence)]
    click.echo("\n\n".join(blocks))


def _block(detail: Detail) -> str:
    lines = [f"    {printable_line(line)}" for line in detail.text.splitlines()]
    return "\n".join([click.style(printable(detail.title), bold=True), *lines])


def _as_json(resource: Resource) -> Json:
    children = [_as_json(child) for child in resource.children]
    return {"kind": resource.kind.name, "name": resource.meta.name, "state": state_of(resource), "children": children}


def _tree(resource: Resource) -> Iterator[str]:
    state = printable(state_of(resource))
    colour = "green" if is_well(state) else "yellow"
    yield f"{resource.title}  {click.style(state, fg=colour)}" if state else resource.title
    branches = [list(_tree(child)) for child in shown_children(resource)]
    if hidden := len(resource.children) - len(branches):
        branches.append([f"and {hidden} more ready pods"])
    for index, (first, *rest) in enumerate(branches, 1):
        is_last = index == len(branches)
        yield ("└─ " if is_last else "├─ ") + first
        yield from (("   " if is_last else "│  ") + line for line in rest)
