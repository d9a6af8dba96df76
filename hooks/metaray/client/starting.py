"""Starts the jobs of one client, and does only once what they have in common."""

import atexit
import threading
import time

from metaray.client import job as jobs
from metaray.client.errors import NotStopped, PartlyStarted
from metaray.client.job import Job
from metaray.client.keywords import Command, RunOptions, run_request
from metaray.client.session import Session
from metaray.errors import MetarayError
from metaray.kube.json import compact
from metaray.run import download, pool_packages, report
from metaray.run.look_up import look_up
from metaray.run.packing import Packer
from metaray.run.preparation import Prepared, Request, prepare

_FOUND_SECONDS = 60
"""For this long, a pool, a Secret or a claim that was found is not looked up again."""


class Starter:
    def __init__(self, session: Session) -> None:
        self._session, self.packer = session, Packer()
        self._lock = threading.Lock()
        self._found: dict[object, float] = {}
        self._to_stop: list[Job] = []
        self._stops_at_exit = False

    def start(self, runs: list[tuple[Command, RunOptions]]) -> list[Job]:
        """All are checked before the first is created."""
        pack = self.packer.for_a_batch()
        requests = [run_request(command, options, self._session.given_namespace) for command, options in runs]
        prepared = [prepare(request, pack) for request in requests]
        lines = [line for pair in zip(requests, prepared, strict=True) for line in self._check(*pair)]
        for line in dict.fromkeys(lines):
            self._session.progress.step(line)
        return self.create([(job, options) for job, (_, options) in zip(prepared, runs, strict=True)])

    def create(self, runs: list[tuple[Prepared, RunOptions]]) -> list[Job]:
        started: list[Job] = []
        for job, options in runs:
            try:
                started.append(jobs.create(self._session, job, self._register(options)))
                started[-1]._is_of_a_batch = len(runs) > 1
            except MetarayError as error:
                if not started:
                    raise
                raise PartlyStarted(f"{len(started)} of {len(runs)} jobs were started. {error}", started) from error
        return started

    def stop_on_exit(self) -> list[Job]:
        """Asks for the stops without waiting for them, and returns those jobs."""
        atexit.unregister(self.stop_on_exit)
        self._stops_at_exit = False
        due = [job for job in self._to_stop if not job._is_over()]
        self._to_stop.clear()
        if not due:
            return []
        from metaray.client import stopping

        if refusals := list(filter(None, map(stopping.mark, due))):
            raise NotStopped("\n".join(refusals))
        return due

    def _register(self, options: RunOptions) -> list[Job]:
        if not options.get("stop_on_exit"):
            return []
        if not self._stops_at_exit:
            import metaray.client.stopping  # noqa: F401 (it cannot load its thread pool once Python is ending)

            atexit.register(self.stop_on_exit)
            self._stops_at_exit = True
        return self._to_stop

    def _check(self, request: Request, prepared: Prepared) -> list[str]:
        """Returns what there is to say of the job."""
        namespace = prepared.manifest["metadata"].get("namespace") or self._session.namespace
        packages = pool_packages.of_job(prepared)
        named = (namespace, request.place, request.environment.secrets, request.options.volumes, compact(packages))
        notes = []
        with self._lock:
            if named not in self._found or time.monotonic() - self._found[named] > _FOUND_SECONDS:
                notes = look_up(self._session.kubectl(namespace), request, prepared.manifest)
                notes += pool_packages.look_up(self._session.kubectl(namespace), prepared.manifest, packages)
                self._found[named] = time.monotonic()
            notes += download.look_up(self._session.kubectl(namespace), prepared.manifest)
        return [*prepared.notes, *notes, *report.summary(prepared.code)]
