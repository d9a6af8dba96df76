"""`metaray migrate`: the commands that hand running objects from one operator to the other."""

import json
import shlex
from collections.abc import Iterator

import click

from metaray.cli import kuberay_gaps, operator_steps, operators, spec_edits
from metaray.cli.kuberay_gaps import KubeRay
from metaray.cli.operator_steps import Command, Step
from metaray.cli.operators import Operators
from metaray.cli.options import cluster_options, namespace_option, output_option, printable, show
from metaray.clients.blocking import Api, opened
from metaray.kinds.raycluster.template.hashes import OPERATOR_VERSION, OUR_VERSION
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.reconcile.lifecycle import OUR_FINALIZER
from metaray.view import owner_tree
from metaray.view.owner_tree import KUBERAY_FINALIZERS, Resource


@click.command()
@click.option("--back", is_flag=True, help="From metaray to KubeRay.")
@click.option("--uninstall", is_flag=True, help="From metaray to no operator. Every object and pod stays.")
@click.option(
    "--keep-kuberay/--stop-kuberay",
    default=None,
    help="With -n: leave KubeRay the other namespaces, which is the default, or stop it for all of them.",
)
@click.option("--delete-pools", is_flag=True, help="With --back: delete the pools and their spares.")
@click.option(
    "--without", multiple=True, metavar="FIELD", help="With --back: go on although KubeRay ignores this field."
)
@namespace_option
@click.option("-A", "--all-namespaces", is_flag=True, help="All namespaces, which is the default.")
@cluster_options
@output_option()
def migrate(
    back: bool,
    uninstall: bool,
    keep_kuberay: bool | None,
    delete_pools: bool,
    without: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    kubeconfig: str | None,
    context: str | None,
    output: str | None,
) -> None:
    """Print the steps from KubeRay to metaray, as a shell script. No pod restarts.

    It changes nothing itself. It also mends the labels of objects that were restored from a backup.
    """
    namespace = "" if all_namespaces else namespace or ""
    if back and uninstall:
        raise click.UsageError("--back cannot be combined with --uninstall")
    if (delete_pools or without) and not back:
        raise click.UsageError("--delete-pools and --without go only with --back")
    if keep_kuberay and not namespace:
        raise click.UsageError("--keep-kuberay needs -n")
    with opened(kubeconfig, context) as api:
        installed, found = operators.find(api), owner_tree.parents(api, namespace)
        if (back or uninstall) and namespace and "" in installed.installations:
            raise click.ClickException(
                f"metaray serves the whole cluster, so it cannot give up only {namespace}. Run this without -n"
            )
        if back:
            _refuse_losses(installed, found, without, delete_pools=delete_pools)
            steps = list(_back(api, installed, found, namespace))
        elif uninstall:
            steps = list(_uninstall(installed, found, namespace))
        else:
            steps = list(_forth(api, installed, found, "" if keep_kuberay is False else namespace))
    kubectl = ["kubectl", *(f"--{k}={v}" for k, v in (("kubeconfig", kubeconfig), ("context", context)) if v)]
    lines = {step.title: [shlex.join([*kubectl, *command]) for command in step.commands] for step in steps}
    if output:
        show({"steps": [{"title": title, "commands": commands} for title, commands in lines.items()]}, output)
        return
    click.echo("#!/bin/sh\nset -eu")
    for title, commands in lines.items():
        click.echo("\n".join([f"\n# {title}", *commands]))


def _forth(api: Api, installed: Operators, found: list[Resource], only: str) -> Iterator[Step]:
    yield from operator_steps.stop_kuberay(api, installed, only)
    without_token = [command for parent in found for command in _patch(parent, spec_edits.keep_auth_off(api, parent))]
    if without_token:
        yield Step("Keep the clusters that run without a token as they are. metaray's default is one.", without_token)
    claims = [command for parent in found for command in _claim(parent)]
    yield Step("Label each child with its parent's UID, by which Metacontroller claims it.", claims)
    stale = ((parent, parent.stale_finalizers(installed.serving(parent.meta.namespace))) for parent in found)
    finalizers = [command for parent, names in stale for command in _without_finalizers(parent, names)]
    yield Step("Remove the finalizers of KubeRay and of earlier installations. metaray adds its own.", finalizers)
    if installed.serving(only) is None:
        where = f"-n metaray-{only[:55].rstrip('-')} --set watchNamespace={only}" if only else "-n metaray"
        install = f"helm install metaray ./metacontroller {where} --create-namespace --take-ownership --force-conflicts"
        yield Step(f"Then install metaray, over KubeRay's CRDs: {install}", [])


def _back(api: Api, installed: Operators, found: list[Resource], only: str) -> Iterator[Step]:
    if pools := [parent for parent in found if parent.kind is kinds.RAY_CLUSTER_POOL]:
        commands = [_on(pool.kind, pool.meta, "delete", pool.meta.name, "--cascade=foreground") for pool in pools]
        yield Step("Delete the pools with their spares, since KubeRay has none.", commands)
    found = [parent for parent in found if not _is_of_a_pool(parent)]
    yield operator_steps.stop_metaray(installed, only)
    yield Step(
        "Remove metaray's finalizers, and give running jobs KubeRay's.", [c for p in found for c in _hand_back(p)]
    )
    tokens = [command for parent in found for command in _patch(parent, spec_edits.keep_auth_on(api, parent))]
    yield Step(
        "Write down the token auth that metaray turns on by default, since KubeRay would not know of it.", tokens
    )
    wants_flat = KubeRay.of(installed.kuberay).is_before_1_8
    if templates := [c for p in found for c in _patch(p, spec_edits.job_template_for(p, wants_flat=wants_flat))]:
        yield Step("Write each cron job's template in the one form that KubeRay reads.", templates)
    if heads := [command for parent in found for command in _outdate_hash(parent)]:
        yield Step("Have KubeRay renew the spec's hash on its own heads, or it would recreate their clusters.", heads)
    unlabel = [
        _on(kind, parent.meta, "label", "-l", f"{labels.CONTROLLER_UID}={parent.meta.uid}", f"{labels.CONTROLLER_UID}-")
        for parent in found
        for kind in dict.fromkeys(child.kind for child in parent.children)
    ]
    yield Step("Remove Metacontroller's label from the children.", unlabel)
    yield from operator_steps.start_kuberay(api, installed, only)
    yield from _helm_uninstall(installed, only)


def _uninstall(installed: Operators, found: list[Resource], only: str) -> Iterator[Step]:
    yield operator_steps.stop_metaray(installed, only)
    finalizers = [command for parent in found for command in _without_finalizers(parent, _our_finalizers(parent))]
    yield Step("Remove metaray's finalizers, which would block the deletion of the objects.", finalizers)
    yield from _helm_uninstall(installed, only)


def _helm_uninstall(installed: Operators, only: str) -> Iterator[Step]:
    releases = [
        (w.labels.get(labels.INSTANCE, "metaray"), w.namespace)
        for w in installed.hooks
        if only in ("", w.watch_namespace)
    ]
    for release, namespace in releases or [("metaray", "metaray")]:
        yield Step(f"Last, `helm uninstall {release} -n {namespace}`. It keeps the CRDs, and so every object.", [])


def _is_of_a_pool(parent: Resource) -> bool:
    is_spare = labels.POOL in parent.meta.labels and labels.HOLDER not in parent.meta.labels
    return parent.kind is kinds.RAY_CLUSTER_POOL or is_spare


def _refuse_losses(
    installed: Operators, found: list[Resource], without: tuple[str, ...], *, delete_pools: bool
) -> None:
    """What goes on with the user's consent is said on stderr, since the script goes into a file."""
    kuberay, staying = KubeRay.of(installed.kuberay), [parent for parent in found if not _is_of_a_pool(parent)]
    refusals, notes = [], []
    for parent in staying:
        for gap in kuberay_gaps.gaps_of(parent, kuberay):
            if gap.is_ignored and gap.field in without:
                notes.append(f"{_place(parent)}: {gap}")
            elif gap.is_ignored:
                refusals.append(f"{_place(parent)}: {gap}. To accept that, add --without={gap.field}")
            else:
                refusals.append(f"{_place(parent)}: {gap}")
    for pool in (parent for parent in found if parent.kind is kinds.RAY_CLUSTER_POOL):
        if delete_pools:
            notes.append(f"{_place(pool)}: the script deletes it, with its spares")
        else:
            refusals.append(f"{_place(pool)}: KubeRay has no pools. To delete it with its spares, add --delete-pools")
    if refusals:
        advice = "Change or delete these objects first. To remove metaray and start no KubeRay, use --uninstall"
        lines = ["KubeRay cannot take these over as they are:", *(f"  {printable(text)}" for text in refusals), advice]
        raise click.ClickException("\n".join(lines))
    gates = {gate for parent in staying for _, gate in kuberay_gaps.gates_of(parent)} - kuberay.gates.keys()
    notes += [f"Check that KubeRay's feature gate {gate} is on, since your objects need it" for gate in sorted(gates)]
    for note in notes:
        click.echo(f"Warning: {printable(note)}", err=True)


def _place(parent: Resource) -> str:
    return f"{parent.title} in {parent.meta.namespace}"


def _on(kind: Kind, where: Meta, verb: str, *arguments: str) -> Command:
    return [verb, "-n", where.namespace, f"{kind.plural}.{kind.group}".rstrip("."), *arguments]


def _claim(parent: Resource) -> Iterator[Command]:
    mark = "--overwrite", f"{labels.CONTROLLER_UID}={parent.meta.uid}"
    unclaimed = parent.unclaimed
    for kind in dict.fromkeys(child.kind for child in unclaimed):
        if kind is kinds.POD:  # by selector, since pods come and go until KubeRay has stopped
            nodes = f"{labels.CLUSTER}={parent.meta.name},{labels.NODE_TYPE} in (head,worker)"
            yield _on(kind, parent.meta, "label", "-l", nodes, *mark)
        else:
            yield _on(kind, parent.meta, "label", *(c.meta.name for c in unclaimed if c.kind is kind), *mark)


def _patch(parent: Resource, operations: list[Json]) -> list[Command]:
    command = _on(parent.kind, parent.meta, "patch", parent.meta.name, "--type=json", "-p", json.dumps(operations))
    return [command] if operations else []


def _without_finalizers(parent: Resource, names: list[str], add: str | None = None) -> list[Command]:
    """The patch fails, instead of removing another's finalizer, if the list has changed since it was printed."""
    operations: list[Json] = []
    for index, name in reversed(list(enumerate(parent.meta.finalizers))):
        if name in names:
            path = f"/metadata/finalizers/{index}"
            change = {"op": "replace", "path": path, "value": add} if add else {"op": "remove", "path": path}
            operations += [{"op": "test", "path": path, "value": name}, change]
    return _patch(parent, operations)


def _outdate_hash(parent: Resource) -> Iterator[Command]:
    """A head that KubeRay made has the hash of the spec as it was then. KubeRay trusts only its own version's."""
    for head in parent.children:
        if head.kind is kinds.POD and head.meta.annotations.get(OPERATOR_VERSION, OUR_VERSION) != OUR_VERSION:
            yield _on(kinds.POD, parent.meta, "annotate", head.meta.name, "--overwrite", f"{OPERATOR_VERSION}=outdated")


def _hand_back(parent: Resource) -> list[Command]:
    """KubeRay adds its other finalizers whenever they are missing, but a job's only at its start."""
    theirs = KUBERAY_FINALIZERS[0]
    needs_it = parent.kind is kinds.RAY_JOB and theirs not in parent.meta.finalizers and not parent.meta.is_terminating
    return _without_finalizers(parent, _our_finalizers(parent), theirs if needs_it else None)


def _our_finalizers(parent: Resource) -> list[str]:
    return [name for name in parent.meta.finalizers if name.startswith(f"{OUR_FINALIZER}metaray-")]
