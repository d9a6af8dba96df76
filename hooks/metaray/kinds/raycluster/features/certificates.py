"""What cert-manager makes of a cluster's Certificates."""

from datetime import timedelta

from metaray.api.causes import Cause, Wait
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.kube.wording import with_detail
from metaray.protocol.objects import Object, mappings
from metaray.reconcile import unchanged
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_FIRST_ISSUE = timedelta(seconds=20)
"""No timer runs in a Certificate's first moments, so that a cluster's usual start writes none to its status."""
_PATIENCE_SECONDS = 20
"""A private authority needs no one's consent, and so issues within seconds."""


def why_overdue(sync: Sync, draft: Draft, names: list[str]) -> Wait | None:
    """Explains the first of these Certificates that is not issued, once that has lasted."""
    for name in names:
        certificate = sync.children.get(kinds.CERTIFICATE, name)
        if not certificate:
            continue
        ready = _current_readiness(certificate)
        if ready.get("status") == "True":
            continue
        expected = (certificate.metadata.creation_timestamp or sync.now) + _FIRST_ISSUE
        if sync.now < expected:
            draft.requeue_at(expected)
            return None
        timer = f"Issuing/{name}/{certificate.metadata.generation}"  # each new address starts the issuing anew
        if not draft.run_timer(timer, _PATIENCE_SECONDS).has_run_out:
            return None
        if not ready:
            message = f"cert-manager has not looked at Certificate {name}. Check that its controller runs"
        else:
            words = _condition(certificate, "Issuing").get("message") or ready.get("message", "")
            message = with_detail(f"cert-manager has not issued Certificate {name}", str(words))
        return Wait(Cause.CERTIFICATE_NOT_ISSUED, message)
    return None


def let_secrets_go_last(sync: Sync, draft: Draft) -> None:
    """Makes each Certificate a second owner of its Secret.

    The collector deletes a cluster's children in any order. If a Secret went first, cert-manager would issue a new one,
    which nothing would own.
    """
    for certificate in sync.children.of(kinds.CERTIFICATE).values():
        secret = sync.children.get(kinds.SECRET, str(certificate.spec.get("secretName")))
        if secret and not any(owner.uid == certificate.metadata.uid for owner in secret.metadata.owner_references):
            owner = {"apiVersion": kinds.CERTIFICATE.api_version, "kind": kinds.CERTIFICATE.name}
            owned = unchanged.own(kinds.SECRET.key, secret)
            owned["metadata"]["ownerReferences"] = [owner | {"name": certificate.name, "uid": certificate.metadata.uid}]
            draft.want(owned, "it must not go before its Certificate")


def _current_readiness(certificate: Object) -> Json:
    """The condition `Ready`, unless it is about an earlier spec."""
    ready, generation = _condition(certificate, "Ready"), certificate.metadata.generation
    return ready if ready.get("observedGeneration", generation) == generation else {}


def _condition(certificate: Object, type: str) -> Json:
    conditions = mappings(certificate.status.get("conditions"))
    return next((condition for condition in conditions if condition.get("type") == type), {})
