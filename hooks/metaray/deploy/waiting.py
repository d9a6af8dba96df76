"""Follows a change until its version has the traffic, or it is clear that it will not get it by itself."""

import time
from collections import Counter
from typing import Protocol

from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import UP_TO_DATE
from metaray.api.serve_versions import Outcome, ServeVersion
from metaray.clients.blocking import Api
from metaray.clients.errors import Unreadable
from metaray.deploy import address, report, support
from metaray.deploy.errors import NoSuchService, Replaced, Stuck, VersionFailed
from metaray.deploy.service import Service
from metaray.deploy.serving import Serving
from metaray.deploy.writing import Written
from metaray.kinds.rayservice.versions.outcome import LACK_OF_ROOM
from metaray.kube import labels

POLL_SECONDS = 0.5
_UNHANDLED_SECONDS = 10
_PATIENCE_SECONDS = 60
"""In this time a pull or a container is tried again more than once."""
_LONG_PATIENCE_SECONDS = 600
"""For a node to be added, a busy head to answer, or the last version to load its model again."""
_MISSING_SOURCE = (Cause.WORKING_DIR_NOT_FOUND, Cause.CONTAINER_CONFIG_ERROR, Cause.NOT_FOUND)
_FINAL = (Cause.INVALID_SPEC, Cause.SUSPENDED, Cause.PROGRESS_DEADLINE_EXCEEDED)
_CAUSES = {
    "ValidationFailed": Cause.INVALID_SPEC,
    "InitializingTimeout": Cause.PROGRESS_DEADLINE_EXCEEDED,
    "SuspendInProgress": Cause.TERMINATING,
    "SuspendComplete": Cause.SUSPENDED,
}
"""The reasons of `UpToDate` that are no cause themselves."""


class Screen(Protocol):
    def waiting(self, text: str) -> None:
        """What the version waits for at present."""


def until_it_serves(
    api: Api, service: Service, screen: Screen, written: Written | None = None, timeout: float | None = None
) -> Serving:
    """`written` is the change that we have made, if any. Without one, this only reads. It may raise `TimeoutError`."""
    try:
        serving = _Watch(api, service, written, screen).to_the_end(timeout)
    except (VersionFailed, Stuck):
        if written:
            written.prune(api)
        raise
    if written:
        written.prune(api)
    return serving


def pause() -> None:
    time.sleep(POLL_SECONDS)


class _Watch:
    def __init__(self, api: Api, service: Service, written: Written | None, screen: Screen) -> None:
        self._api, self._service, self._written, self._screen = api, service, written, screen
        self._polls: Counter[str] = Counter()
        """How often each obstacle was seen. A container that keeps crashing shows its own only now and then."""

    def to_the_end(self, timeout: float | None) -> Serving:
        began = time.monotonic()
        while True:
            try:
                if serving := self._look():
                    return serving
            except Unreadable as error:
                if error.code in (401, 403):
                    raise
                self._screen.waiting("The connection to Kubernetes is lost. Trying again")
            if timeout is not None and time.monotonic() - began >= timeout:
                raise TimeoutError
            pause()

    def _look(self) -> Serving | None:
        service = self._read()
        status, state = service.status, service.status.condition(UP_TO_DATE)
        version = status.version(status.spec_version)
        if not service.is_observed or not state or (version and not self._is_ours(service, version)):
            self._await_the_operator(service)
        elif version and state.status == "True":
            return Serving(service.meta.name, service.meta.namespace, version.number, address.url(self._api, service))
        elif version and version.outcome == Outcome.FAILED:
            self._await_the_take_back(service, version)
        else:
            refusal = status.wait if status.is_condition_true("ChildFailure") else None
            wait = refusal or Wait(_CAUSES.get(state.reason) or Cause(state.reason), state.message)
            self._await(service, version, wait)
        return None

    def _read(self) -> Service:
        ours = self._service
        service = ours.read_again(self._api)
        if not service:
            raise NoSuchService(f"{ours} was deleted before this version served")
        if service.asked_for != ours.asked_for:
            raise Replaced(f"Someone else has changed {service}, so it no longer asks for this version")
        support.check_status(service)
        return service

    def _is_ours(self, service: Service, version: ServeVersion) -> bool:
        """The generation does not say so: an annotation or an edited ConfigMap makes a version too."""
        superseded = self._written.superseded_failure if self._written else _awaits_a_retry(service)
        if version.outcome == Outcome.FAILED and version.number == superseded:
            return False
        return version.outcome == Outcome.DEPLOYING or service.asks_for(self._api, version)

    def _await_the_operator(self, service: Service) -> None:
        seconds = self._count(f"Unhandled{service.revision_hash}")
        if seconds < _UNHANDLED_SECONDS:
            return
        doctor = self._api.reader.context.command("metaray", "doctor", namespace=service.meta.namespace)
        wait = Wait(Cause.UNKNOWN, f"metaray has not handled the change yet. To check the installation: {doctor}")
        if seconds >= _LONG_PATIENCE_SECONDS:
            raise Stuck(f"{wait.message}\nThe change is stored, and takes effect when metaray is back.", wait, None)
        self._screen.waiting(wait.message)

    def _await_the_take_back(self, service: Service, failed: ServeVersion) -> None:
        status = service.status
        returning = report.returning_version(service, failed)
        if returning and not status.serving_version and self._count("TakeBack") < _LONG_PATIENCE_SECONDS:
            self._screen.waiting(f"Version {failed.number} has failed. Waiting for version {returning} to serve again")
            return
        raise VersionFailed(report.failure(service, failed), failed, status.serving_version or None)

    def _await(self, service: Service, version: ServeVersion | None, wait: Wait) -> None:
        seconds = self._count(wait.cause)
        if wait.cause in _MISSING_SOURCE:
            if self._written:
                self._written.ensure_secrets(self._api)
            if seconds < _UNHANDLED_SECONDS:  # the operator may have looked before we had made them
                return
        if seconds > _patience(service, wait.cause):
            raise Stuck(report.standstill(service, version, wait), wait, service.status.serving_version or None)
        self._screen.waiting(report.progress(version, wait))

    def _count(self, obstacle: str) -> float:
        """Returns for how many seconds it has been in the way."""
        self._polls[obstacle] += 1
        return self._polls[obstacle] * POLL_SECONDS


def _awaits_a_retry(service: Service) -> int | None:
    """The failed version that someone has asked the operator to try again."""
    number = service.meta.annotations.get(labels.RETRY_VERSION, "")
    return int(number) if number.isdecimal() else None


def _patience(service: Service, cause: Cause) -> float:
    """Whoever sets a deadline has said how long room may take."""
    spec = service.spec.model
    is_resuming = cause is Cause.SUSPENDED and spec and not spec.suspend
    if cause in _FINAL and not is_resuming:
        return 0
    if not cause.needs_a_person:
        return float("inf")
    if cause is Cause.RAY_UNREACHABLE:
        return _LONG_PATIENCE_SECONDS
    if cause not in LACK_OF_ROOM:
        return _PATIENCE_SECONDS
    return float("inf") if spec and spec.upgrade_strategy.progress_deadline_seconds else _LONG_PATIENCE_SECONDS
