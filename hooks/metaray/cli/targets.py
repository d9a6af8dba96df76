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


def name_of(kind: Kind, text: str) -> str:
    """From `NAME` or `KIND/NAME`."""
    if "/" not in text:
        return text
    named, name = kind_and_name((text,))
    if named is not kind:
        raise click.BadParameter(f"must be a {kind.name}, and {text} is a {named.name}", param_hint="NAME")
    return name


def several(words: tuple[str, ...], selector: str | None) -> list[tuple[Kind, str]]:
    """From `KIND/NAME…` or `KIND NAME…`, where a name alone is a job's. With a selector there are none."""
    if (selector is None) == (not words):
        raise click.UsageError("say which, either by name or with -l")
    kind = kind_named(words[0]) if len(words) > 1 and not any("/" in word for word in words) else None
    if kind:
        return [(kind, name) for name in dict.fromkeys(words[1:])]
    return list(dict.fromkeys(kind_and_name((word,)) if "/" in word else (kinds.RAY_JOB, word) for word in words))


def job_names(words: tuple[str, ...], selector: str | None) -> list[str]:
    found = several(words, selector)
    for kind, name in found:
        if kind is not kinds.RAY_JOB:
            raise click.BadParameter(f"must be a RayJob, and {name} is a {kind.name}", param_hint="rayjob/NAME")
    return [name for _, name in found]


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
