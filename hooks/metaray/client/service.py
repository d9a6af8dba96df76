"""A RayService, as a client hands it out."""

import time
from typing import TYPE_CHECKING

from metaray.api.rayservice import RayServiceStatus
from metaray.client.errors import Timeout
from metaray.client.logs import Logs, check_tail
from metaray.client.objects import RayObject
from metaray.client.relay import Relay
from metaray.client.session import Session
from metaray.clients.errors import Unreadable
from metaray.deploy.serving import Serving
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.protocol.objects import Object
from metaray.run import report

if TYPE_CHECKING:
    from metaray.clients.kubernetes import Kubernetes
    from metaray.deploy.change import Change
    from metaray.deploy.writing import Written
    from metaray.view.summary import Summary

_RECENT_SECONDS = 5


class Service(RayObject):
    def __init__(self, session: Session, obj: Json, summary: "Summary | None" = None) -> None:
        super().__init__(session, kinds.RAY_SERVICE, obj, summary)
        self._written: Written | None = None
        self._made = time.monotonic()

    @property
    def has_served(self) -> bool:
        """Whether it had a version to roll back to, when it was last read."""
        return bool(RayServiceStatus.from_stored(self._json.get("status") or {}).last_served)

    def wait(self, timeout: float | None = None) -> Serving:
        """Waits until a version has the traffic: the one that this came from, or else that of the present spec.

        It raises `VersionFailed`, `Stuck` or `Replaced` where that will not happen, and `Timeout` after `timeout`
        seconds.
        """
        from metaray.deploy import service, waiting

        wanted = self._written.service if self._written else service.Service(self.refresh()._json)
        progress = self._session.progress
        try:
            serving = waiting.until_it_serves(self._session.api, wanted, progress, self._written, timeout)
        except TimeoutError:
            lead = f"Gave up after {timeout:g} seconds. Still waiting for"
            raise Timeout(f"{lead} {self}: {self._present_wait()}") from None
        finally:
            progress.waiting("")
        self.refresh()
        return serving

    def _present_wait(self) -> str:
        try:
            return self.refresh()._wait_in_words()
        except Unreadable as error:
            return str(error)

    def logs(self, *, follow: bool = False, tail: int | None = None) -> Logs:
        """What the replicas print. `tail` counts for the stdout and the stderr of each, and is 1,000 by default."""
        from metaray.view.output.serve.service_log import ServiceLog

        check_tail(tail)
        is_recent = "spec" in self._json and time.monotonic() - self._made < _RECENT_SECONDS
        if not (follow and is_recent):  # following reads it again every second
            self.refresh()
        service = Object.model_validate(self._json)

        async def read(reader: "Kubernetes", screen: Relay) -> bool:
            log = ServiceLog(reader, service, screen, tail=tail)
            await (log.follow() if follow else log.read())
            return log.has_missed_lines

        return Logs(self._session, read)

    def rollback(self, to: int | None = None) -> "Service":
        """Undoes the last change, or returns the spec to a version that has served. `wait` then waits for that one."""
        from metaray.deploy import rollback

        self.refresh()
        changed = write(self._session, rollback.prepare(self._session.api, self.name, to, self.namespace))
        self._written = changed._written
        self._keep(changed._json)
        return self


def describe(change: "Change") -> list[str]:
    return [*change.notes, *report.summary(change.code, change.folder)]


def write(session: Session, change: "Change") -> Service:
    from metaray.deploy import writing

    for line in describe(change) if change.edits_the_service else change.notes:
        session.progress.step(line)
    try:
        written = writing.write(session.api, session.kubectl(None), change)
    except KeyboardInterrupt as interrupt:
        if not getattr(interrupt, "__notes__", []):
            interrupt.add_note("The change may have been applied. It is safe to run this again")
        raise
    service = Service(session, written.service.json)
    service._written = written
    if written.is_unchanged:
        session.progress.step(f"{service} is unchanged")
    else:
        session.progress.step(f"{'Updated' if change.before else 'Created'} {service}")
    return service
