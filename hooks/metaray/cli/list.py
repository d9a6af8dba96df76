"""`metaray list`."""

import json
import shutil
import sys
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime

import click

from metaray.api.base import timestamp
from metaray.cli.options import cluster_options, namespace_option, output_option, printable, show
from metaray.cli.reading import coloured, patiently, say, warn, with_advice
from metaray.clients.blocking import opened
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.view import gaps, lookup, text
from metaray.view.explanation import Explanation
from metaray.view.gaps import Gap
from metaray.view.listing import Lister, Listing
from metaray.view.state import Health, State
from metaray.view.summary import Summary

_TITLES = {title: title for title in ("NAMESPACE", "NAME", "STATE", "AGE", "CAUSE", "MESSAGE")}
_SHORTEST_MESSAGE = 10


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
    """List clusters, jobs, services, cron jobs and pools, with what needs attention first.

    If a fault keeps it from reading one kind, it lists the others, and the exit code is 1.
    """
    with opened(kubeconfig, context) as api, suppress(KeyboardInterrupt):
        namespace = "" if all_namespaces else (namespace or api.namespace)
        printer = _Printer(output, namespace, is_stream=watch)
        if watch:
            api.run(_watch(api.reader, namespace, printer))
            return
        listing = api.run(patiently(_read_once(api.reader, namespace)))
        warn(listing.notes)
        printer.first(listing)
        if any(gap.is_a_fault for gap in listing.gaps):
            raise SystemExit(1)


async def _read_once(reader: Kubernetes, namespace: str) -> Listing:
    await _log_in(reader)
    lister = Lister(reader, namespace)
    await lister.load()
    listing = lister.listing(datetime.now(UTC))
    _check(reader, listing)
    if missing := await _missing_namespace(reader, listing):
        raise missing
    return listing


async def _watch(reader: Kubernetes, namespace: str, printer: "_Printer") -> None:
    with closing(Lister(reader, namespace)) as lister:
        listing = await patiently(_start_watching(reader, lister))
        warn(listing.notes)
        if missing := await _missing_namespace(reader, listing):
            click.echo(f"Warning: {with_advice(missing)}", err=True)
        printer.first(listing)
        while await lister.changed.wait():
            lister.changed.clear()
            if lister.refused_login:
                raise lister.refused_login
            before, listing = listing, lister.listing(datetime.now(UTC))
            _report_gaps(before, listing)
            printer.more(_changes(before, listing))


async def _start_watching(reader: Kubernetes, lister: Lister) -> Listing:
    await _log_in(reader)
    lister.watch()
    await lister.first_answers()
    listing = lister.listing(datetime.now(UTC))
    _check(reader, listing)
    return listing


async def _log_in(reader: Kubernetes) -> None:
    """One request goes ahead of the others, so that a login that fails is asked for only once."""
    try:
        await reader.read("/version")
    except Unreadable as error:
        if error.code in (0, 401):
            raise


def _check(reader: Kubernetes, listing: Listing) -> None:
    if listing.lacks_every_crd:
        raise lookup.missing_crds(reader.context, list(kinds.RAY))
    if listing.outage:
        raise listing.outage
    if listing.refusal:
        where = f"in the namespace {listing.namespace}" if listing.namespace else "in all namespaces"
        advice = "Name a namespace in which you may with -n, or ask for that right"
        raise click.ClickException(printable(f"you may not list Ray objects {where}. {advice}. {listing.refusal}"))


async def _missing_namespace(reader: Kubernetes, listing: Listing) -> lookup.Missing | None:
    if listing.rows or not listing.namespace:
        return None
    return await lookup.missing_namespace(reader, listing.namespace)


def _report_gaps(before: Listing, after: Listing) -> None:
    known = {gap.subject for gap in _worth_a_warning(before)}
    warn(gaps.clauses(gap for gap in _worth_a_warning(after) if gap.subject not in known))
    had_a_fault = any(gap.is_a_fault for gap in _worth_a_warning(before))
    if had_a_fault and not any(gap.is_a_fault for gap in after.gaps):
        say("The rows are up to date again")


def _worth_a_warning(listing: Listing) -> list[Gap]:
    """Credentials that are refused either pass in a moment, or end the command."""
    return [gap for gap in listing.gaps if gap.code != 401]


def _changes(before: Listing, after: Listing) -> list[Summary]:
    shown = {row.uid: _as_json(row) for row in before.rows}
    changed = [row for row in after.rows if shown.get(row.uid) != _as_json(row)]
    present = {row.uid for row in after.rows}
    forbidden = {gap.subject for gap in after.gaps if gap.code == 403}
    gone = [row for row in before.rows if row.uid not in present and row.kind.plural not in forbidden]
    return [*changed, *map(_deleted, gone)]


def _deleted(row: Summary) -> Summary:
    return replace(row, state=State("Deleted", Health.AT_REST), explanation=Explanation(Health.AT_REST, ""))


class _Printer:
    """As kubectl prints: aligned columns, which later rows may widen."""

    def __init__(self, form: str | None, namespace: str, *, is_stream: bool) -> None:
        self._form, self._namespace, self._is_stream = form, namespace, is_stream
        self._widths = {title: len(title) for title in _TITLES if title != "MESSAGE"}
        if namespace:
            del self._widths["NAMESPACE"]

    def first(self, listing: Listing) -> None:
        if self._form and not self._is_stream:
            left_out = {"leftOut": [gap.subject for gap in listing.gaps]} if listing.gaps else {}
            show({"items": [_as_json(row) for row in listing.rows], **left_out}, self._form)
            return
        if not self._form and not listing.rows and not self._is_stream:
            which = "No Ray objects of the other kinds" if listing.gaps else "No Ray objects"
            say(f"{which} in the namespace {self._namespace}." if self._namespace else f"{which} in any namespace.")
            return
        if not self._form:
            self._widen(listing.rows)
            self._line(_TITLES, {})
        self.more(listing.rows)

    def more(self, rows: list[Summary]) -> None:
        self._widen(rows)
        for row in rows:
            if self._form:  # one line of JSON is a document of YAML too
                click.echo(("--- " if self._form == "yaml" else "") + json.dumps(_as_json(row)))
            else:
                self._line(_cells(row), {"STATE": row.state.health, "CAUSE": row.health})

    def _widen(self, rows: list[Summary]) -> None:
        for cells in map(_cells, rows):
            self._widths = {title: max(width, len(cells[title])) for title, width in self._widths.items()}

    def _line(self, cells: dict[str, str], colours: dict[str, Health]) -> None:
        start = "".join(
            coloured(cells[title], colours.get(title, Health.AT_REST)) + " " * (width - len(cells[title]) + 3)
            for title, width in self._widths.items()
        )
        message, room = cells["MESSAGE"], shutil.get_terminal_size().columns - len(click.unstyle(start))
        if sys.stdout.isatty() and room > _SHORTEST_MESSAGE:
            message = text.shortened(message, room)
        click.echo((start + message).rstrip())


def _cells(row: Summary) -> dict[str, str]:
    cells = {
        "NAMESPACE": row.namespace,
        "NAME": f"{row.kind.name.lower()}/{row.name}",
        "STATE": row.state.word,
        "AGE": row.age(datetime.now(UTC)),
        "CAUSE": row.cause,
        "MESSAGE": row.message,
    }
    return {title: printable(cell) for title, cell in cells.items()}


def _as_json(row: Summary) -> Json:
    return {
        "kind": row.kind.name,
        "namespace": row.namespace,
        "name": row.name,
        "state": row.state.word,
        "cause": row.cause,
        "message": row.message,
        "needsAttention": row.health is Health.ATTENTION,
        "creationTimestamp": row.created and timestamp(row.created),
    }
