"""Hands a prepared job or pool to kubectl, with its Secrets."""

import secrets
from collections.abc import Callable
from dataclasses import replace

from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.clients.kubectl_creator import Creator
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.run import input_secrets
from metaray.run.errors import RunError
from metaray.run.preparation import Prepared

_KINDS = {kind.name: kind for kind in kinds.RAY}


def create(kubectl: Kubectl, creator: Creator, prepared: Prepared, keep: Callable[[Json], None]) -> None:
    """Hands the whole object to `keep`, or leaves none, even if it is interrupted. `kubectl` has its namespace.

    The Secrets need their owner's UID, so they come second. Should we die in between, its status says so.
    """
    annotations = prepared.manifest["metadata"].get("annotations", {}) | {labels.CREATION_ID: secrets.token_hex(8)}
    wanted = prepared.manifest | {"metadata": prepared.manifest["metadata"] | {"annotations": annotations}}
    owner = None
    try:
        owner = _create_owner(kubectl, creator, wanted)
        _create_secrets(kubectl, creator, prepared, owner)
        keep(owner)
    except KeyboardInterrupt as interrupt:
        if note := _withdraw(kubectl, wanted, is_created=owner is not None):
            interrupt.add_note(note)
        raise


def _create_owner(kubectl: Kubectl, creator: Creator, wanted: Json) -> Json:
    try:
        return _create(kubectl, creator, wanted)
    except KubectlError as error:
        try:
            found = _find(kubectl, wanted)
        except KubectlError:
            found = None
        if not found:
            raise error from None
        return found  # only the answer was lost


def _create_secrets(kubectl: Kubectl, creator: Creator, prepared: Prepared, owner: Json) -> None:
    try:
        for secret in prepared.secrets:
            _create(kubectl, creator, input_secrets.owned_by(owner, secret))
    except Exception as error:
        refusal = input_secrets.refusal_without_values(str(error), prepared.variables)
    else:
        return
    raise RunError(f"{refusal}\n{_delete(kubectl, owner, 'Its Secrets could not be created')}")


def _create(kubectl: Kubectl, creator: Creator, obj: Json) -> Json:
    """The object names the namespace, so that one kubectl serves them all."""
    placed = obj | {"metadata": obj["metadata"] | {"namespace": kubectl.namespace}}
    return placed | {"metadata": creator.create(replace(kubectl, namespace=None), placed)}


def _find(kubectl: Kubectl, wanted: Json) -> Json | None:
    """The object, if it is the one that we have sent, and no other of its name."""
    found = kubectl.get(_KINDS[wanted["kind"]], wanted["metadata"]["name"])
    ours = wanted["metadata"]["annotations"][labels.CREATION_ID]
    return found if dig(found, "metadata", "annotations", labels.CREATION_ID) == ours else None


def _withdraw(kubectl: Kubectl, wanted: Json, *, is_created: bool) -> str:
    try:
        if not is_created and not _find(kubectl, wanted):
            return ""
    except KubectlError as error:
        target = f"{wanted['kind'].lower()}/{wanted['metadata']['name']}"
        return f"{target} may have been created. That could not be read: {error}"
    return _delete(kubectl, wanted, "Its creation was interrupted")


def _delete(kubectl: Kubectl, owner: Json, why: str) -> str:
    """Returns what has become of it."""
    kind = _KINDS[owner["kind"]]
    name = f"{kind.plural}.{kind.group}/{owner['metadata']['name']}"
    try:
        kubectl.remove(kind, owner["metadata"]["name"])
    except Exception as error:
        return f"{why}, and {name} could not be deleted again: {error}"
    return f"{why}, so {name} is deleted again"
