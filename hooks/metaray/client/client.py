"""The client itself."""

import builtins
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal, Self, Unpack, overload

from metaray.client import job as jobs
from metaray.client import keywords, service
from metaray.client import pool as pools
from metaray.client.job import Job
from metaray.client.keywords import Command, DeployOptions, FilePath, PoolOptions, Run, RunOptions
from metaray.client.objects import Resource
from metaray.client.pool import Pool
from metaray.client.progress import Progress
from metaray.client.results import JobResult
from metaray.client.service import Service
from metaray.client.session import Session
from metaray.client.starting import Starter
from metaray.kube import kinds, names
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.run import new_pool, report
from metaray.run.errors import BadOption
from metaray.run.preparation import prepare
from metaray.view.spellings import kind_named

if TYPE_CHECKING:
    from metaray.deploy.change import Change
    from metaray.view.summary import Summary

Selector = str | Mapping[str, str]
"""Of labels: as for `kubectl -l`, or the labels that an object must have."""
Jobs = Iterable[Job] | Selector


class Client:
    """Does what the `metaray` command does, through your kubectl and with your rights.

    It keeps to the context and the namespace that it began with. Threads may share it, and it works where an event
    loop is running. The programs that it starts end with it, so `with` and `close` are optional.
    """

    def __init__(
        self,
        namespace: str | None = None,
        *,
        context: str | None = None,
        kubeconfig: FilePath | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Each defaults to what kubectl would use. `progress` hears what the command would print beside the output."""
        self._session = Session(
            namespace, context, os.fspath(kubeconfig) if kubeconfig else None, progress or Progress()
        )
        self._starter = Starter(self._session)
        self._begin()

    def _begin(self) -> None:
        self._session.settle()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends its programs, and asks for the stop of each job with `stop_on_exit`. The other jobs go on."""
        try:
            self._starter.stop_on_exit()
        finally:
            self._session.close()

    @property
    def namespace(self) -> str:
        return self._session.namespace

    def run(self, command: Command = (), **options: Unpack[RunOptions]) -> Job:
        """Starts a command as a RayJob, with the current folder as its code, and returns once the job is stored.

        The options are those of `metaray run`; see `RunOptions`. A folder that has not changed since the last call
        is not packed again.
        """
        return self._starter.start([(command, options)])[0]

    def run_many(self, runs: Iterable[Command | Run], **options: Unpack[RunOptions]) -> builtins.list[Job]:
        """Starts a job for each command, or for each mapping with a `command` and options of its own.

        All get the folder as it is now, and a mistake in one creates none. If the cluster refuses one, the error
        `PartlyStarted` has the jobs before it.
        """
        return self._starter.start([keywords.of_a_batch(run, options) for run in runs])

    def dry_run(self, command: Command = (), **options: Unpack[RunOptions]) -> builtins.list[Json]:
        """The objects that `run` would create, without the values of `env`. It asks no cluster."""
        request = keywords.run_request(command, options, self._session.given_namespace)
        prepared = prepare(request, self._starter.packer.pack)
        self._tell(*report.listing(prepared.code), *prepared.notes, *report.summary(prepared.code))
        return prepared.for_printing()

    def create_pool(self, name: str, **options: Unpack[PoolOptions]) -> Pool:
        """Creates a RayClusterPool, and returns once that is stored. Raises `AlreadyExists`.

        The options are those of `metaray pool create`; see `PoolOptions`.
        """
        request = keywords.pool_request(name, options, self._session.given_namespace)
        return pools.create(self._session, request, new_pool.prepare(request))

    def dry_create_pool(self, name: str, **options: Unpack[PoolOptions]) -> builtins.list[Json]:
        """The objects that `create_pool` would create, without the values of `env`. It asks no cluster."""
        prepared = new_pool.prepare(keywords.pool_request(name, options, self._session.given_namespace))
        self._tell(*prepared.notes)
        return prepared.for_printing()

    def deploy(self, name: str, import_path: str | None = None, **options: Unpack[DeployOptions]) -> Service:
        """Creates or updates a RayService, and returns once that is stored. `wait` then waits for the version.

        The options are those of `metaray deploy`; see `DeployOptions`.
        """
        return service.write(self._session, self._deployment(name, import_path, options))

    def dry_deploy(
        self, name: str, import_path: str | None = None, **options: Unpack[DeployOptions]
    ) -> builtins.list[Json]:
        """The objects that `deploy` would write, without the values of `env`."""
        return self._shown(self._deployment(name, import_path, options))

    def rollback(self, name: str, to: int | None = None) -> Service:
        """As `Service.rollback`, for the service of that name."""
        return service.write(self._session, self._rollback(name, to))

    def dry_rollback(self, name: str, to: int | None = None) -> builtins.list[Json]:
        """The RayService as `rollback` would write it."""
        return self._shown(self._rollback(name, to))

    def get(self, target: str) -> Job | Service | Resource:
        """The object that `KIND/NAME` means. A name alone is a job's. Raises `NotFound`."""
        spelling, has_kind, name = target.rpartition("/")
        kind = kind_named(spelling) if has_kind else kinds.RAY_JOB
        if not kind or not name:
            known = ", ".join(kind.name.lower() for kind in kinds.RAY)
            raise BadOption("KIND/NAME", f"must be KIND/NAME, where KIND is one of {known}")
        return self._object(kind, self._session.find(kind, None, name))

    def job(self, name: str) -> Job:
        """As `get`, with the type known."""
        return Job(self._session, self._session.find(kinds.RAY_JOB, None, name))

    def service(self, name: str) -> Service:
        """As `get`, with the type known."""
        return Service(self._session, self._session.find(kinds.RAY_SERVICE, None, name))

    def pool(self, name: str) -> Pool:
        """As `get`, with the type known."""
        return Pool(self._session, kinds.RAY_CLUSTER_POOL, self._session.find(kinds.RAY_CLUSTER_POOL, None, name))

    @overload
    def list(
        self,
        kind: Literal["job", "rayjob", "RayJob"],
        *,
        selector: Selector = "",
        state: str | Iterable[str] = (),
        all_namespaces: bool = False,
    ) -> builtins.list[Job]: ...

    @overload
    def list(
        self,
        kind: str | Iterable[str] = (),
        *,
        selector: Selector = "",
        state: str | Iterable[str] = (),
        all_namespaces: bool = False,
    ) -> builtins.list[Job | Service | Resource]: ...

    def list(
        self,
        kind: str | Iterable[str] = (),
        *,
        selector: Selector = "",
        state: str | Iterable[str] = (),
        all_namespaces: bool = False,
    ) -> builtins.list[Job] | builtins.list[Job | Service | Resource]:
        """The objects that `metaray list` shows, with what needs attention first.

        A kind that a fault keeps from being read raises `Unreadable`. One that you may not list is a warning.
        """
        from metaray.client import listing

        wanted = listing.filter_of(_words(kind), _as_text(selector), _words(state))
        api = self._session.api
        found = api.run(listing.read(api.reader, "" if all_namespaces else api.namespace, wanted))
        for gap in found.gaps:
            if gap.error and gap.is_a_fault:
                raise gap.error
        for note in found.notes:
            self._session.progress.warning(note)
        return [self._of_row(row, found.details[row.uid].labels) for row in found.rows]

    def wait(self, which: Jobs, timeout: float | None = None) -> dict[Job, JobResult]:
        """Waits for many jobs at once. A selector leaves out those that have ended and that a rerun has replaced."""
        chosen = self._jobs(which)
        if isinstance(which, str | Mapping):
            past = [job for job in self._replaced(chosen) if job._is_over()]
            chosen = [job for job in chosen if job not in past] or chosen
        results = jobs.wait_for(chosen, timeout, is_selected=isinstance(which, str | Mapping))
        return dict(zip(chosen, results, strict=True))

    def stop(self, which: Jobs, timeout: float | None = None) -> dict[Job, JobResult]:
        """Stops many jobs at once, as `Job.stop` does one."""
        from metaray.client import results, stopping

        chosen = self._jobs(which)
        stopping.stop(chosen, timeout)
        return {job: results.of_status(job._status) for job in chosen}

    def rerun(self, which: Jobs, *, failed: bool = False) -> dict[Job, Job]:
        """Runs jobs again, and returns the new job of each. With `failed`, only those that failed and were not stopped.

        With a selector or with `failed`, a job that a rerun has replaced is left out.
        """
        from metaray.client import selecting
        from metaray.run import rerun

        is_selected = isinstance(which, str | Mapping)
        chosen = [job if is_selected else job.refresh() for job in self._jobs(which)]
        if is_selected or failed:
            replaced = self._replaced(chosen)
            chosen = [job for job in chosen if job not in replaced and (not failed or selecting.has_failed(job))]
        prepared = [rerun.prepare(self._session.api, job._json) for job in chosen]
        return dict(zip(chosen, self._starter.create([(job, {}) for job in prepared]), strict=True))

    def _jobs(self, which: Jobs) -> builtins.list[Job]:
        from metaray.client import selecting

        if isinstance(which, str | Mapping):
            return selecting.jobs(self._session, _as_text(which))
        return list(dict.fromkeys(which))

    def _replaced(self, among: builtins.list[Job]) -> builtins.list[Job]:
        from metaray.client import selecting

        return selecting.replaced(self._session, among)

    def _deployment(self, name: str, import_path: str | None, options: DeployOptions) -> "Change":
        from metaray.deploy import preparation

        request = keywords.deploy_request(name, import_path, options, self._session.given_namespace)
        return preparation.prepare(self._session.api, request)

    def _rollback(self, name: str, to: int | None) -> "Change":
        from metaray.deploy import rollback

        return rollback.prepare(self._session.api, name, to)

    def _shown(self, change: "Change") -> builtins.list[Json]:
        self._tell(*report.listing(change.code), *service.describe(change))
        return change.for_printing()

    def _tell(self, *lines: str) -> None:
        for line in lines:
            self._session.progress.step(line)

    def _of_row(self, row: "Summary", label_set: dict[str, str]) -> Job | Service | Resource:
        metadata = {"namespace": row.namespace, "name": row.name, "uid": row.uid, "labels": label_set}
        return self._object(row.kind, {"metadata": metadata}, row)

    def _object(self, kind: Kind, obj: Json, summary: "Summary | None" = None) -> Job | Service | Resource:
        if kind is kinds.RAY_JOB:
            return Job(self._session, obj, summary)
        if kind is kinds.RAY_SERVICE:
            return Service(self._session, obj, summary)
        if kind is kinds.RAY_CLUSTER_POOL:
            return Pool(self._session, kind, obj, summary)
        return Resource(self._session, kind, obj, summary)


def _words(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _as_text(selector: Selector) -> str:
    if isinstance(selector, str):
        return selector
    for key, value in selector.items():
        if not names.is_label_key(key) or not isinstance(value, str) or not names.is_label_value(value):
            raise BadOption("--selector", f"{key!r} with {value!r} cannot be a label")
    return ",".join(f"{key}={value}" for key, value in selector.items())
