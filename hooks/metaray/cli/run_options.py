"""The options and errors that `run` has in common with any command that sends code or makes a cluster."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from click.core import ParameterSource

from metaray.cli.options import F, option_group
from metaray.cli.printing import printable, printable_line, say
from metaray.client import keywords
from metaray.clients.errors import Unreadable
from metaray.errors import MetarayError
from metaray.kube.json import Json, pick
from metaray.run import cluster_spec
from metaray.run.cluster_spec import Size
from metaray.run.errors import BadCommand, BadOption, InvalidObject

Callback = Callable[[click.Context, click.Parameter, str | None], str | None]

_SIZES = ("workers", "cpu", "memory", "gpu")


def checked_by(check: Callable[[str], None]) -> Callback:
    """An option's callback, from one of the checks in `metaray.run`."""

    def callback(ctx: click.Context, option: click.Parameter, text: str | None) -> str | None:
        if text is None:
            return None
        try:
            check(text)
        except BadOption as error:
            raise click.BadParameter(error.complaint) from error
        return text

    return callback


def as_seconds(ctx: click.Context, option: click.Parameter, text: str | None) -> int | None:
    try:
        return keywords.seconds(option.opts[0], text)
    except BadOption as error:
        raise click.BadParameter(error.complaint) from error


def _as_variables(ctx: click.Context, option: click.Parameter, entries: tuple[str, ...]) -> dict[str, str]:
    variables = {}
    for entry in entries:
        name, has_value, value = entry.partition("=")
        if has_value:
            variables[name] = value
        elif name in os.environ:
            variables[name] = os.environ[name]
        else:
            raise click.BadParameter(f"{name!r} must be NAME=VALUE, or the name of a variable that is set here")
    return variables


def size_options(command: F) -> F:
    """`sizes_given` reads them."""
    return option_group(
        command,
        click.option(
            "--workers",
            type=click.IntRange(0, 9999),
            default=Size.workers,
            metavar="N",
            help="With --image: how many workers.",
        ),
        click.option(
            "--cpu",
            default=Size.cpu,
            callback=checked_by(cluster_spec.check_cpu),
            show_default=True,
            help="With --image: the CPUs of each worker, or of a lone head.",
        ),
        click.option(
            "--memory",
            default=Size.memory,
            callback=checked_by(cluster_spec.check_memory),
            show_default=True,
            help="With --image: its memory.",
        ),
        click.option(
            "--gpu", type=click.IntRange(0, 1000), default=Size.gpu, metavar="N", help="With --image: its NVIDIA GPUs."
        ),
    )


def sizes_given(ctx: click.Context) -> Json:
    """The size options that the user has typed, as the client's keyword arguments."""
    return {name: ctx.params[name] for name in _SIZES if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE}


def environment_options(command: F) -> F:
    """`environment_of` reads them."""
    return option_group(
        command,
        click.option(
            "--working-dir", metavar="DIR", help="The code to send, by default this folder. It may be a remote URI."
        ),
        click.option("--no-working-dir", is_flag=True, help="Send no code."),
        runtime_options,
    )


def runtime_options(command: F) -> F:
    """The environment without the code. `runtime_of` reads them."""
    return option_group(
        command,
        click.option(
            "-e",
            "--env",
            multiple=True,
            metavar="NAME[=VALUE]",
            callback=_as_variables,
            help="A variable for your code. Its value travels in a Secret.",
        ),
        click.option(
            "--env-file",
            multiple=True,
            type=click.Path(path_type=Path),
            metavar="FILE",
            help="A file with NAME=VALUE on each line, for variables as with --env. It is left out of the code.",
        ),
        click.option("--secret", multiple=True, metavar="NAME", help="A Secret whose keys become variables."),
        click.option(
            "--runtime-env", metavar="FILE", help="Ray's runtime environment: a file, or YAML or JSON itself."
        ),
    )


def environment_of(options: Json) -> Json:
    """As the client's keyword arguments."""
    return pick(options, "working_dir", "no_working_dir") | runtime_of(options)


def runtime_of(options: Json) -> Json:
    return pick(options, "env", "runtime_env") | {"env_files": options["env_file"], "secrets": options["secret"]}


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Turns the errors of a client into click's. They can quote a file's name or a cluster's answer."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        say(*getattr(interrupt, "__notes__", []))
        raise
    except BadOption as error:
        raise click.BadParameter(printable(error.complaint), param_hint=error.option) from error
    except BadCommand as error:
        raise click.UsageError(str(error)) from error
    except InvalidObject as error:
        raise click.ClickException("\n".join(map(printable, error.sentences))) from error
    except Unreadable:
        raise
    except MetarayError as error:
        raise click.ClickException("\n".join(map(printable_line, str(error).split("\n")))) from error
