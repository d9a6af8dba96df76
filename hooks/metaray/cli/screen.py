"""A job on the terminal: the driver's output on stdout, and everything else on stderr."""

import sys
from typing import TYPE_CHECKING

import click

from metaray.cli.printing import printable
from metaray.run.archive import as_size
from metaray.view.text import plain

if TYPE_CHECKING:
    from rich.status import Status


class Screen:
    def __init__(self) -> None:
        self._waiting = ""
        self._spinner: Status | None = None

    def output(self, line: bytes) -> None:
        self.close()
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()

    def waiting(self, text: str) -> None:
        if text == self._waiting:
            return
        self._waiting = text
        self.close()
        if text and sys.stderr.isatty():
            from rich.console import Console
            from rich.text import Text

            self._spinner = Console(stderr=True).status(Text(printable(plain(text))))
            self._spinner.start()
        elif text:
            click.echo(printable(plain(text)), err=True)

    def downloading(self, path: str, done: int, size: int) -> None:
        """A log gets a line for each tenth."""
        percent = 100 * done // max(size, 1)
        if not sys.stderr.isatty():
            percent -= percent % 10
        if done < size:
            self.waiting(f"Downloading {path}: {percent}% of {as_size(size)}")

    def note(self, text: str) -> None:
        self.close()
        click.secho(printable(plain(text)), err=True, bold=True)

    def close(self) -> None:
        if self._spinner:
            self._spinner.stop()
        self._spinner = None
