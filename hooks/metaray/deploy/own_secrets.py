"""The Secrets with a service's code and variables. They never change, and go with the last version that needs them.

Their names are random, since one that followed from the content would let a weak password be guessed. To know them
again, we compare the content.
"""

from metaray.clients.blocking import Api
from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.deploy.errors import DeployError
from metaray.deploy.service import Service
from metaray.kinds.rayservice.versions import sources
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig, digest
from metaray.run import input_secrets


def reuse(api: Api, service: Service | None, secrets: list[Json]) -> None:
    """Gives each new Secret the name of one with its content, if the spec or a version has one."""
    for secret in secrets:
        if _purpose(secret["metadata"]["name"]) == input_secrets.CODE:  # so that megabytes need not be read back
            secret["metadata"]["annotations"] = {labels.CONTENT_HASH: digest(secret["data"])}
    if not service or not secrets:
        return
    existing = _existing(api, service)
    candidates = [existing[name] for name in _needed(service) if name in existing]
    for secret in secrets:
        if same := next((other for other in candidates if _is_same(api, secret, other)), None):
            secret["metadata"]["name"] = same["name"]


def ensure(api: Api, kubectl: Kubectl, service: Service, secrets: list[Json], variables: dict[str, str]) -> None:
    existing = _existing(api, service) if secrets else {}
    missing = [_for(service, secret) for secret in secrets if secret["metadata"]["name"] not in existing]
    if not missing:
        return
    try:
        kubectl.create(missing, "name")
    except KubectlError as error:
        refusal = input_secrets.refusal_without_values(str(error), variables)
    else:
        return
    raise DeployError(refusal)


def prune(api: Api, kubectl: Kubectl, service: Service) -> None:
    """The Secrets are listed first, so each was made for the revision that is read next, or for an earlier one."""
    existing = _existing(api, service)
    now = service.read_again(api)
    if not now or not now.spec.model or not now.status.versions:  # a lost status does not say what is needed
        return
    needed = _needed(now)
    unused = [
        name
        for name, metadata in existing.items()
        if name not in needed and dig(metadata, "annotations", labels.MADE_FOR) != now.revision_hash
    ]
    delete(kubectl, unused)


def withdraw(api: Api, kubectl: Kubectl, service: Service, secrets: list[Json]) -> None:
    """Deletes those that were made for a patch that was not applied."""
    now = service.read_again(api)
    if now and now.spec.model:
        names = {secret["metadata"]["name"] for secret in secrets}
        delete(kubectl, sorted(names - {*_needed(service), *_needed(now)}))


def delete(kubectl: Kubectl, names: list[str]) -> None:
    if names:
        kubectl.run("delete", "secrets", *names, "--ignore-not-found", "--wait=false")


def of_origin(api: Api, service: Service, *terms: str, metadata_only: bool) -> list[Json]:
    """Every Secret with the service's labels, which includes the operator's."""
    origin = [f"{key}={value}" for key, value in labels.origin(kinds.RAY_SERVICE.name, service.meta.name).items()]
    return api.list(kinds.SECRET, service.meta.namespace, ",".join([*origin, *terms]), metadata_only=metadata_only)


def _for(service: Service, secret: Json) -> Json:
    owned = input_secrets.owned_by(service.json, secret)
    owned["metadata"]["annotations"] = owned["metadata"].get("annotations", {}) | {
        labels.MADE_FOR: service.revision_hash
    }
    return owned


def _existing(api: Api, service: Service) -> dict[str, Json]:
    """The metadata of ours, by name."""
    found = (secret["metadata"] for secret in of_origin(api, service, metadata_only=True))
    return {metadata["name"]: metadata for metadata in found if _purpose(metadata["name"])}


def _needed(service: Service) -> list[str]:
    """The spec's come first."""
    named = sources.named_by(service.spec.model) if service.spec.model else []
    for version in reversed(service.status.versions):
        named += sources.named_by(version)
    return list(dict.fromkeys(name for kind, name in named if kind is kinds.SECRET))


def _is_same(api: Api, secret: Json, other: Json) -> bool:
    purpose = _purpose(secret["metadata"]["name"])
    if purpose != _purpose(other["name"]):
        return False
    if purpose == input_secrets.CODE:
        return bool(
            dig(other, "annotations", labels.CONTENT_HASH) == secret["metadata"]["annotations"][labels.CONTENT_HASH]
        )
    return bool(dig(api.get(kinds.SECRET, other["namespace"], other["name"]), "data") == secret["data"])


def _purpose(name: str) -> str:
    purposes = (input_secrets.CODE, input_secrets.ENV)
    return next((purpose for purpose in purposes if input_secrets.is_made_by_a_command(name, purpose)), "")
