"""`metaray doctor`."""

import click

from metaray.cli.options import cluster_options, namespace_option, output_option
from metaray.cli.printing import printable, show
from metaray.clients.blocking import opened
from metaray.doctor.checks import Result, check_installation


@click.command()
@namespace_option
@cluster_options
@output_option()
def doctor(namespace: str | None, kubeconfig: str | None, context: str | None, output: str | None) -> None:
    """Check the installation. The exit code is 1 if anything is wrong."""
    with opened(kubeconfig, context) as api:
        results = check_installation(api, namespace or "")
    if output:
        checks = [{"name": result.name, "ok": result.is_ok, "findings": result.findings} for result in results]
        show({"checks": checks}, output)
    else:
        for result in results:
            _print(result)
    raise SystemExit(0 if all(result.is_ok for result in results) else 1)


def _print(result: Result) -> None:
    verdict = click.style("ok  ", fg="green") if result.is_ok else click.style("FAIL", fg="red")
    click.echo(f"{verdict}  {result.name}")
    for finding in result.findings:
        click.echo(f"      {printable(finding)}.")
