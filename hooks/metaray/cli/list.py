"""`metaray list`."""

import json
import shutil
import sys
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime

import click

from metaray.api.base import timestamp
from metaray.cli.options import cluster_options, namespace_option, output_option, selector_option
from metaray.cli.printing import printable, say, show, warn
from metaray.cli.reading import coloured, patiently, with_advice
from metaray.cli.run_options import reporting_errors
from metaray.client import listing as listings
from metaray.clients.blocking import opened
from metaray.clients.kubernetes import Kubernetes
from metaray.kube.json import Json, present
from metaray.view import gaps, text
from metaray.view.explanation import Explanation
from metaray.view.gaps import Gap
from metaray.view.listing import Details, Filter, Lister, Listing
from metaray.view.state import Health, State
from metaray.view.summary import Summary

_TITLES = {title: title for title in ("NAMESPACE", "NAME", "STATE", "AGE", "CAUSE", "COMMAND", "MESSAGE")}
_SHORTEST_MESSAGE, _LONGEST_COMMAND = 10, 200


@click.command("list")
@click.argument("kind", metavar="[KIND]...", nargs=-1)
@selector_option("Only the objects with these labels, such as sweep=lr.")
@click.option("--state", multiple=True, metavar="STATE", help="Only those in this state, such as Running or Failed.")
@click.option("-A", "--all-namespaces", is_flag=True, help="All namespaces.")
@click.option("-w", "--watch", is_flag=True, help="Go on, and print each row that changes.")
@output_option("wide")
@namespace_option
@cluster_options
def list_objects(
    kind: tuple[str, ...],
    selector: str | None,
    state: tuple[str, ...],
    all_namespaces: bool,
    watch: bool,
    output: str | None,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """List clusters, jobs, services, cron jobs and pools, with what needs attention first.

    KIND is such as `jobs` or `rayservice`. -o wide adds each job's command. If a fault keeps it from reading one kind,
    it lists the others, and the exit code is 1.

    You need the right to list each kind that you want to see, and for -w also that to watch it.
    """
    with reporting_errors():
        wanted = listings.filter_of(_split(kind), selector or "", _split(state))
    with reporting_errors(), opened(kubeconfig, context) as api, suppress(KeyboardInterrupt):
        namespace = "" if all_namespaces else (namespace or api.namespace)
        printer = _Printer(output, namespace, wanted, is_stream=watch)
        if watch:
            api.run(_watch(api.reader, namespace, wanted, printer))
            return
        listing = api.run(patiently(listings.read(api.reader, namespace, wanted)))
        warn(*listing.notes)
        printer.first(listing)
        if any(gap.is_a_fault for gap in listing.gaps):
            raise SystemExit(1)


def _split(words: tuple[str, ...]) -> list[str]:
    return [part for word in words for part in word.split(",")]


async def _watch(reader: Kubernetes, namespace: str, wanted: Filter, printer: "_Printer") -> None:
    with closing(Lister(reader, namespace, wanted)) as lister:
        listing = await patiently(listings.start_watching(reader, lister))
        warn(*listing.notes)
        if missing := await listings.missing_namespace(reader, listing):
            click.echo(f"Warning: {with_advice(missing)}", err=True)
        printer.first(listing)
        while await lister.changed.wait():
            lister.changed.clear()
            if lister.refused_login:
                raise lister.refused_login
            before, listing = listing, lister.listing(datetime.now(UTC))
            _report_gaps(before, listing)
            printer.more(_changes(before, listing), before.details | listing.details)


def _report_gaps(before: Listing, after: Listing) -> None:
    known = {gap.subject for gap in _worth_a_warning(before)}
    warn(*gaps.clauses(gap for gap in _worth_a_warning(after) if gap.subject not in known))
    had_a_fault = any(gap.is_a_fault for gap in _worth_a_warning(before))
    if had_a_fault and not any(gap.is_a_fault for gap in after.gaps):
        say("The rows are up to date again")


def _worth_a_warning(listing: Listing) -> list[Gap]:
    """Credentials that are refused either pass in a moment, or end the command."""
    return [gap for gap in listing.gaps if gap.code != 401]


def _changes(before: Listing, after: Listing) -> list[Summary]:
    """A row that leaves the wanted states is printed once more, lest it seems to stay in one."""
    shown = {row.uid: _as_json(row) for row in before.rows}
    changed = [row for row in after.rows if shown.get(row.uid) != _as_json(row)]
    listed = {row.uid for row in after.rows}
    forbidden = {gap.subject for gap in after.gaps if gap.code == 403}
    gone = [row for row in before.rows if row.uid not in listed and row.kind.plural not in forbidden]
    filtered_out = [after.others[row.uid] for row in gone if row.uid in after.others]
    last_changes = [row for row in filtered_out if shown[row.uid] != _as_json(row)]
    return [*changed, *last_changes, *(_deleted(row) for row in gone if row.uid not in after.others)]


def _deleted(row: Summary) -> Summary:
    return replace(row, state=State("Deleted", Health.AT_REST), explanation=Explanation(Health.AT_REST, ""))


class _Printer:
    """As kubectl prints: aligned columns, which later rows may widen."""

    def __init__(self, form: str | None, namespace: str, wanted: Filter, *, is_stream: bool) -> None:
        self._is_wide = form == "wide"
        self._form, self._namespace, self._is_stream = None if self._is_wide else form, namespace, is_stream
        self._is_filtered = wanted != Filter()
        self._widths = {title: len(title) for title in _TITLES if title != "MESSAGE"}
        if namespace:
            del self._widths["NAMESPACE"]
        if not self._is_wide:
            del self._widths["COMMAND"]

    def first(self, listing: Listing) -> None:
        if self._form and not self._is_stream:
            left_out = {"leftOut": [gap.subject for gap in listing.gaps]} if listing.gaps else {}
            items = [_with_details(row, listing.details[row.uid]) for row in listing.rows]
            show({"items": items, **left_out}, self._form)
            return
        if not self._form and not listing.rows and not self._is_stream:
            which = "No matching Ray objects" if self._is_filtered else "No Ray objects"
            if listing.gaps:
                which += " of the other kinds"
            say(f"{which} in the namespace {self._namespace}." if self._namespace else f"{which} in any namespace.")
            return
        if not self._form:
            self._widen(listing.rows, listing.details)
            self._line(_TITLES, {})
        self.more(listing.rows, listing.details)

    def more(self, rows: list[Summary], details: dict[str, Details]) -> None:
        self._widen(rows, details)
        for row in rows:
            if self._form:  # one line of JSON is a document of YAML too
                click.echo(("--- " if self._form == "yaml" else "") + json.dumps(_with_details(row, details[row.uid])))
            else:
                self._line(_cells(row, details[row.uid]), {"STATE": row.state.health, "CAUSE": row.health})

    def _widen(self, rows: list[Summary], details: dict[str, Details]) -> None:
        for cells in (_cells(row, details[row.uid]) for row in rows):
            self._widths = {title: max(width, len(cells[title])) for title, width in self._widths.items()}

    def _line(self, cells: dict[str, str], colours: dict[str, Health]) -> None:
        start = "".join(
            coloured(cells[title], colours.get(title, Health.AT_REST)) + " " * (width - len(cells[title]) + 3)
            for title, width in self._widths.items()
        )
        message, room = cells["MESSAGE"], shutil.get_terminal_size().columns - len(click.unstyle(start))
        if sys.stdout.isatty() and not self._is_wide and room > _SHORTEST_MESSAGE:
            message = text.shortened(message, room)
        click.echo((start + message).rstrip())


def _cells(row: Summary, details: Details) -> dict[str, str]:
    cells = {
        "NAMESPACE": row.namespace,
        "NAME": f"{row.kind.name.lower()}/{row.name}",
        "STATE": row.state.word,
        "AGE": row.age(datetime.now(UTC)),
        "CAUSE": row.cause,
        "COMMAND": text.shortened(printable(details.command), _LONGEST_COMMAND),
        "MESSAGE": row.message,
    }
    return {title: printable(cell) for title, cell in cells.items()}


def _with_details(row: Summary, details: Details) -> Json:
    return _as_json(row) | present(command=details.command, labels=details.labels)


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
