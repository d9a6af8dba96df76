"""`workingDirFrom` and `envFrom` as a version keeps them: in objects that do not change, and that go with it.

A ConfigMap may be edited or pruned while a version that was made from it still serves. So only the service's own
immutable Secrets are used as they are. All else is copied.
"""

import base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import FileSource
from metaray.api.rayservice import RayServiceSpec
from metaray.api.serve_versions import ServeVersion
from metaray.kinds.inputs import env_from, working_dir
from metaray.kinds.rayservice import child_names
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.versions import copies
from metaray.kube import kinds
from metaray.kube.json import Json, compact, dig, digest, pick
from metaray.kube.kinds import Kind
from metaray.reconcile.facts import Get

_MAX_COPIED_BYTES = 4 * 2**20
"""Every call of the hook carries the copies."""
_MAX_VARIABLE_BYTES = 100_000


@dataclass
class Sources:
    fingerprint: str = ""
    working_dir_from: list[FileSource] = field(default_factory=list)
    env_from: list[Json] = field(default_factory=list)
    copies: list[Json] = field(default_factory=list)
    """The Secrets that have to be made for those."""


def named_by(holder: RayServiceSpec | ServeVersion) -> list[tuple[Kind, str]]:
    return [*map(working_dir.named_by, holder.working_dir_from), *map(env_from.named_by, holder.env_from)]


def fingerprint(spec: RayServiceSpec, get: Callable[[Kind, str], Json | None]) -> str:
    """Changes with every edit to what a spec names. `get` need only return an object's metadata."""
    states = [pick(dig(get(*source), "metadata") or {}, "uid", "resourceVersion") for source in named_by(spec)]
    return digest([spec.as_json("working_dir_from", "env_from"), states]) if states else ""


def of_spec(rayservice: RayService) -> Sources | Wait:
    """The content is read only when it may have changed."""
    sync = rayservice.sync

    def get_metadata(kind: Kind, name: str) -> Json | None:
        return sync.facts.ask(Get(kind, sync.meta.namespace, name, metadata_only=True))

    found = Sources(fingerprint(rayservice.spec, get_metadata))
    if not found.fingerprint:
        return found
    for version in rayservice.status.versions:
        if version.sources_hash == found.fingerprint and _has_its_copies(rayservice, version):
            return Sources(found.fingerprint, version.working_dir_from, version.env_from)
    return _add_files(rayservice, found) or _add_variables(rayservice, found) or found


def first_missing(rayservice: RayService, version: ServeVersion) -> Wait | None:
    """A sender whose volume is missing would wait for ever, and in silence."""
    created = {change.name for change in rayservice.draft.changes if change.action == "Create"}
    for kind, name in named_by(version):
        if not rayservice.sync.is_missing(kind, name, metadata_only=True):
            continue
        if name in created:
            return Wait(Cause.CREATING, f"Waiting for {kind.name} {name}")
        return Wait(Cause.NOT_FOUND, f"{kind.name} {name}, which version {version.number} needs, does not exist")
    return None


def drop_unused_copies(rayservice: RayService) -> None:
    used = {name for _, name in named_by(rayservice.spec)}
    for version in (*rayservice.status.versions, *rayservice.stored.versions):
        used |= {name for _, name in named_by(version)}
    for name, child in rayservice.sync.children.of(kinds.SECRET).items():
        if child_names.is_copy(rayservice.name, name) and name not in used:
            rayservice.draft.drop(kinds.SECRET, child.metadata, "no version needs it any more")


def _has_its_copies(rayservice: RayService, version: ServeVersion) -> bool:
    names = [name for _, name in named_by(version) if child_names.is_copy(rayservice.name, name)]
    return all(rayservice.sync.children.has(kinds.SECRET, name) for name in names)


def _add_files(rayservice: RayService, found: Sources) -> Wait | None:
    copied_bytes = 0
    for index, source in enumerate(rayservice.spec.working_dir_from):
        kind, name = working_dir.named_by(source)
        if rayservice.sync.is_missing(kind, name):
            return Wait(Cause.WORKING_DIR_NOT_FOUND, f"{kind.name} {name}, which workingDirFrom names, does not exist")
        obj = rayservice.sync.get(kind, name)
        if not obj or _is_own(rayservice, obj):
            found.working_dir_from.append(source)
            continue
        content = _content(kind, obj)
        items = dig(source.as_json(), "configMap" if source.config_map else "secret", "items") or []
        if absent := next((item["key"] for item in items if item["key"] not in content), None):
            return Wait(Cause.WORKING_DIR_NOT_FOUND, f"{kind.name} {name} has no key {absent}, as workingDirFrom says")
        files = dict(_files(content, items))
        copied_bytes += sum(len(file.content) for file in files.values())
        if copied_bytes > _MAX_COPIED_BYTES:
            return _invalid("workingDirFrom", index, "takes the files past the limit of 4 MiB. Use `metaray deploy`")
        for kept, secret in copies.of_files(rayservice, files, _salt(kind, obj), index):
            found.working_dir_from.append(kept)
            found.copies.append(secret)
    return None


def _add_variables(rayservice: RayService, found: Sources) -> Wait | None:
    for index, source in enumerate(rayservice.spec.env_from):
        kind, name = env_from.named_by(source)
        if rayservice.sync.is_missing(kind, name):
            if env_from.is_optional(source):
                continue
            return Wait(Cause.CONTAINER_CONFIG_ERROR, f"{kind.name} {name}, which envFrom names, does not exist")
        obj = rayservice.sync.get(kind, name)
        if not obj or _is_own(rayservice, obj):
            found.env_from.append(source)
            continue
        variables = {}
        for key, value in _content(kind, obj).items():
            try:
                variables[key] = value.decode()
            except UnicodeDecodeError:
                return _invalid("envFrom", index, f"the value of {key} must be UTF-8 text")
        if len(compact(variables)) > _MAX_VARIABLE_BYTES:
            return _invalid("envFrom", index, f"its variables are over the limit of {_MAX_VARIABLE_BYTES:,} bytes")
        kept, secret = copies.of_variables(rayservice, variables, _salt(kind, obj), source)
        found.env_from.append(kept)
        found.copies.append(secret)
    return None


def _is_own(rayservice: RayService, obj: Json) -> bool:
    """Whether it is a copy of ours, or one of the Secrets that `metaray deploy` makes."""
    is_labelled = rayservice.child_labels.items() <= (dig(obj, "metadata", "labels") or {}).items()
    is_fixed = obj.get("immutable") or child_names.is_copy(rayservice.name, obj["metadata"]["name"])
    return bool(is_labelled and is_fixed)


def _content(kind: Kind, obj: Json) -> dict[str, bytes]:
    if kind is kinds.SECRET:
        return {key: base64.b64decode(value) for key, value in (obj.get("data") or {}).items()}
    binary = {key: base64.b64decode(value) for key, value in (obj.get("binaryData") or {}).items()}
    return binary | {key: value.encode() for key, value in (obj.get("data") or {}).items()}


def _files(content: dict[str, bytes], items: list[Json]) -> Iterator[tuple[str, copies.File]]:
    """As a projected volume lays them out."""
    for item in items or [{"key": key, "path": key} for key in content]:
        yield item["path"], copies.File(content[item["key"]], item.get("mode", working_dir.MODE) & 0o777)


def _salt(kind: Kind, obj: Json) -> str:
    """The status shows a copy's name. Without the Secret's UID, a weak password could be guessed from that."""
    return str(obj["metadata"].get("uid", "")) if kind is kinds.SECRET else ""


def _invalid(name: str, index: int, complaint: str) -> Wait:
    return Wait(Cause.INVALID_SPEC, str(Problem(("spec", name, index), complaint)))
