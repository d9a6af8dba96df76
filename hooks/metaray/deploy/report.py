"""What has become of a version, and what serves meanwhile, in words."""

from datetime import timedelta

from metaray.api.base import timestamp
from metaray.api.causes import Wait
from metaray.api.serve_versions import Outcome, ServeVersion
from metaray.deploy.service import Service
from metaray.kinds.rayservice.versions.outcome import DEADLINE_SECONDS
from metaray.view.advice import ADVICE
from metaray.view.text import one_line, plain


def progress(version: ServeVersion | None, wait: Wait) -> str:
    return f"Version {version.number}: {one_line(wait.message)}" if version else one_line(wait.message)


def failure(service: Service, failed: ServeVersion) -> str:
    lines = [f"Version {failed.number} of {service} has failed ({failed.cause}).", plain(failed.message).strip()]
    returning = returning_version(service, failed)
    if service.status.serving_version:
        how = "serves again" if _is_in_place(service, failed) else "still serves"
        lines.append(f"Version {service.status.serving_version} {how}.")
    elif returning:
        lines.append(f"Version {returning} does not serve again yet.")
    elif service.status.last_served:
        lines.append("It is not taken back, since upgradeStrategy.rollbackOnFailure is false.")
    else:
        lines.append("No version serves.")
    return "\n".join(lines)


def standstill(service: Service, version: ServeVersion | None, wait: Wait) -> str:
    subject = f"Version {version.number} of {service}" if version else f"This version of {service}"
    lines = [f"{subject} cannot go on ({wait.cause}).", plain(wait.message).strip()]
    if version and version.outcome == Outcome.SERVED:
        lines[0] = f"{service} is not up to date."
    if advice := ADVICE[wait.cause]:
        lines.append(f"What to do: {advice}.")
    serving = service.status.serving_version
    lines.append(f"Version {serving} still serves." if serving else "No version is known to serve.")
    if version and version.outcome == Outcome.DEPLOYING and version.ray_cluster_name:
        lines.append(f"RayCluster {version.ray_cluster_name} goes on trying, {_until(service, version)}.")
    return "\n".join(lines)


def returning_version(service: Service, failed: ServeVersion) -> int | None:
    """The version that the operator makes serve in place of one that has failed."""
    spec, served = service.spec.model, service.status.last_served
    if not served or (spec and not spec.upgrade_strategy.rollback_on_failure and _is_in_place(service, failed)):
        return None
    return served.number


def _is_in_place(service: Service, version: ServeVersion) -> bool:
    return version.ray_cluster_name == service.status.active_service_status.ray_cluster_name != ""


def _until(service: Service, version: ServeVersion) -> str:
    """The operator runs a timer for a version that has a deadline."""
    timers = [timer for name, timer in service.status.timers.items() if name.startswith(f"Version{version.number}At")]
    if not timers or not service.spec.model:
        return "until you change or delete the service"
    seconds = service.spec.model.upgrade_strategy.progress_deadline_seconds or DEADLINE_SECONDS
    end = timers[0].start_time + timedelta(seconds=seconds + timers[0].away_seconds)
    return f"and takes the traffic if it succeeds before {timestamp(end)}. After that the version fails"
