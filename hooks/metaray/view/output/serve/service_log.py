"""What a service's replicas print: on the cluster that has the traffic, and on one that is being prepared."""

import asyncio
from collections import Counter

from metaray.api.rayservice import RayServiceStatus
from metaray.api.serve_versions import ServeVersion
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds
from metaray.kube.wording import counted
from metaray.protocol.objects import Object
from metaray.reconcile.facts import Get
from metaray.view import lookup, state, text
from metaray.view.follower import Screen
from metaray.view.output import one_look
from metaray.view.output.serve.cluster_log import ClusterLog, Look
from metaray.view.output.serve.replica_log import News
from metaray.view.output.serve.state_api import Replica, StateApi

DEFAULT_TAIL = 1000
_PAUSE_SECONDS = 1
_LINES_A_SECOND = 20_000
"""Ray sends lines again that it has sent before, so a costly look is followed by a longer pause."""
_REFUSALS = (401, 403)


class ServiceLog:
    def __init__(self, reader: Kubernetes, service: Object, screen: Screen, *, tail: int | None = None) -> None:
        """`tail` counts for each replica's stdout, and for its stderr."""
        self._reader, self._service, self._screen, self._chosen_tail = reader, service, screen, tail
        self._status = RayServiceStatus.from_stored(service.status)
        self._tail = DEFAULT_TAIL if tail is None else tail
        self._first_clusters = {self._active, self._pending} if self._has_a_pending_head() else {self._active}
        """Those that may have lines from before we began."""
        self._clusters: dict[str, ClusterLog] = {}
        self._said: set[str] = set()
        self._unread: set[str] = set()
        """The clusters and the actors that could not be read at the last look."""
        self._has_a_gap = self._has_printed = False

    @property
    def has_missed_lines(self) -> bool:
        return self._has_a_gap or bool(self._unread)

    async def read(self) -> None:
        """Prints what there is now. Raises `Unreadable` if the user may not ask Ray."""
        await self._look(is_last=True)
        if not self._has_printed and not self.has_missed_lines and self._tail:
            self._screen.note(self._wait() or "The replicas have printed nothing")

    async def follow(self) -> None:
        """Goes on until the service is deleted."""
        while True:
            cost = await self._look(is_last=False)
            self._screen.waiting(self._wait())
            await asyncio.sleep(_PAUSE_SECONDS + cost / _LINES_A_SECOND)
            if not await self._refresh():
                self._screen.note("The service was deleted")
                return

    @property
    def _active(self) -> str:
        return self._status.active_service_status.ray_cluster_name

    @property
    def _pending(self) -> str:
        return self._status.pending_service_status.ray_cluster_name

    async def _refresh(self) -> bool:
        """Reads the service again, however long that takes. Says whether it still exists."""
        meta, before = self._service.metadata, self._active
        while True:
            try:
                found = await lookup.find(self._reader, kinds.RAY_SERVICE, meta.namespace, meta.name)
                break
            except lookup.Missing:
                return False
            except Unreadable as error:
                if error.code in _REFUSALS:
                    raise
            self._screen.waiting("The connection to Kubernetes is lost. Trying again")
            await asyncio.sleep(_PAUSE_SECONDS)
        self._service = Object.model_validate(found)
        self._status = RayServiceStatus.from_stored(self._service.status)
        if self._active and self._active != before:
            self._screen.note(f"RayCluster {self._active} has the traffic now{self._version_on(self._active)}")
        return self._service.metadata.uid == meta.uid

    async def _look(self, *, is_last: bool) -> int:
        """A cluster that has lost the traffic still finishes its requests, so it is read until it is gone."""
        for name in (self._active, self._pending):
            if name and name not in self._clusters:
                self._clusters[name] = ClusterLog(self._tail if name in self._first_clusters else None)
        if self._pending:
            self._say_once(f"RayCluster {self._pending} is being prepared. Its replicas are marked as pending")
        looks = {name: await self._look_at(name, is_last=is_last) for name in list(self._clusters)}
        for name, look in looks.items():
            self._print(name, look)
        if failed := state.failed_version(self._status):
            self._report_failure(failed)
        return sum(look.cost for look in looks.values())

    async def _look_at(self, name: str, *, is_last: bool) -> Look:
        log = self._clusters[name]
        if name == self._pending and not log.has_been_read and not self._has_a_pending_head():
            return Look()
        try:
            if name not in (self._active, self._pending) and await self._is_gone(name):
                self._forget(name)
                return Look()
            ray = StateApi(one_look.OneLook(self._reader, self._service.metadata), name)
            look = await log.look(ray, is_last=is_last)
        except Unreadable as error:
            if error.code in _REFUSALS:
                raise
            self._note_unread(name, f"The replicas of RayCluster {name} cannot be read: {error.reason}")
            return Look()
        self._unread.discard(name)
        return look

    def _has_a_pending_head(self) -> bool:
        return self._status.pending_service_status.ray_cluster_status.is_condition_true("HeadPodReady")

    async def _is_gone(self, name: str) -> bool:
        found = await self._reader.get(Get(kinds.RAY_CLUSTER, self._service.metadata.namespace, name, True))
        return not found or Object.model_validate(found).metadata.is_terminating

    def _forget(self, name: str) -> None:
        if self._clusters.pop(name).replicas:
            self._screen.note(f"RayCluster {name} is gone, with anything that it printed in its last moments")

    def _print(self, cluster: str, look: Look) -> None:
        if look.left_out:
            self._screen.note(f"Left out: {counted(look.left_out, 'replica')} that ended earlier")
        marks = self._marks()
        for replica, news in look.news:
            mark = marks[replica.actor_id] + (" pending" if cluster == self._pending else "")
            self._print_news(replica, mark, news)

    def _print_news(self, replica: Replica, mark: str, news: News) -> None:
        name = f"{replica.id} of {replica.deployment}"
        if news.is_cut and self._chosen_tail is None:
            self._say_once(f"These are the last {DEFAULT_TAIL:,} lines of each stdout and stderr. For more, add --tail")
        if news.may_follow_a_gap:
            self._has_a_gap = True
            self._screen.note(f"Some lines of replica {name} may be missing here. Its log was rotated or replaced")
        self._output(mark, news.lines)
        if news.obstacle:
            self._note_unread(replica.actor_id, f"Replica {name} cannot be read: {news.obstacle.reason}")
            return
        self._unread.discard(replica.actor_id)
        if replica.has_ended:
            self._screen.note(f"Replica {name} has ended")

    def _marks(self) -> dict[str, str]:
        """By actor. Each has the deployment, and what else is needed to tell it from the others."""
        replicas = [replica for log in self._clusters.values() for replica in log.replicas]
        has_several_applications = len({replica.application for replica in replicas}) > 1
        sizes = Counter((replica.application, replica.deployment) for replica in replicas)
        marks = {}
        for replica in replicas:
            mark = f"{replica.application}/{replica.deployment}" if has_several_applications else replica.deployment
            has_siblings = sizes[replica.application, replica.deployment] > 1
            marks[replica.actor_id] = f"{mark} {replica.id}" if has_siblings else mark
        return marks

    def _report_failure(self, version: ServeVersion) -> None:
        """An error in `__init__` or in an import is in no replica's log: Serve catches it, and the status keeps it."""
        heading = f"Version {version.number} has failed ({version.cause})"
        if heading in self._said:
            return
        self._said.add(heading)
        is_lost = version.ray_cluster_name and version.ray_cluster_name not in self._clusters
        self._screen.note(f"{heading}. Its cluster was removed, and only this error is left" if is_lost else heading)
        self._output(f"version {version.number}", text.plain(version.message).encode(errors="replace").splitlines())

    def _output(self, mark: str, lines: list[bytes]) -> None:
        prefix = f"[{text.plain(mark)}] ".encode(errors="replace")
        for line in lines:
            self._has_printed = True
            self._screen.output(prefix + line + b"\n")

    def _wait(self) -> str:
        """Why there is nothing to read. It is empty if there is."""
        if any(log.replicas for log in self._clusters.values()) or self._unread & self._clusters.keys():
            return ""
        wait = self._status.wait
        return f"There is no replica. {text.one_line(wait.message)}" if wait else "There is no replica"

    def _version_on(self, cluster: str) -> str:
        version = self._status.version(self._status.serving_version)
        return f", with version {version.number}" if version and version.ray_cluster_name == cluster else ""

    def _note_unread(self, subject: str, sentence: str) -> None:
        if subject not in self._unread:
            self._unread.add(subject)
            self._screen.note(sentence)

    def _say_once(self, sentence: str) -> None:
        if sentence not in self._said:
            self._said.add(sentence)
            self._screen.note(sentence)
