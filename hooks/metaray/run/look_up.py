"""Whether the cluster has what a run names. A job would wait in vain for a name that is misspelt."""

from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.run import new_pool, volumes
from metaray.run.environment import Environment
from metaray.run.errors import AlreadyExists, BadOption
from metaray.run.preparation import Request
from metaray.run.volumes import Volume


def look_up(kubectl: Kubectl, request: Request, job: Json) -> list[str]:
    """Raises for what is known to be missing, and returns notes. One may use a thing without the right to read it."""
    request.place.look_up(kubectl)
    _look_up_secrets(kubectl, request.environment)
    if not request.options.volumes:
        return []
    if selector := job["spec"].get("clusterSelector"):
        _check_running_pods(kubectl, selector, request.options.volumes)
        return []
    return _check_claims(kubectl, request.options.volumes, job["spec"]["rayClusterSpec"])


def look_up_pool(kubectl: Kubectl, request: new_pool.Request, pool: Json) -> list[str]:
    """The same for a pool that is to be created, whose name must be free."""
    if kubectl.has(kinds.RAY_CLUSTER_POOL, request.name):
        target = f"rayclusterpool/{request.name}"
        lines = [
            f"{target} exists already, and is left as it is.",
            f"  To change its spares: {kubectl.line('kubectl', 'scale', target, '--replicas=2')}",
            f"  To change the rest: {kubectl.line('kubectl', 'edit', target)}",
            f"  To create it anew, first: {kubectl.line('metaray', 'pool', 'delete', request.name)}",
        ]
        raise AlreadyExists("\n".join(lines))
    _look_up_secrets(kubectl, request.environment)
    return _check_claims(kubectl, request.volumes, pool["spec"]["rayClusterSpec"], is_of_a_pool=True)


def _check_claims(
    kubectl: Kubectl, wanted: tuple[Volume, ...], cluster: Json, *, is_of_a_pool: bool = False
) -> list[str]:
    claims = dict.fromkeys(volume.claim for volume in wanted)
    notes = [_check_claim(kubectl, claim, cluster, is_of_a_pool=is_of_a_pool) for claim in claims]
    return [note for note in notes if note]


def _look_up_secrets(kubectl: Kubectl, environment: Environment) -> None:
    for name in environment.secrets:
        if kubectl.lacks(kinds.SECRET, name):
            raise BadOption("--secret", f"there is no Secret {name}")


def _check_claim(kubectl: Kubectl, name: str, cluster: Json, *, is_of_a_pool: bool) -> str | None:
    try:
        claim = kubectl.get(kinds.VOLUME_CLAIM, name)
    except KubectlError:
        return None
    if not claim:
        raise BadOption(volumes.OPTION, f"there is no PersistentVolumeClaim {name}")
    return volumes.check_sharing(claim, cluster, is_of_a_pool=is_of_a_pool)


def _check_running_pods(kubectl: Kubectl, selector: dict[str, str], wanted: tuple[Volume, ...]) -> None:
    """A pod that runs cannot take another volume. Without it, the job would write to a disk that goes with the pod."""
    if labels.POOL in selector:
        kind, name = kinds.RAY_CLUSTER_POOL, selector[labels.POOL]
        cluster = dig(_read(kubectl, kind, name), "spec", "rayClusterSpec") or {}
    else:
        kind, name = kinds.RAY_CLUSTER, selector[labels.CLUSTER]
        cluster = _read(kubectl, kind, name).get("spec") or {}
    for volume in wanted:
        if not volumes.is_in(cluster, volume):
            complaint = f"the pods of {kind.name} {name} run already, and not all of them have {volume}"
            advice = f"Add it to that {kind.name}'s pod templates, or run on a new cluster with --image"
            raise BadOption(volumes.OPTION, f"{complaint}. {advice}")


def _read(kubectl: Kubectl, kind: Kind, name: str) -> Json:
    try:
        found = kubectl.get(kind, name)
    except KubectlError as error:
        complaint = f"the pods of {kind.name} {name} run already, and whether they have it could not be read"
        raise BadOption(volumes.OPTION, f"{complaint}. {error}") from error
    if not found:
        raise BadOption(volumes.OPTION, f"there is no {kind.name} {name}")
    return found
