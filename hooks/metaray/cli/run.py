"""`metaray run`."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from metaray.api.base import INT32_MAX
from metaray.cli import files, targets
from metaray.cli.kubectl import Kubectl
from metaray.cli.options import (
    cluster_options,
    namespace_option,
    output_option,
    printable,
    printable_line,
    show_objects,
)
from metaray.kube import duration, kinds, labels, names, quantity
from metaray.kube.json import Json
from metaray.run import creation, manifest, report
from metaray.run.errors import BadOption, RunError
from metaray.run.preparation import Request, prepare

_SIZES = ("workers", "cpu", "memory", "gpu")


def _quantity(ctx: click.Context, option: click.Parameter, text: str) -> str:
    least = 2**26 if option.name == "memory" else 0.001
    if (quantity.parse(text) or 0) < least:
        raise click.BadParameter("must be a quantity such as " + ("8Gi" if option.name == "memory" else "2 or 500m"))
    return text


def _seconds(ctx: click.Context, option: click.Parameter, text: str | None) -> int | None:
    span = duration.parse(f"{text}s" if text.isdigit() else text) if text else None
    if text is not None and (not span or span.total_seconds() > INT32_MAX):
        raise click.BadParameter("must be seconds, or a duration such as 90m or 1h30m")
    return math.ceil(span.total_seconds()) if span else None


def _variables(ctx: click.Context, option: click.Parameter, entries: tuple[str, ...]) -> dict[str, str]:
    variables = {}
    for name, has_value, value in (entry.partition("=") for entry in entries):
        if not has_value and name not in os.environ:
            raise click.BadParameter(f"{name!r} must be NAME=VALUE, or the name of a variable that is set here")
        variables[name] = value if has_value else os.environ[name]
    return variables


def _name(ctx: click.Context, option: click.Parameter, name: str | None) -> str | None:
    if name is not None and not names.is_dns_1035(name, manifest.LONGEST_NAME):
        raise click.BadParameter(f"must be up to {manifest.LONGEST_NAME} lower-case letters, digits and inner dashes")
    return name


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- COMMAND...", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--pool", shell_complete=targets.names_of(kinds.RAY_CLUSTER_POOL), help="Run on a cluster from this pool."
)
@click.option(
    "--cluster",
    shell_complete=targets.names_of(kinds.RAY_CLUSTER),
    help="Run on this RayCluster, beside its other jobs.",
)
@click.option("-f", "--filename", type=click.Path(path_type=Path), help="Run with this RayJob as the template.")
@click.option("--image", help="Run on a new cluster with this image.")
@click.option("--workers", type=click.IntRange(0, 9999), default=0, metavar="N", help="With --image: how many workers.")
@click.option(
    "--cpu",
    default="2",
    callback=_quantity,
    show_default=True,
    help="With --image: the CPUs of each worker, or of a lone head.",
)
@click.option("--memory", default="4Gi", callback=_quantity, show_default=True, help="With --image: its memory.")
@click.option("--gpu", type=click.IntRange(0, 1000), default=0, metavar="N", help="With --image: its NVIDIA GPUs.")
@click.option("--name", callback=_name, help="The RayJob's name. By default it is the folder's, with a random suffix.")
@click.option("--working-dir", metavar="DIR", help="The code to send, by default this folder. It may be a remote URI.")
@click.option("--no-working-dir", is_flag=True, help="Send no code.")
@click.option(
    "-e",
    "--env",
    multiple=True,
    metavar="NAME[=VALUE]",
    callback=_variables,
    help="A variable for the job. Its value travels in a Secret.",
)
@click.option("--runtime-env", metavar="FILE", help="Ray's runtime environment: a file, or YAML or JSON itself.")
@click.option(
    "--retries", type=click.IntRange(0, INT32_MAX), metavar="N", help="How many more attempts follow a failure."
)
@click.option("--timeout", metavar="DURATION", callback=_seconds, help="The time that an attempt has, such as 90m.")
@click.option("-d", "--detach", is_flag=True, help="Print the job's name, and do not wait for it.")
@click.option("--dry-run", is_flag=True, help="Print the objects and list the files, and create nothing.")
@output_option(default="yaml")
@namespace_option
@cluster_options
@click.pass_context
def run(ctx: click.Context, /, command: tuple[str, ...], **options: Any) -> None:
    """Run a command as a RayJob, with this folder as its working directory.

    The driver's output goes to stdout, and the exit code is the driver's. Ctrl-C leaves the job running. Its cluster
    goes when it ends, and the RayJob a day later.
    """
    kubectl = Kubectl(options["kubeconfig"], options["context"], options["namespace"])
    try:
        prepared = prepare(_request(ctx, command, options))
        _check(prepared.job)
        if options["dry_run"]:
            _say(*report.listing(prepared.code), *prepared.notes, *report.summary(prepared.code))
            show_objects(prepared.for_printing(), options["output"])
            return
        _find_the_place(kubectl, options)
        _say(*prepared.notes, *report.summary(prepared.code))
        created = creation.create(kubectl, prepared)
    except KeyboardInterrupt as interrupt:
        _say(*getattr(interrupt, "__notes__", []))
        raise
    except BadOption as error:
        raise click.BadParameter(printable(error.complaint), param_hint=error.option) from error
    except RunError as error:
        raise click.ClickException("\n".join(map(printable_line, str(error).split("\n")))) from error
    kubectl = replace(kubectl, namespace=created["metadata"]["namespace"])
    from metaray.cli import following  # it loads while the job starts

    if options["detach"]:
        click.echo(f"rayjob/{created['metadata']['name']}")
        following.print_how_to_go_on(kubectl, created["metadata"]["name"])
    else:
        ctx.exit(following.run(kubectl, created))


def _request(ctx: click.Context, command: tuple[str, ...], options: Json) -> Request:
    base = _base(ctx, options)
    if not command and not base["spec"].get("entrypoint"):
        raise click.UsageError("give the command after --, as in: metaray run --pool small -- python train.py")
    if any(word != word.encode(errors="replace").decode() for word in command):
        raise click.UsageError("the command must be UTF-8 text")
    if options["working_dir"] is not None and options["no_working_dir"]:
        raise click.UsageError("--working-dir cannot be combined with --no-working-dir")
    runtime_env = options["runtime_env"] or ""
    if runtime_env and not runtime_env.lstrip().startswith("{") and ": " not in runtime_env:
        runtime_env = files.read_text(Path(runtime_env))
    return Request(
        base,
        command,
        name=options["name"],
        namespace=options["namespace"],
        working_dir=options["working_dir"],
        sends_working_dir=not options["no_working_dir"],
        runtime_env=runtime_env,
        variables=options["env"],
        retries=options["retries"],
        timeout_seconds=options["timeout"],
        is_followed=not options["detach"],
    )


def _base(ctx: click.Context, options: Json) -> Json:
    places = [name for name in ("pool", "cluster", "filename", "image") if options[name] is not None]
    if len(places) != 1:
        raise click.UsageError("say where to run, with exactly one of --pool, --cluster, -f and --image")
    (place,) = places
    sizes = [name for name in _SIZES if ctx.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE]
    if sizes and place != "image":
        raise click.UsageError(f"--{sizes[0]} goes only with --image")
    if not str(options[place]).strip():
        raise click.BadParameter("cannot be empty", param_hint=f"--{place}")
    if place == "image":
        return manifest.with_image(options["image"], manifest.Size(*(options[name] for name in _SIZES)))
    if place == "filename":
        documents = [document.value for document in files.read_documents(options["filename"])]
        return manifest.from_template(documents, files.shown(options["filename"]))
    return manifest.selecting(labels.POOL if place == "pool" else labels.CLUSTER, options[place])


def _check(job: Json) -> None:
    """An invalid job would be stored, and then never start."""
    from metaray.cli import plan
    from metaray.settings import Settings

    if problems := plan.problems(job, "default", Settings()):
        raise click.ClickException(
            "\n".join(printable(f"the RayJob would be invalid: {problem}") for problem in problems)
        )


def _find_the_place(kubectl: Kubectl, options: Json) -> None:
    """A job would wait for ever for a name that is misspelt. One may use a pool without the right to read it."""
    for option, kind in (("pool", kinds.RAY_CLUSTER_POOL), ("cluster", kinds.RAY_CLUSTER)):
        if options[option] and kubectl.lacks(kind, options[option]):
            advice = f"`{kubectl.line('metaray', 'list')}` shows what there is"
            raise click.BadParameter(f"there is no {kind.name} {options[option]}. {advice}", param_hint=f"--{option}")


def _say(*lines: str) -> None:
    for line in lines:
        click.echo(printable_line(line), err=True)
