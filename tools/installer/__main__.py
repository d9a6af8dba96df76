"""The options of `make install` and `make uninstall`, and what they print."""

import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from metaray.cli import doctor
from metaray.cli.options import F, cluster_options, option_group
from metaray.cli.printing import printable_line
from metaray.clients.context import Context
from metaray.clients.errors import NoCluster, Unreadable
from metaray.errors import MetarayError
from tools.installer import install, uninstall
from tools.installer.cluster import connected
from tools.installer.values import Options

FIRST_JOB = ("--image", "docker.io/rayproject/ray:2.61.0", "--working-dir", "examples/squares")


def _which_installation(command: F) -> F:
    return option_group(
        command,
        cluster_options,
        click.option("--watch-namespace", default="", help="The one namespace that it serves. By default, all."),
        click.option("-n", "--namespace", help="Its own namespace. By default metaray, or metaray-WATCH_NAMESPACE."),
    )


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
def main() -> None:
    pass


@main.command("install")
@_which_installation
@click.option("--index-url", envvar="METARAY_INDEX_URL", show_envvar=True, help="The pods' package index.")
@click.option("--index-secret", help="A Secret in metaray's namespace with that index's username, password or ca.crt.")
@click.option("--image", help="An image of your own, built from this checkout. The pods then need no index.")
@click.option("--stock-image", is_flag=True, help="Go from an image of your own to the stock Python image.")
@click.option(
    "-f", "--values", "files", multiple=True, type=click.Path(exists=True, dir_okay=False), help="As in helm."
)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="As in helm.")
@click.option("--timeout", default=600, show_default=True, type=click.IntRange(0), help="Seconds to wait for the pods.")
@click.pass_context
def install_command(
    ctx: click.Context,
    kubeconfig: str | None,
    context: str | None,
    watch_namespace: str,
    namespace: str | None,
    index_url: str | None,
    index_secret: str | None,
    image: str | None,
    stock_image: bool,
    files: tuple[str, ...],
    settings: tuple[str, ...],
    timeout: int,
) -> None:
    """Install or upgrade metaray. An upgrade keeps the values and the index that you gave before.

    Give the options in ARGS, as in: make install ARGS="--context staging"
    """
    for_helm = (*(f"--values={file}" for file in files), *(f"--set={setting}" for setting in settings))
    with _as_messages():
        options = Options(image, stock_image, index_url, index_secret, for_helm)
        with connected(kubeconfig, context, _say) as cluster:
            install.install(cluster, watch_namespace, namespace, options, timeout)
        try:
            ctx.invoke(doctor.doctor, namespace=watch_namespace, kubeconfig=kubeconfig, context=cluster.context.name)
        except SystemExit as checked:
            if checked.code:
                raise click.ClickException("metaray is installed, but has the faults above") from None
    _print_first_job(cluster.context if context or kubeconfig else Context(), watch_namespace)


@main.command("uninstall")
@_which_installation
@click.option(
    "--timeout",
    default=120,
    show_default=True,
    type=click.IntRange(0),
    help="Seconds to wait for the cleanup of Ray objects that are being deleted.",
)
def uninstall_command(
    kubeconfig: str | None, context: str | None, watch_namespace: str, namespace: str | None, timeout: int
) -> None:
    """Remove metaray and its finalizers. Every Ray object and pod stays, and is listed."""
    with _as_messages(), connected(kubeconfig, context, _say) as cluster:
        uninstall.uninstall(cluster, watch_namespace, namespace, timeout)


def _print_first_job(context: Context, namespace: str) -> None:
    click.echo("\nmetaray is ready. Run a first job:")
    programs = Path(sys.executable).parent
    if shutil.which("metaray") != str(programs / "metaray"):
        click.echo(f'  export PATH={shlex.quote(str(programs))}:"$PATH"')
    click.echo(
        f"  {context.command('metaray', 'run', *FIRST_JOB, '--', 'python', 'main.py', '4', namespace=namespace)}"
    )


def _say(text: str) -> None:
    click.echo(_printable(text))


def _printable(text: str) -> str:
    return "\n".join(printable_line(line) for line in text.splitlines())


@contextmanager
def _as_messages() -> Iterator[None]:
    try:
        yield
    except (MetarayError, NoCluster, Unreadable) as error:
        raise click.ClickException(_printable(str(error))) from error


if __name__ == "__main__":
    main(prog_name="make")
