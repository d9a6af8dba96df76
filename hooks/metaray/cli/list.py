"""`metaray list`."""

import asyncio
import json
import shutil
import sys
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import click

from metaray.api.base import timestamp
from metaray.cli.options import cluster_options, namespace_option, output_option, printable, show
from metaray.clients.blocking import opened
from metaray.clients.errors import Unreadable
from metaray.clients.informer import Informer
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.view import summary
from metaray.view.summary import Health, Summary

_COLOURS = {Health.ATTENTION: "red", Health.BUSY: "yellow", Health.WELL: "green", Health.AT_REST: None}
_TITLES = ["NAMESPACE", "NAME", "STATE", "AGE", "CAUSE", "MESSAGE"]


@click.command("list")
@click.option("-A", "--all-namespaces", is_flag=True, help="All namespaces.")
@click.option("-w", "--watch", is_flag=True, help="Go on, and print each row that changes.")
@output_option()
@namespace_option
@cluster_options
def list_objects(
    all_namespaces: bool,
    watch: bool,
    output: str | None,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """List clusters, jobs, services, cron jobs and pools, with what needs attention first."""
    with opened(kubeconfig, context) as api, suppress(KeyboardInterrupt):
        namespace = "" if all_namespaces else namespace or api.namespace
        api.run(_list(api.reader, namespace, _Printer(output, namespace, is_stream=watch), watch=watch))


async def _list(reader: Kubernetes, namespace: str, printer: "_Printer", *, watch: bool) -> None:
    changed = asyncio.Event()
    informers = [Informer(reader, kind, namespace, partial(summary.of, kind), changed) for kind in kinds.RAY]
    refusals = [await _load(informers[0])]  # one goes ahead, so that a login that fails is asked for only once
    refusals += await asyncio.gather(*map(_load, informers[1:]))
    if refusals[0] and all(refusals):
        raise refusals[0]
    for informer, refusal in zip(informers, refusals, strict=True):
        if refusal:
            click.echo(f"Warning: you may not list {informer.kind.plural}, so they are left out", err=True)
    printer.first(sorted(_rows(informers).values(), key=lambda row: row.order))
    if not watch:
        return
    allowed = [informer for informer, refusal in zip(informers, refusals, strict=True) if not refusal]
    tasks = [asyncio.create_task(informer.run()) for informer in allowed]
    try:
        await _print_changes(allowed, changed, printer)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _load(informer: Informer[Summary]) -> Unreadable | None:
    """Returns the refusal, if the user lacks the right."""
    try:
        await informer.load()
    except Unreadable as error:
        if error.code != 403:
            raise
        return error
    return None


async def _print_changes(informers: list[Informer[Summary]], changed: asyncio.Event, printer: "_Printer") -> None:
    shown, was_out = _rows(informers), False
    warned: set[Kind] = set()
    while await changed.wait():
        changed.clear()
        errors = [informer.error for informer in informers if informer.error and informer.error.code != 403]
        if refusal := next((error for error in errors if error.code == 401), None):
            raise refusal
        if errors and not was_out:
            click.echo("The connection to Kubernetes is lost. Trying again", err=True)
        was_out = bool(errors)
        for kind in {informer.kind for informer in informers if informer.error and informer.error.code == 403} - warned:
            click.echo(f"Warning: you may not watch {kind.plural}, so their rows can be out of date", err=True)
            warned.add(kind)
        before, shown = shown, _rows(informers)
        printer.more([row for uid, row in shown.items() if before.get(uid) != row])
        printer.more([_deleted(row) for uid, row in before.items() if uid not in shown])


def _rows(informers: list[Informer[Summary]]) -> dict[str, Summary]:
    return {uid: row for informer in informers for uid, row in informer.items.items()}


def _deleted(row: Summary) -> Summary:
    return Summary(row.kind, row.namespace, row.name, row.created, "Deleted", Health.AT_REST, "", "")


class _Printer:
    """As kubectl prints: aligned columns, which later rows may widen."""

    def __init__(self, form: str | None, namespace: str, *, is_stream: bool) -> None:
        self._form, self._namespace, self._is_stream = form, namespace, is_stream
        self._widths = [len(title) for title in _TITLES]

    def first(self, rows: list[Summary]) -> None:
        if self._form and not self._is_stream:
            show({"items": [_as_json(row) for row in rows]}, self._form)
            return
        if not self._form and (rows or self._is_stream):
            self._widen(rows)
            self._line(_TITLES, None)
        elif not self._form:
            click.echo(
                f"No Ray objects in {f'the namespace {self._namespace}' if self._namespace else 'any namespace'}.",
                err=True,
            )
        self.more(rows)

    def more(self, rows: list[Summary]) -> None:
        self._widen(rows)
        for row in rows:
            if self._form:  # one line of JSON is a document of YAML too
                click.echo(("--- " if self._form == "yaml" else "") + json.dumps(_as_json(row)))
            else:
                self._line(_cells(row), _COLOURS[row.health])

    def _widen(self, rows: list[Summary]) -> None:
        for cells in map(_cells, rows):
            self._widths = [max(width, len(cell)) for width, cell in zip(self._widths, cells, strict=True)]

    def _line(self, cells: list[str], colour: str | None) -> None:
        *fixed, message = [cell.ljust(width) for cell, width in zip(cells, self._widths, strict=True)]
        message, fixed = message.rstrip(), fixed[bool(self._namespace) :]
        room = shutil.get_terminal_size().columns - len("   ".join([*fixed, ""]))
        if sys.stdout.isatty() and len(message) > room > 10:
            message = message[: room - 1] + "…"
        fixed[-3] = click.style(fixed[-3], fg=colour) if colour else fixed[-3]
        click.echo("   ".join([*fixed, message]).rstrip())


def _cells(row: Summary) -> list[str]:
    name = f"{row.kind.name.lower()}/{row.name}"
    return [
        printable(cell) for cell in (row.namespace, name, row.state, row.age(datetime.now(UTC)), row.cause, row.message)
    ]


def _as_json(row: Summary) -> Json:
    identity = {"kind": row.kind.name, "namespace": row.namespace, "name": row.name}
    facts = {
        "state": row.state,
        "cause": row.cause,
        "message": row.message,
        "needsAttention": row.health is Health.ATTENTION,
    }
    return identity | facts | {"creationTimestamp": row.created and timestamp(row.created)}
