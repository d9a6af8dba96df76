"""What the commands that show objects share: patience, advice and colours."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

import click

from metaray.cli.printing import printable, printable_line, say
from metaray.view.commands import Command
from metaray.view.lookup import Missing
from metaray.view.state import Health

T = TypeVar("T")

_NOTICE_SECONDS = 5
_COLOURS = {Health.ATTENTION: "red", Health.BUSY: "yellow", Health.WELL: "green"}


async def patiently(request: Awaitable[T]) -> T:
    """Says so if it takes long, and turns what is missing into the command's error."""
    notice = asyncio.get_running_loop().call_later(_NOTICE_SECONDS, say, "Still waiting for Kubernetes to answer")
    try:
        return await request
    except Missing as missing:
        raise click.ClickException(with_advice(missing)) from missing
    finally:
        notice.cancel()


def with_advice(missing: Missing) -> str:
    sentences = ". ".join(filter(None, [str(missing), missing.advice]))
    return "\n".join([printable(sentences), *command_lines(missing.commands)])


def command_lines(commands: Iterable[Command]) -> list[str]:
    return [printable_line(f"  {command.purpose}: {command.line}") for command in commands]


def coloured(text: str, health: Health) -> str:
    return click.style(text, fg=_COLOURS[health]) if text and health in _COLOURS else text
