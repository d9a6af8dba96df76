"""A Secret for each version. It keeps the version's part of the spec, and in an annotation its entry of the status."""

import base64
import zlib

from pydantic import ValidationError

from metaray.api.rayservice import RayServiceSpec
from metaray.api.serve_versions import ServeVersion
from metaray.kinds.rayservice import child_names, release
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.release import Release
from metaray.kube import kinds, labels
from metaray.kube.json import Json, compact, dig, digest, json_object, pick
from metaray.protocol.objects import Meta
from metaray.protocol.response import NotNow
from metaray.reconcile.facts import Get

_KEY = "spec"
_MAX_BYTES = 4 * 2**20


def release_of(rayservice: RayService, version: ServeVersion) -> Release | None:
    """None where its record has been deleted or edited."""
    if version is rayservice.spec_version:
        return Release(version, _written(rayservice), rayservice.spec)
    name = name_of(rayservice.sync.meta, version.number, _observed(rayservice))
    return parse(rayservice.sync.get(kinds.SECRET, name), version)


def name_of(service: Meta, number: int, observed: dict[int, Meta]) -> str:
    """One that was restored from a backup keeps its name."""
    return observed[number].name if number in observed else child_names.record(service, number)


def parse(secret: Json | None, version: ServeVersion) -> Release | None:
    """It is checked against the status, since more people may write Secrets than may start pods."""
    try:
        packed = base64.b64decode(base64.b64decode(dig(secret, "data", _KEY) or ""))
        written = json_object(zlib.decompressobj().decompress(packed, _MAX_BYTES).decode())
        spec = RayServiceSpec.model_validate(written)
    except (ValueError, zlib.error):
        return None
    if release.version_hash(spec, version.working_dir_from, version.env_from) != version.hash:
        return None
    return Release(version, written, spec)


def restore(rayservice: RayService) -> None:
    """Rebuilds the versions of a status that has lost them."""
    if rayservice.status.versions or rayservice.sync.children.is_empty:
        return
    observed = _observed(rayservice)
    _confirm(rayservice, observed)
    for number in sorted(observed):
        try:
            version = ServeVersion.model_validate_json(observed[number].annotations.get(labels.VERSION, ""))
        except ValidationError:
            continue
        rayservice.status.versions.append(version)


def want(rayservice: RayService) -> None:
    """A record says only what the stored status does, so that a failed write of that cannot part the two."""
    if not rayservice.sync.controller.manages(kinds.SECRET):  # the controllers are still those of an earlier release
        return
    observed = _observed(rayservice)
    kept = {version.number for version in rayservice.status.versions}
    for version in rayservice.stored.versions:
        if version.number in kept:
            _want_one(rayservice, version, observed)
    for number in observed.keys() - kept:
        rayservice.draft.drop(kinds.SECRET, observed[number], f"version {number} is not kept any more")
    if rayservice.status.versions != rayservice.stored.versions:
        rayservice.draft.requeue_after(0)


def _want_one(rayservice: RayService, version: ServeVersion, observed: dict[int, Meta]) -> None:
    before = observed.get(version.number)
    content_hash = before.annotations.get(labels.CONTENT_HASH, "") if before else ""
    body = {}
    if version.number == rayservice.status.spec_version:  # the sizes of its cluster may have been edited since
        written = _written(rayservice)
        if digest(written) != content_hash:
            content_hash = digest(written)
            body = {"stringData": {_KEY: base64.b64encode(zlib.compress(compact(written).encode())).decode()}}
    if not content_hash:
        return
    name = name_of(rayservice.sync.meta, version.number, observed)
    label_set = rayservice.child_labels | {labels.VERSION: str(version.number)}
    annotations = {labels.VERSION: compact(version.as_json()), labels.CONTENT_HASH: content_hash}
    rayservice.draft.want(kinds.SECRET.new(name, label_set, annotations, **body), f"it keeps version {version.number}")


def _written(rayservice: RayService) -> Json:
    return pick(rayservice.sync.spec(RayServiceSpec).json, *release.FIELDS)


def _observed(rayservice: RayService) -> dict[int, Meta]:
    found = {}
    for name, child in rayservice.sync.children.of(kinds.SECRET).items():
        number = child.metadata.number(labels.VERSION)
        if number and child_names.is_record(rayservice.name, name):
            found[number] = child.metadata
    return found


def _confirm(rayservice: RayService, observed: dict[int, Meta]) -> None:
    """Metacontroller's cache may lack the latest record, or its outcome."""
    sync, latest = rayservice.sync, max(observed, default=0)
    for number in (*observed, latest + 1):
        live = sync.facts.ask(Get(kinds.SECRET, sync.meta.namespace, name_of(sync.meta, number, observed), True))
        meta = Meta.model_validate(live["metadata"]) if live else None
        cached = observed[number].annotations.get(labels.VERSION) if number in observed else None
        if meta and sync.claims(meta) and meta.annotations.get(labels.VERSION) != cached:
            raise NotNow("the request's records of versions are stale")
