"""Hands a change to kubectl, so that whatever interrupts it leaves the service whole."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace

from metaray.api.serve_versions import Outcome
from metaray.clients.blocking import Api
from metaray.clients.errors import Unreadable
from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.deploy import own_secrets
from metaray.deploy.change import Change
from metaray.deploy.errors import Conflict, DeployError
from metaray.deploy.service import Service
from metaray.kube import kinds, labels
from metaray.kube.json import Json


@dataclass(frozen=True)
class Written:
    service: Service
    change: Change
    kubectl: Kubectl
    """For the service's namespace."""

    @property
    def is_unchanged(self) -> bool:
        return self.change.before is not None and self.change.before.revision == self.service.revision

    @property
    def superseded_failure(self) -> int | None:
        """The version that had failed, if the operator is now to make another."""
        before, after = self.change.before, self.service
        version = before.status.version(before.status.spec_version) if before else None
        if not before or not version or version.outcome != Outcome.FAILED:
            return None
        is_retried = after.meta.annotations.get(labels.RETRY_VERSION) == str(version.number)
        return version.number if is_retried or _as_tried(before) != _as_tried(after) else None

    def ensure_secrets(self, api: Api) -> None:
        own_secrets.ensure(api, self.kubectl, self.service, self.change.secrets, self.change.variables)

    def prune(self, api: Api) -> None:
        """What cannot be deleted now is tried again by the next call, and goes with the service at the latest."""
        try:
            own_secrets.prune(api, self.kubectl, self.service)
        except (KubectlError, Unreadable) as error:
            self.kubectl.warn(f"Warning: the Secrets that no version needs could not be deleted: {error}\n")


def write(api: Api, kubectl: Kubectl, change: Change) -> Written:
    kubectl = replace(kubectl, namespace=change.manifest["metadata"]["namespace"])
    if not change.before:
        return _create(api, kubectl, change)
    service = _update(api, kubectl, change, change.before) if change.edits_the_service else change.before
    written = Written(service, change, kubectl)
    try:
        written.ensure_secrets(api)  # another call may have pruned one that we use again
    except (DeployError, Unreadable) as error:
        raise DeployError(f"{error}\n{service} has the change, but may lack a Secret. Run this again") from None
    written.prune(api)
    return written


def _create(api: Api, kubectl: Kubectl, change: Change) -> Written:
    """The Secrets need their owner's UID, so they come second. No cluster starts without them."""
    metadata = change.manifest["metadata"]
    try:
        written = Written(Service(json.loads(kubectl.create([change.manifest], "json"))), change, kubectl)
    except KubectlError as error:
        other = Service.read(api, metadata["namespace"], metadata["name"])
        if not other:
            raise
        if other.asked_for != Service(change.manifest).asked_for:
            raise Conflict(f"Someone else has just created {other}. Run this again to update it") from error
        written = Written(other, change, kubectl)  # only the answer was lost
    try:
        written.ensure_secrets(api)
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(_delete(written))
        raise
    except (DeployError, Unreadable) as error:
        raise DeployError(f"{error}\n{_delete(written)}") from None
    return written


def _delete(written: Written) -> str:
    """Returns what has become of the service."""
    try:
        written.kubectl.remove(kinds.RAY_SERVICE, written.service.meta.name)
    except KubectlError as error:
        return f"{written.service} lacks its Secrets, and starts nothing. It could not be deleted: {error}"
    return f"The service's Secrets could not be created, so {written.service} is deleted again"


def _update(api: Api, kubectl: Kubectl, change: Change, before: Service) -> Service:
    try:
        own_secrets.ensure(api, kubectl, before, change.secrets, change.variables)
        return _patch(api, kubectl, change, before)
    except (DeployError, KubectlError):
        with suppress(KubectlError, Unreadable):  # the next change prunes them
            own_secrets.withdraw(api, kubectl, before, change.secrets)
        raise


def _patch(api: Api, kubectl: Kubectl, change: Change, before: Service) -> Service:
    """It applies only to the revision that we have read. A test for null passes where the field is absent."""
    metadata = change.manifest["metadata"]
    operations = [{"op": "test", "path": f"/metadata/{key}", "value": value} for key, value in before.revision.items()]
    operations.append({"op": "add", "path": "/spec", "value": change.manifest["spec"]})
    for key in ("labels", "annotations"):
        if metadata.get(key, {}) != before.json["metadata"].get(key, {}):
            operations.append({"op": "add", "path": f"/metadata/{key}", "value": metadata.get(key, {})})
    try:
        return Service(kubectl.json_patch(kinds.RAY_SERVICE, before.meta.name, operations))
    except KubectlError as error:
        now = before.read_again(api)
        if now and now.revision == before.revision:
            raise
        if now and not replace(change, before=now).edits_the_service:  # only the answer was lost
            return now
        what = "changed" if now else "deleted"
        advice = "Run this again if it should still apply"
        raise Conflict(f"Someone else has just {what} {before}, so nothing of this is applied. {advice}") from error


def _as_tried(service: Service) -> Json:
    """What of a spec the operator takes for a reason to try a failed version again."""
    return {key: value for key, value in service.spec.json.items() if key != "suspend"}
