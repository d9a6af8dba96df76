"""A client on the terminal: its progress, its errors, and the signals that end a command."""

import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from metaray.cli.printing import say, show
from metaray.cli.run_options import reporting_errors
from metaray.cli.screen import Screen
from metaray.client import Client, Job, Progress, Timeout
from metaray.kube.json import Json

INTERRUPTED, TERMINATED, TIMED_OUT = 130, 143, 124


class Terminal(Screen, Progress):
    def step(self, text: str) -> None:
        self.close()
        say(text)

    def warning(self, text: str) -> None:
        self.close()
        click.echo(text, nl=False, err=True)

    def caveat(self, text: str) -> None:
        self.note(text)

    def missed_lines(self, notes: list[str]) -> None:
        """The notes have said so already."""

    def print(self, lines: Iterable[str]) -> None:
        try:
            for line in lines:
                self.output(line.encode())
        finally:
            self.close()


class CommandsClient(Client):
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.terminal = Terminal()
        place = {name: options[name] for name in ("namespace", "context", "kubeconfig")}
        super().__init__(**place, progress=self.terminal)

    def _begin(self) -> None:
        """A command settles its context when it first needs one, which a dry run never does."""


class _Terminated(KeyboardInterrupt):
    pass


@contextmanager
def connected(options: Mapping[str, Any]) -> Iterator[CommandsClient]:
    """In here, SIGTERM does what Ctrl-C does."""
    try:
        with _sigterm_as_interrupt(), reporting_errors(), CommandsClient(options) as client:
            try:
                yield client
            except Timeout as error:
                client.terminal.close()
                say(*str(error).split("\n"))
                raise click.exceptions.Exit(TIMED_OUT) from error
            finally:
                client.terminal.close()
    except KeyboardInterrupt as interrupt:
        raise click.exceptions.Exit(TERMINATED if isinstance(interrupt, _Terminated) else INTERRUPTED) from None


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise _Terminated

    with _handling(interrupt, signal.SIGTERM):
        yield


@contextmanager
def undisturbed() -> Iterator[None]:
    """CI sends a second signal soon after the first. A program that is started in here ignores both too."""
    with _handling(signal.SIG_IGN, signal.SIGINT, signal.SIGTERM):
        yield


@contextmanager
def _handling(handler: Any, *numbers: signal.Signals) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handler) for number in numbers if is_main}
    try:
        yield
    finally:
        for number, its_handler in earlier.items():
            signal.signal(number, its_handler)


def show_started(job: Job, form: str | None) -> None:
    if form:
        show(identity(job), form)
    else:
        click.echo(job)


def identity(job: Job) -> Json:
    return {"kind": job.kind, "namespace": job.namespace, "name": job.name, "uid": job.uid}
