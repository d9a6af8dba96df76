"""`metaray exec`."""

import os
import sys

import click

from metaray.access import foreground, head, kubectl_exec
from metaray.cli.kubectl import kubectl_of
from metaray.cli.options import cluster_options, namespace_option
from metaray.cli.printing import warn
from metaray.cli.reading import patiently
from metaray.cli.targets import kind_and_name, paths_of
from metaray.clients.blocking import opened


class _WithCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click forgets where `--` stood, and would take the `-n` of `grep -n` for ours."""
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["command"] = args[end + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND]"]


@click.command("exec", cls=_WithCommand)
@click.argument("target", metavar="KIND/NAME", nargs=-1, required=True, shell_complete=paths_of(*head.KINDS))
@namespace_option
@cluster_options
def exec_command(
    target: tuple[str, ...], command: list[str], namespace: str | None, kubeconfig: str | None, context: str | None
) -> None:
    """Run a command in the head of a job, a cluster or a service, or open a shell there.

    Ray's address and token are set, so `ray status` and `ray.init()` work. Standard input is passed on, and the exit
    code is the command's.

    You need the rights to get the object, its RayCluster and pods, and to get and create pods/exec.
    """
    kind, name = kind_and_name(target)
    if "/" in name:
        raise click.UsageError("name one object, and put -- before the command: metaray exec KIND/NAME -- COMMAND")
    with opened(kubeconfig, context) as api:
        namespace = namespace or api.namespace
        kubectl = kubectl_of(kubeconfig, api.reader.context.name, namespace)
        found = api.run(patiently(head.find(api.reader, kind, namespace, name)))
    tty = all(os.isatty(stream) for stream in (0, 1, 2))  # it would mix stderr into stdout, and change line ends
    ending = foreground.run(kubectl_exec.line(kubectl, found, command or kubectl_exec.SHELL, tty=tty))
    if ending.was_interrupted:
        warn(f"the command may still run in pod {found.pod.name}, since kubectl passes no signal on")
    sys.exit(ending.exit_code)
