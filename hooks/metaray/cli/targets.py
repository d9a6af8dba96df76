"""`KIND/NAME` on the command line, and its completion."""

from collections.abc import Callable

import click

from metaray.clients.errors import NoCluster, Unreadable
from metaray.kube import kinds
from metaray.kube.kinds import Kind
from metaray.view.spellings import kind_named

Complete = Callable[[click.Context, click.Parameter, str], list[str]]


def kind_and_name(words: tuple[str, ...]) -> tuple[Kind, str]:
    spelling, _, name = "/".join(words).partition("/")
    kind = kind_named(spelling)
    if not kind or not name:
        known = ", ".join(kind.name.lower() for kind in kinds.RAY)
        raise click.BadParameter(f"must be KIND/NAME, where KIND is one of {known}", param_hint="KIND/NAME")
    return kind, name


def names_of(kind: Kind) -> Complete:
    return lambda ctx, _, typed: [name for _, name in _existing(ctx, (kind,)) if name.startswith(typed)]


def paths_of(*which: Kind) -> Complete:
    def complete(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
        paths = (f"{kind.name.lower()}/{name}" for kind, name in _existing(ctx, which))
        return [path for path in paths if path.startswith(typed)]

    return complete


def _existing(ctx: click.Context, which: tuple[Kind, ...]) -> list[tuple[Kind, str]]:
    from metaray.clients.blocking import opened

    given = {name: value for scope in (ctx.find_root(), ctx) for name, value in scope.params.items() if value}
    try:
        with opened(given.get("kubeconfig"), given.get("context")) as api:
            namespace = given.get("namespace", api.namespace)
            return [(k, obj["metadata"]["name"]) for k in which for obj in api.list(k, namespace, metadata_only=True)]
    except (NoCluster, Unreadable):
        return []
