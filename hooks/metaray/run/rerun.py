"""A new job from an earlier one, with a copy of whatever would go with that. It only reads."""

import base64
from collections.abc import Iterable, Iterator

from metaray.api.rayjob import Mode, RayJobSpec
from metaray.clients.blocking import Api
from metaray.clients.errors import Unreadable
from metaray.kinds.raycronjob.jobs import TICK
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig, pick, present, without_nulls
from metaray.kube.kinds import Kind
from metaray.reconcile.facts import Get
from metaray.run import input_secrets, naming, preparation, template
from metaray.run.code import Code
from metaray.run.errors import BadOption, RunError
from metaray.run.preparation import Prepared

_REMEMBERED = 50
_OF_ONE_RUN = (
    labels.CRON_JOB,
    labels.ORIGIN_KIND,
    labels.ORIGIN_NAME,
    TICK,
    "kueue.x-k8s.io/prebuilt-workload-name",
)
_SOURCES = (
    ("workingDirFrom", "secret", kinds.SECRET, input_secrets.CODE),
    ("workingDirFrom", "configMap", kinds.CONFIG_MAP, input_secrets.CODE),
    ("envFrom", "secretRef", kinds.SECRET, input_secrets.ENV),
    ("envFrom", "configMapRef", kinds.CONFIG_MAP, input_secrets.ENV),
)


def prepare(api: Api, earlier: Json, name: str | None = None) -> Prepared:
    job = _without_the_run(earlier)
    if name is not None:
        naming.check(name)
    job["metadata"]["name"] = name or naming.name_after(earlier["metadata"]["name"])
    ancestors = [*_ancestors(earlier), earlier["metadata"]["uid"]][-_REMEMBERED:]
    job["metadata"]["annotations"][labels.RERUN_OF] = " ".join(ancestors)
    copies = list(_copy_sources(api, earlier, job))
    preparation.protect(job)
    preparation.validate(job)
    return Prepared(job, copies, Code(), _variables(copies), [])


def replaced(jobs: Iterable[Json]) -> set[str]:
    """The UIDs of the jobs that these are reruns of."""
    return {uid for job in jobs for uid in _ancestors(job)}


def _ancestors(job: Json) -> list[str]:
    return str(dig(job, "metadata", "annotations", labels.RERUN_OF) or "").split()


def _without_the_run(earlier: Json) -> Json:
    shown = f"rayjob/{earlier['metadata']['name']}"
    try:
        job = template.of_object(without_nulls(earlier), kinds.RAY_JOB, RayJobSpec)
    except BadOption as error:
        raise RunError(f"{shown} cannot be run again: {error.complaint}") from error
    if job["spec"].get("submissionMode") == Mode.INTERACTIVE:
        raise RunError(f"{shown} cannot be run again: in InteractiveMode only you can submit the job")
    for field in ("jobId", "suspend"):  # Kueue suspends a new job by itself
        job["spec"].pop(field, None)
    metadata = job["metadata"]
    variable_names = pick(metadata.get("annotations", {}), labels.VARIABLE_NAMES)
    label_set, annotations = labels.passed_down(metadata.pop("labels", {}), metadata.get("annotations", {}))
    metadata |= present(labels=_lasting(label_set)) | {"annotations": _lasting(annotations) | variable_names}
    return job


def _lasting(entries: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in entries.items() if key not in _OF_ONE_RUN}


def _copy_sources(api: Api, earlier: Json, job: Json) -> Iterator[Json]:
    """Has the job name the copies. A Secret or a ConfigMap that stays without the earlier job is used as it is."""
    name = job["metadata"]["name"]
    for field, key, kind, purpose in _SOURCES:
        stem = f"{name}-{purpose}-{naming.random_suffix()}"
        references = [source[key] for source in job["spec"].get(field, []) if dig(source, key, "name")]
        own = [reference for reference in references if _goes_with(api, earlier, kind, reference["name"], purpose)]
        for number, reference in enumerate(own):
            original = api.get(kind, earlier["metadata"]["namespace"], reference["name"])
            if not original:
                lack = f"{kind.name} {reference['name']} is gone"
                raise RunError(f"rayjob/{earlier['metadata']['name']} cannot be run again: its {lack}")
            reference["name"] = f"{stem}-{number}"
            content = pick(original, "data", "binaryData")
            yield kind.new(reference["name"], labels.origin(job["kind"], name), immutable=True, **content)


def _goes_with(api: Api, earlier: Json, kind: Kind, name: str, purpose: str) -> bool:
    if kind is kinds.SECRET and input_secrets.is_made_by_a_command(name, purpose):
        return True
    try:
        found = api.run(api.reader.get(Get(kind, earlier["metadata"]["namespace"], name, metadata_only=True)))
    except Unreadable as error:
        if error.code != 403:  # one may use a Secret without the right to read it
            raise
        return False
    owners = dig(found, "metadata", "ownerReferences") or []
    return any(owner["uid"] == earlier["metadata"]["uid"] for owner in owners)


def _variables(copies: list[Json]) -> dict[str, str]:
    """The values that a refusal must not show."""
    secrets = [
        copy for copy in copies if input_secrets.is_made_by_a_command(copy["metadata"]["name"], input_secrets.ENV)
    ]
    return {
        name: base64.b64decode(value).decode(errors="replace")
        for secret in secrets
        if secret["kind"] == kinds.SECRET.name
        for name, value in secret.get("data", {}).items()
    }
