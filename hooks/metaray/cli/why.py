"""`metaray why`."""

from collections.abc import Iterator
from dataclasses import asdict

import click

from metaray.cli.options import cluster_options, namespace_option, output_option
from metaray.cli.printing import printable, printable_line, show, warn
from metaray.cli.reading import coloured, command_lines, patiently
from metaray.cli.targets import kind_and_name, paths_of
from metaray.clients.blocking import opened
from metaray.kube import kinds
from metaray.kube.json import Json, pick
from metaray.view import activity_report, gaps, object_view, text
from metaray.view.activity_report import Topic
from metaray.view.evidence import Detail
from metaray.view.object_view import ObjectView
from metaray.view.state import Health
from metaray.view.tree import Branch


@click.command()
@click.argument("target", metavar="KIND/NAME", nargs=-1, required=True, shell_complete=paths_of(*kinds.RAY))
@namespace_option
@cluster_options
@output_option()
def why(
    target: tuple[str, ...], namespace: str | None, kubeconfig: str | None, context: str | None, output: str | None
) -> None:
    """Show an object with its children, and say what it waits for or why it has failed.

    For a running job, also show its last output's age, its tasks and actors, and what its nodes use.
    """
    kind, name = kind_and_name(target)
    with opened(kubeconfig, context) as api:
        view = api.run(patiently(object_view.read(api.reader, kind, namespace or api.namespace, name)))
    warn(*gaps.clauses(view.gaps))
    if output:
        show(_as_json(view), output)
        return
    verdict = [printable(text.plain(str(view.explanation))), *command_lines(view.next_steps)]
    activity = [line for topic in activity_report.topics(view.activity, view.time) for line in _topic(topic)]
    blocks = [list(_tree(view.tree)), *map(_block, _details(view)), activity, verdict]
    click.echo("\n\n".join("\n".join(block) for block in blocks if block))


def _details(view: ObjectView) -> list[Detail]:
    if not view.crash:
        return view.details
    error = view.crash_log.error
    lines = f"(They cannot be read: {error.reason})" if error else view.crash_log.value
    return [*view.details, Detail(f"{view.crash.title}:", lines or "")]


def _block(detail: Detail) -> list[str]:
    lines = [f"    {printable_line(line)}" for line in detail.text.splitlines()]
    return [click.style(printable(detail.title), bold=True), *lines]


def _topic(topic: Topic) -> Iterator[str]:
    yield f"{click.style(f'{topic.title}:', bold=True)} {printable_line(topic.words or topic.gap)}".rstrip()
    rows = [[printable_line(text.plain(cell)) for cell in row] for row in topic.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "    " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _as_json(view: ObjectView) -> Json:
    is_running = view.activity.value or view.activity.error
    return {
        **_branch_as_json(view.tree),
        "verdict": str(view.explanation),
        "commands": [asdict(command) for command in view.next_steps],
        **pick(view.tree.resource.json.get("status") or {}, "attempts", "versions", "specVersion", "servingVersion"),
        "details": [asdict(detail) for detail in _details(view)],
        **({"activity": activity_report.as_json(view.activity, view.time)} if is_running else {}),
    }


def _branch_as_json(branch: Branch) -> Json:
    found: Json = {"kind": branch.resource.kind.name, "name": branch.resource.meta.name, "state": branch.state.word}
    if summary := branch.summary:
        needs_attention = summary.health is Health.ATTENTION
        found |= {"cause": summary.cause, "message": summary.message, "needsAttention": needs_attention}
    if branch.resource.lacks_children:
        found["lacksChildren"] = True
    return found | {"children": [_branch_as_json(child) for child in branch.children]}


def _tree(branch: Branch) -> Iterator[str]:
    words = [branch.resource.title]
    if branch.state.word:
        words.append(coloured(printable(str(branch.state)), branch.state.health))
    if branch.trouble:
        words.append(coloured(printable(branch.trouble), Health.ATTENTION))
    if branch.remark:
        words.append(f"({branch.remark})")
    yield "  ".join(words)
    blocks = [list(_tree(child)) for child in branch.shown]
    if branch.not_shown:
        blocks.append([branch.not_shown])
    for index, (first, *rest) in enumerate(blocks, 1):
        is_last = index == len(blocks)
        yield ("└─ " if is_last else "├─ ") + first
        yield from (("   " if is_last else "│  ") + line for line in rest)
