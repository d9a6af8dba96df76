"""Finds an object by its name, or says what is missing: the object, its namespace or its kind."""

import asyncio
from contextlib import suppress

from metaray.clients.context import Context
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds, names
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.reconcile.facts import Get, List
from metaray.view.commands import Command


class Missing(Exception):
    """Its text is a clause, as an error's is."""

    def __init__(self, clause: str, advice: str = "", commands: tuple[Command, ...] = ()) -> None:
        super().__init__(clause)
        self.advice, self.commands = advice, commands


class ObjectMissing(Missing):
    def __init__(self, kind: Kind, namespace: str, name: str) -> None:
        super().__init__(f'{kind.plural}.{kind.group} "{name}" not found in the namespace {namespace}')


async def find(reader: Kubernetes, kind: Kind, namespace: str, name: str) -> Json:
    """Raises `Missing`."""
    if found := await _get_or_list(reader, kind, namespace, name):
        return found
    lacks_kind, no_namespace = await asyncio.gather(_lacks_kind(reader, kind), missing_namespace(reader, namespace))
    if lacks_kind:
        raise missing_crds(reader.context, [kind])
    raise no_namespace or ObjectMissing(kind, namespace, name)


def missing_crds(context: Context, which: list[Kind]) -> Missing:
    return Missing(
        f"the cluster has no CRD for {', '.join(kind.plural for kind in which)}",
        "Install metaray in it, or choose another context",
        (Command("See what is not installed", context.command("metaray", "doctor")),),
    )


async def missing_namespace(reader: Kubernetes, namespace: str) -> Missing | None:
    """If it is known not to exist. Many users may not ask."""
    try:
        found = await reader.get(Get(kinds.NAMESPACE, "", namespace, metadata_only=True))
    except Unreadable:
        return None
    if found is not None:
        return None
    commands = [Command("See which there are", reader.context.command("kubectl", "get", "namespaces"))]
    if names.is_dns_1123(namespace):
        commands.append(Command("Create it", reader.context.command("kubectl", "create", "namespace", namespace)))
    return Missing(f"the namespace {namespace} does not exist", "Correct its name, or create it", tuple(commands))


async def _get_or_list(reader: Kubernetes, kind: Kind, namespace: str, name: str) -> Json | None:
    """A user may have the right to list a kind, and not that to get it."""
    try:
        return await reader.get(Get(kind, namespace, name))
    except Unreadable as refusal:
        if refusal.code != 403:
            raise
        with suppress(Unreadable):
            return next(iter(await reader.list(List(kind, namespace, fields=f"metadata.name={name}"))), None)
        raise


async def _lacks_kind(reader: Kubernetes, kind: Kind) -> bool:
    try:
        served = await reader.read(f"/apis/{kind.api_version}") or {}
    except Unreadable:
        return False
    return all(resource["name"] != kind.plural for resource in served.get("resources", []))
