"""Whether a version has served or failed. A failure is acted on by the next sync, once the status has recorded it."""

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import RayServiceSpec, ServingStatus
from metaray.api.serve_versions import Outcome, ServeVersion
from metaray.kinds.rayservice import applications, serve_config
from metaray.kinds.rayservice.applications import ConfigState
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.release import Release
from metaray.kinds.rayservice.versions import records
from metaray.kube.json import Json, digest

DEADLINE_SECONDS = 3600
LACK_OF_ROOM = (Cause.UNSCHEDULABLE, Cause.QUOTA_EXCEEDED)
_OUTAGE_SECONDS = 60
_FIRST_CHARACTERS, _LAST_CHARACTERS = 600, 2800


def judge(rayservice: RayService, goal: Release, serving: ServingStatus, state: ConfigState) -> None:
    """A version that has served never fails, whatever becomes of its applications."""
    version = goal.version
    if version.outcome == Outcome.SERVED:
        return
    if state.is_refused:
        fail(rayservice, version, Wait(state.cause, state.message))
    if not state.is_applied:
        return
    apps = serving.application_statuses
    changed = sorted(_changed_applications(rayservice, goal, serving) & apps.keys())
    if failed := [name for name in changed if apps[name].status == "DEPLOY_FAILED"]:
        fail(rayservice, version, applications.trouble(failed[0], apps[failed[0]]))
    elif serving is rayservice.active and apps:
        is_any_starting = any(app.status not in ("RUNNING", *applications.FAILED) for app in apps.values())
        if not is_any_starting and all(apps[name].status == "RUNNING" for name in changed):
            mark_served(rayservice, version)


def enforce_deadline(rayservice: RayService) -> None:
    version = rayservice.spec_version
    if not version or version.outcome != Outcome.DEPLOYING:
        return
    is_refused = rayservice.stored.is_condition_true("ChildFailure")
    wait = rayservice.stored.wait if is_refused else rayservice.waiting
    if seconds := _deadline_seconds(rayservice, version):
        options = rayservice.incremental
        step = rayservice.pending.traffic_routed_percent or 0  # each step of an incremental upgrade is progress
        limit = seconds + (options.interval_seconds if options and step else 0)
        if rayservice.draft.run_timer(f"Version{version.number}At{step}", limit).has_run_out:
            late = f"It did not get the traffic within {seconds} seconds"
            fail(rayservice, version, _too_late(late, wait))
    if _prolongs_an_outage(rayservice, wait) and rayservice.draft.run_timer("Outage", _OUTAGE_SECONDS).has_run_out:
        fail(rayservice, version, _too_late("Its cluster does not start, and no other one serves", wait))


def mark_served(rayservice: RayService, version: ServeVersion) -> None:
    if version.outcome != Outcome.SERVED:
        version.outcome, version.outcome_time = Outcome.SERVED.value, rayservice.sync.stamp
        version.cause = version.message = version.failed_spec_hash = ""
        rayservice.draft.note(f"Version {version.number} serves")


def fail(rayservice: RayService, version: ServeVersion, why: Wait) -> None:
    if version.outcome != Outcome.DEPLOYING:
        return
    version.outcome, version.outcome_time = Outcome.FAILED.value, rayservice.sync.stamp
    version.cause, version.message = why.cause.value, _shortened(why.message)
    version.failed_spec_hash = spec_hash(rayservice, version.hash)
    rayservice.draft.note(f"Version {version.number} has failed: {version.cause}")
    rayservice.draft.event("VersionFailed", f"Version {version.number} has failed. {version.message}", is_warning=True)


def spec_hash(rayservice: RayService, version_hash: str) -> str:
    """Changes with every edit that could mend a failure."""
    spec = rayservice.sync.spec(RayServiceSpec).json
    return digest([version_hash, {key: value for key, value in spec.items() if key != "suspend"}])


def _changed_applications(rayservice: RayService, goal: Release, serving: ServingStatus) -> set[str]:
    """Ray reports an application that was unhealthy before the update as failed too."""
    wanted, served = _applications(goal), rayservice.status.last_served
    before = records.release_of(rayservice, served) if served and serving is rayservice.active else None
    earlier = _applications(before) if before else {}
    return {name for name, app in wanted.items() if earlier.get(name) != app}


def _applications(release: Release) -> dict[str, Json]:
    return {} if isinstance(release.config, Problem) else serve_config.by_name(release.config)


def _deadline_seconds(rayservice: RayService, version: ServeVersion) -> int | None:
    chosen = rayservice.spec.upgrade_strategy.progress_deadline_seconds
    is_beside_another = rayservice.active.ray_cluster_name not in ("", version.ray_cluster_name)
    is_update = bool(rayservice.status.last_served) or is_beside_another
    return chosen or (DEADLINE_SECONDS if is_update else None)


def _prolongs_an_outage(rayservice: RayService, wait: Wait | None) -> bool:
    """Whether nothing serves, while the last version that did would start."""
    is_stuck = bool(wait and wait.cause.needs_a_person and wait.cause not in LACK_OF_ROOM)
    return is_stuck and not rayservice.active.ray_cluster_name and bool(rayservice.status.last_served)


def _too_late(message: str, wait: Wait | None) -> Wait:
    return Wait(Cause.PROGRESS_DEADLINE_EXCEEDED, f"{message}. {wait.message}" if wait else message)


def _shortened(message: str) -> str:
    """A traceback has its error at the end. It is cut at lines, where it has any."""
    if len(message) <= _FIRST_CHARACTERS + _LAST_CHARACTERS:
        return message
    first, last = message[:_FIRST_CHARACTERS], message[-_LAST_CHARACTERS:]
    return "\n".join([first.rsplit("\n", 1)[0], "…", last.split("\n", 1)[-1]])
