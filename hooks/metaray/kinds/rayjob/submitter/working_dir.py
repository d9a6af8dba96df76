"""`workingDirFrom`: the job's files, from ConfigMaps and Secrets. The submitter mounts them, and sends them to Ray."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import PurePosixPath

from metaray.api.attempts import FailureCause
from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import FileSource, RayJobSpec, Reason
from metaray.kinds.rayjob.failure import Failure
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submitter import env_from, submission
from metaray.kube import containers, kinds, names
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind

FOUND = "WorkingDirFound"
_PATH = "/var/run/metaray/working-dir"
_NAMED_PART = "metaray-named.zip."
_CAUSES = {"workingDirFrom": Cause.WORKING_DIR_NOT_FOUND, "envFrom": Cause.CONTAINER_CONFIG_ERROR}
_ON_ITS_WAY, _PATIENCE = timedelta(seconds=5), timedelta(minutes=2)


def mount(spec: RayJobSpec, pod_spec: Json, container: Json) -> Json:
    """Returns what the submitter's program has to be told."""
    if not spec.working_dir_from:
        return {}
    projected = {"defaultMode": 0o755, "sources": [source.as_json() for source in spec.working_dir_from]}
    containers.mount(pod_spec, container, {"name": "metaray-working-dir", "projected": projected}, _PATH, readOnly=True)
    return {"files": _PATH}


def is_found(rayjob: RayJob) -> bool:
    """A submitter whose volume is missing would wait for ever, and in silence. So the job waits, for a time.

    That goes for the volumes of `envFrom` too.
    """
    sync, status = rayjob.sync, rayjob.status
    missing = _first_missing(rayjob)
    if not missing:
        status.clear_condition(FOUND)
        return True
    field, source = missing
    message = f"{source}, which {field} names, does not exist"
    status.set_condition(FOUND, False, "NotFound", message, sync.now)
    waited = sync.now - next(c.last_transition_time for c in status.conditions if c.type == FOUND)
    if rayjob.draft.run_timer(FOUND, _PATIENCE.total_seconds()).has_run_out:
        rayjob.fail(Failure.plain(Reason.SUBMISSION_FAILED, FailureCause.SUBMISSION_FAILED, message))
    elif waited < _ON_ITS_WAY:  # an object that the job owns can only be created after it
        rayjob.waiting = Wait(Cause.CREATING, f"Waiting for {source}")
        rayjob.draft.poll_after(0.1)
    else:
        rayjob.waiting = Wait(_CAUSES[field], message)
        rayjob.draft.poll_after(2)
    return False


def problems(spec: RayJobSpec) -> Iterator[Problem]:
    if not spec.working_dir_from:
        return
    yield from submission.needs_our_submitter(spec, "workingDirFrom")
    has_code = not all(map(_has_only_named_files, spec.working_dir_from))
    if has_code and dig(submission.body(spec), "runtime_env", "working_dir"):
        yield Problem(("workingDirFrom",), "cannot be combined with a working_dir in runtimeEnvYAML")
    for index, source in enumerate(spec.working_dir_from):
        files = source.config_map or source.secret
        if not files or (source.config_map and source.secret):
            yield Problem(("workingDirFrom", index), "must set exactly one of configMap and secret")
            continue
        path = ("workingDirFrom", index, "configMap" if source.config_map else "secret")
        if not all(map(names.is_dns_1123, files.name.split("."))):
            yield Problem((*path, "name"), "must be the name of an object in the job's namespace")
        for number, item in enumerate(files.items):
            if item["path"].startswith(("/", "..")) or ".." in PurePosixPath(item["path"]).parts or not item["path"]:
                yield Problem((*path, "items", number, "path"), "must be a path inside the working directory")


def _has_only_named_files(source: FileSource) -> bool:
    """Whether it is a part of the archive in which `metaray run` sends what the runtime environment names."""
    items = source.secret.items if source.secret else []
    return bool(items) and all(item["path"].startswith(_NAMED_PART) for item in items)


def _first_missing(rayjob: RayJob) -> tuple[str, str] | None:
    """The field, and the object that it names."""
    sync = rayjob.sync
    for field, sources in (("workingDirFrom", _sources(rayjob.spec)), ("envFrom", env_from.required(rayjob.spec))):
        for kind, name in sources:
            if sync.is_missing(kind, name, metadata_only=True):
                return field, f"{kind.name} {name}"
    return None


def _sources(spec: RayJobSpec) -> Iterator[tuple[Kind, str]]:
    for source in spec.working_dir_from:
        if source.config_map:
            yield kinds.CONFIG_MAP, source.config_map.name
        if source.secret:
            yield kinds.SECRET, source.secret.name
