"""The options of `run` for a job's retries, time limits, place in a queue, labels and volumes."""

from collections.abc import Callable

import click

from metaray.api.base import INT32_MAX
from metaray.cli.options import F, option_group
from metaray.cli.run_options import as_seconds
from metaray.kube.json import Json, pick
from metaray.run.job_options import RETRIABLE

volume_option = click.option(
    "--volume",
    multiple=True,
    metavar="CLAIM:PATH[:ro]",
    help="Mount a PersistentVolumeClaim in the head and the workers.",
)


def label_option(purpose: str) -> Callable[[F], F]:
    return click.option("--label", multiple=True, metavar="KEY=VALUE", callback=_as_labels, help=purpose)


def job_options(command: F) -> F:
    """`job_options_of` reads them."""
    return option_group(
        command,
        volume_option,
        click.option(
            "--download",
            multiple=True,
            metavar="PATH",
            help="Bring back this file or folder of the driver's working directory, also if the job fails.",
        ),
        click.option(
            "--download-wait",
            metavar="DURATION",
            callback=as_seconds,
            help="How long the finished job's cluster waits for that download. The default is 10m.",
        ),
        click.option(
            "--retries", type=click.IntRange(0, INT32_MAX), metavar="N", help="How many more attempts follow a failure."
        ),
        click.option(
            "--retry-on",
            multiple=True,
            type=click.Choice(RETRIABLE),
            metavar="CAUSE",
            help="Try again after a failure with this cause, up to ten times, without counting against --retries.",
        ),
        click.option(
            "--timeout", metavar="DURATION", callback=as_seconds, help="The time that an attempt has, such as 90m."
        ),
        click.option(
            "--no-output-timeout",
            metavar="DURATION",
            callback=as_seconds,
            help="Fail an attempt whose driver has printed nothing for this long.",
        ),
        click.option(
            "--priority",
            type=click.IntRange(-INT32_MAX, INT32_MAX),
            metavar="N",
            help="A pool serves the highest first. The default is 0.",
        ),
        label_option("A label for the RayJob."),
    )


def job_options_of(options: Json) -> Json:
    """As the client's keyword arguments."""
    same = pick(options, "retries", "retry_on", "timeout", "no_output_timeout", "priority", "download", "download_wait")
    return same | {"labels": options["label"], "volumes": options["volume"]}


def _as_labels(ctx: click.Context, option: click.Parameter, entries: tuple[str, ...]) -> dict[str, str]:
    label_set = {}
    for entry in entries:
        key, has_value, value = entry.partition("=")
        if not has_value:
            raise click.BadParameter(f"{entry!r} must be KEY=VALUE")
        label_set[key] = value
    return label_set
