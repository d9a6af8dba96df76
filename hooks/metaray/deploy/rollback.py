"""The change that returns a service to a version that has served. It only reads."""

from copy import deepcopy

from metaray.api.serve_versions import Outcome, ServeVersion
from metaray.clients.blocking import Api
from metaray.deploy import own_secrets, support
from metaray.deploy.change import Change, manifest_of
from metaray.deploy.errors import NoSuchService, NoSuchVersion
from metaray.deploy.service import Service
from metaray.kinds.raycluster.template import hashes
from metaray.kinds.rayservice import release
from metaray.kinds.rayservice.release import Release
from metaray.kinds.rayservice.versions import records, sources
from metaray.kube import labels
from metaray.kube.json import Json, pick

_NEVER_SERVED = {Outcome.FAILED: "has failed", Outcome.ABANDONED: "was replaced before it served"}


def prepare(api: Api, name: str, to: int | None = None, namespace: str | None = None) -> Change:
    """By default it undoes the last change: one that has not come to serve, or else the one that serves."""
    namespace = namespace or api.namespace
    service = Service.read(api, namespace, name)
    if not service:
        raise NoSuchService(f"There is no rayservice/{name} in namespace {namespace}")
    support.check(api, service)
    version = _previous(api, service) if to is None else _numbered(service, to)
    others = {key: value for key, value in service.spec.json.items() if key not in release.FIELDS}
    kept = _release(api, service, version)
    spec = deepcopy(others | _fields(api, service, kept))
    manifest = manifest_of(service, pick(service.json["metadata"], "name", "namespace"), spec)
    notes = [f"Returning {service} to version {version.number}", *_notes_on_copies(kept, Service(manifest))]
    return Change(service, manifest, notes=notes)


def _previous(api: Api, service: Service) -> ServeVersion:
    served = service.status.served_versions
    if not served:
        raise NoSuchVersion(f"No version of {service} has served, so there is none to return to")
    last = served[-1]
    if not service.asks_for(api, last):
        return last
    if earlier := [version for version in served if version.hash != last.hash]:
        return earlier[-1]
    raise NoSuchVersion(f"{service} is at version {last.number}, and keeps no other one that has served")


def _numbered(service: Service, number: int) -> ServeVersion:
    status = service.status
    version = status.version(number)
    if version and version.outcome == Outcome.SERVED:
        return version
    if version:
        why = _NEVER_SERVED.get(Outcome(version.outcome), "has not served yet")
    elif status.versions and 0 < number < status.versions[-1].number:
        why = "is not kept any more"
    else:
        why = "does not exist"
    served = ", ".join(str(version.number) for version in status.served_versions)
    choices = f"Those to return to are: {served}" if served else "There is none to return to"
    raise NoSuchVersion(f"Version {number} of {service} {why}. {choices}")


def _release(api: Api, service: Service, version: ServeVersion) -> Release:
    lost = f"Version {version.number} of {service} cannot be restored, since"
    for kind, name in sources.named_by(version):
        if not service.metadata_of(api, kind, name):
            raise NoSuchVersion(f"{lost} {kind.name} {name}, which had its code or its variables, is gone")
    for secret in own_secrets.of_origin(api, service, f"{labels.VERSION}={version.number}", metadata_only=False):
        if found := records.parse(secret, version):
            return found
    raise NoSuchVersion(f"{lost} the Secret that kept its spec is gone or was edited")


def _fields(api: Api, service: Service, kept: Release) -> Json:
    """As in a Deployment, a return to an earlier version keeps the number of workers, if their pods are the same."""
    fields, present = dict(kept.written), service.spec.model
    if not service.holds_the_sources(api, kept.spec, kept.version):
        fields = {key: value for key, value in fields.items() if key not in ("workingDirFrom", "envFrom")}
        fields |= kept.version.as_json("working_dir_from", "env_from")
    pods = hashes.spec_hash(present.ray_cluster_config) if present else ""
    if kept.version is not service.status.last_served and pods == hashes.spec_hash(kept.spec.ray_cluster_config):
        fields |= pick(service.spec.json, "rayClusterConfig")
    return fields


def _notes_on_copies(kept: Release, after: Service) -> list[str]:
    named = sources.named_by(after.spec.model) if after.spec.model else []
    replaced = [f"{kind.name} {name}" for kind, name in sources.named_by(kept.spec) if (kind, name) not in named]
    if not replaced:
        return []
    return [f"The spec no longer names {', '.join(replaced)}, but copies from the time of that version"]
