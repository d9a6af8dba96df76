"""Makes a version of each new spec, and says which version is to have the traffic."""

from metaray.api.causes import Cause, Wait
from metaray.api.serve_versions import LISTED, Outcome, ServeVersion
from metaray.kinds.rayservice import ray_cluster_config, release, start_options, validation
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.release import Release
from metaray.kinds.rayservice.versions import outcome, records, sources
from metaray.kinds.rayservice.versions.sources import Sources
from metaray.kube import kinds, labels

_SERVED_KEPT = 2
"""The one that serves, and one to go back to."""


def follow_spec(rayservice: RayService) -> Wait | None:
    """Sets `status.specVersion`. Returns why the spec is no version yet."""
    status = rayservice.status
    found = sources.of_spec(rayservice)
    if isinstance(found, Wait):
        status.spec_version = 0
        _abandon_others(rayservice)
        return found
    version_hash = release.version_hash(rayservice.spec, found.working_dir_from, found.env_from)
    for earlier in status.versions:
        if earlier.failed_spec_hash != outcome.spec_hash(rayservice, version_hash):
            earlier.failed_spec_hash = ""
    version = _known_version(rayservice, version_hash) or _begin(rayservice, found, version_hash)
    version.sources_hash = found.fingerprint
    status.spec_version = version.number
    for secret in found.copies:
        if not rayservice.sync.children.has(kinds.SECRET, secret["metadata"]["name"]):
            rayservice.draft.provide(secret, f"version {version.number} needs it")
    _abandon_others(rayservice)
    kept = [*status.versions[-LISTED:], *status.served_versions[-_SERVED_KEPT:]]
    status.versions = [version for version in status.versions if version in kept]
    return None


def goal(rayservice: RayService) -> Release | None:
    version = rayservice.spec_version
    if version and not _is_taken_back(rayservice, version):
        return records.release_of(rayservice, version)
    return last_served(rayservice)


def last_served(rayservice: RayService) -> Release | None:
    version = rayservice.status.last_served
    return records.release_of(rayservice, version) if version else None


def _known_version(rayservice: RayService, version_hash: str) -> ServeVersion | None:
    """A return to an earlier version is a new one, as in a Deployment, unless that version still serves."""
    status = rayservice.status
    latest, served = status.versions[-1] if status.versions else None, status.last_served
    if latest and latest.hash == version_hash:
        is_retried = rayservice.sync.meta.annotations.get(labels.RETRY_VERSION) == str(latest.number)
        if latest.outcome == Outcome.DEPLOYING or (latest.failed_spec_hash and not is_retried):
            return latest
    if served and served.hash == version_hash and not _has_outgrown_its_cluster(rayservice):
        return served
    return None


def _has_outgrown_its_cluster(rayservice: RayService) -> bool:
    active = rayservice.cluster_of(rayservice.active)
    if not active or not rayservice.upgrades or ray_cluster_config.is_foreign(active):
        return False
    return not ray_cluster_config.fits(rayservice.spec, active) or not start_options.fit(rayservice.spec, active)


def _begin(rayservice: RayService, found: Sources, version_hash: str) -> ServeVersion:
    spec, versions = rayservice.spec, rayservice.status.versions
    version = ServeVersion(
        number=versions[-1].number + 1 if versions else 1,
        outcome=Outcome.DEPLOYING.value,
        creation_time=rayservice.sync.stamp,
        working_dir_from=found.working_dir_from,
        env_from=found.env_from,
        hash=version_hash,
        config_hash=release.config_hash(spec),
    )
    versions.append(version)
    rayservice.draft.note(f"Begin version {version.number}")
    flaw = next(validation.version_flaws(spec), None)
    has_no_config_yet = not spec.serve_config_v2 and not rayservice.active.ray_cluster_name
    if flaw and not has_no_config_yet:  # KubeRay's users may start the cluster first
        outcome.fail(rayservice, version, Wait(Cause.INVALID_SERVE_CONFIG, str(flaw)))
    return version


def _abandon_others(rayservice: RayService) -> None:
    for version in rayservice.status.versions:
        if version.outcome == Outcome.DEPLOYING and version is not rayservice.spec_version:
            version.outcome, version.outcome_time = Outcome.ABANDONED.value, rayservice.sync.stamp


def _is_taken_back(rayservice: RayService, version: ServeVersion) -> bool:
    """One that has failed in place stays if the user wants that, or if there is nothing to go back to."""
    if version.outcome != Outcome.FAILED:
        return False
    is_in_place = bool(rayservice.cluster_of(rayservice.active)) and (
        version.ray_cluster_name == rayservice.active.ray_cluster_name
    )
    if not is_in_place:
        return True
    return rayservice.spec.upgrade_strategy.rollback_on_failure and bool(last_served(rayservice))
