"""The three moves: to metaray, back to KubeRay, and to no operator. An empty `namespace` means all of them."""

from collections.abc import Callable, Collection, Iterator

from metaray import operators
from metaray.clients.blocking import Api
from metaray.kube import kinds, labels
from metaray.migrate import kuberay_gaps, object_commands, operator_steps, spec_edits
from metaray.migrate.errors import KubeRayCannotServe, MigrateError
from metaray.migrate.kuberay_gaps import KubeRay
from metaray.migrate.steps import Command, Migration, Step
from metaray.operators import Operators
from metaray.view import owner_tree
from metaray.view.owner_tree import Resource


def to_metaray(api: Api, namespace: str = "", *, keep_kuberay: bool = True) -> Migration:
    """Without `keep_kuberay`, KubeRay is stopped for the other namespaces too."""
    installed, parents = operators.find(api), owner_tree.parents(api, namespace)
    return Migration.of(list(_steps_to_metaray(api, installed, parents, namespace if keep_kuberay else "")))


def to_kuberay(
    api: Api, namespace: str = "", *, without: Collection[str] = (), delete_pools: bool = False
) -> Migration:
    """It is refused where something would be lost. `without` names the fields that KubeRay may ignore."""
    installed, parents = operators.find(api), owner_tree.parents(api, namespace)
    _refuse_a_part(installed, namespace)
    kuberay = KubeRay.of(installed.kuberay)
    pools = [parent for parent in parents if parent.kind is kinds.RAY_CLUSTER_POOL]
    staying = [parent for parent in parents if parent.kind is not kinds.RAY_CLUSTER_POOL and not _is_spare(parent)]
    warnings = _accepted_losses(kuberay, staying, pools, without, delete_pools=delete_pools)
    warnings += _gates_to_check(kuberay, staying)
    return Migration.of(list(_steps_to_kuberay(api, installed, staying, pools, namespace)), warnings)


def to_no_operator(api: Api, namespace: str = "") -> Migration:
    installed, parents = operators.find(api), owner_tree.parents(api, namespace)
    _refuse_a_part(installed, namespace)
    finalizers = _for_each(parents, object_commands.remove_our_finalizers)
    return Migration.of(
        [
            operator_steps.stop_metaray(installed, namespace),
            Step("Remove metaray's finalizers, which would block the deletion of the objects.", finalizers),
            *operator_steps.uninstall_metaray(installed, namespace),
        ]
    )


def _steps_to_metaray(api: Api, installed: Operators, parents: list[Resource], only: str) -> Iterator[Step]:
    def keep_auth_off(parent: Resource) -> list[Command]:
        return object_commands.edit_with(parent, spec_edits.keep_auth_off(api, parent))

    def remove_stale_finalizers(parent: Resource) -> list[Command]:
        stale = parent.stale_finalizers(installed.serving(parent.meta.namespace))
        return object_commands.remove_finalizers(parent, stale)

    yield from operator_steps.stop_kuberay(api, installed, only)
    if without_token := _for_each(parents, keep_auth_off):
        yield Step("Keep the clusters that run without a token as they are. metaray's default is one.", without_token)
    claims = _for_each(parents, object_commands.claim_children)
    yield Step("Label each child with its parent's UID, by which Metacontroller claims it.", claims)
    finalizers = _for_each(parents, remove_stale_finalizers)
    yield Step("Remove the finalizers of KubeRay and of earlier installations. metaray adds its own.", finalizers)
    if installed.serving(only) is None:
        yield operator_steps.install_metaray(only)


def _steps_to_kuberay(
    api: Api, installed: Operators, parents: list[Resource], pools: list[Resource], only: str
) -> Iterator[Step]:
    def keep_auth_on(parent: Resource) -> list[Command]:
        return object_commands.edit_with(parent, spec_edits.keep_auth_on(api, parent))

    def rewrite_job_template(parent: Resource) -> list[Command]:
        wants_flat = KubeRay.of(installed.kuberay).is_before_1_8
        return object_commands.edit_with(parent, spec_edits.job_template_for(parent, wants_flat=wants_flat))

    if deletions := _for_each(pools, object_commands.delete_with_children):
        yield Step("Delete the pools with their spares, since KubeRay has none.", deletions)
    yield operator_steps.stop_metaray(installed, only)
    finalizers = _for_each(parents, object_commands.hand_back_finalizers)
    yield Step("Remove metaray's finalizers, and give running jobs KubeRay's.", finalizers)
    tokens = _for_each(parents, keep_auth_on)
    yield Step(
        "Write down the token auth that metaray turns on by default, since KubeRay would not know of it.", tokens
    )
    if templates := _for_each(parents, rewrite_job_template):
        yield Step("Write each cron job's template in the one form that KubeRay reads.", templates)
    if heads := _for_each(parents, object_commands.outdate_hash):
        yield Step("Have KubeRay renew the spec's hash on its own heads, or it would recreate their clusters.", heads)
    yield Step("Remove Metacontroller's label from the children.", _for_each(parents, object_commands.release_children))
    yield from operator_steps.start_kuberay(api, installed, only)
    yield from operator_steps.uninstall_metaray(installed, only)


def _for_each(parents: list[Resource], commands_for: Callable[[Resource], list[Command]]) -> list[Command]:
    return [command for parent in parents for command in commands_for(parent)]


def _refuse_a_part(installed: Operators, namespace: str) -> None:
    if namespace and installed.serves_whole_cluster:
        raise MigrateError(
            f"metaray serves the whole cluster, so it cannot give up only {namespace}. Run this without -n"
        )


def _is_spare(parent: Resource) -> bool:
    return labels.POOL in parent.meta.labels and labels.HOLDER not in parent.meta.labels


def _accepted_losses(
    kuberay: KubeRay, staying: list[Resource], pools: list[Resource], without: Collection[str], *, delete_pools: bool
) -> list[str]:
    """A warning for each loss that the user has agreed to. Any other loss is refused."""
    refusals, warnings = [], []
    for parent in staying:
        for gap in kuberay_gaps.gaps_of(parent, kuberay):
            if not gap.is_ignored:
                refusals.append(f"{_place(parent)}: {gap}")
            elif gap.field in without:
                warnings.append(f"{_place(parent)}: {gap}")
            else:
                refusals.append(f"{_place(parent)}: {gap}. To accept that, add --without={gap.field}")
    for pool in pools:
        if delete_pools:
            warnings.append(f"{_place(pool)}: the script deletes it, with its spares")
        else:
            refusals.append(f"{_place(pool)}: KubeRay has no pools. To delete it with its spares, add --delete-pools")
    if refusals:
        raise KubeRayCannotServe(refusals)
    return warnings


def _gates_to_check(kuberay: KubeRay, staying: list[Resource]) -> list[str]:
    needed = {gate for parent in staying for _, gate in kuberay_gaps.gates_of(parent)}
    unknown = sorted(needed - kuberay.gates.keys())
    return [f"Check that KubeRay's feature gate {gate} is on, since your objects need it" for gate in unknown]


def _place(parent: Resource) -> str:
    return f"{parent.title} in {parent.meta.namespace}"
