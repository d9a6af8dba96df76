"""What a run asks of its job, apart from the command, the place and the environment."""

from dataclasses import dataclass, field

from metaray.api.attempts import FailureCause
from metaray.kinds.rayjob.attempt.failure_policy import IGNORE
from metaray.kube import labels, names
from metaray.kube.json import Json, dig, present
from metaray.run import download
from metaray.run.errors import BadOption
from metaray.run.volumes import Volume

RETRIABLE = tuple(cause.value for cause in FailureCause if cause is not FailureCause.STOPPED)


@dataclass(frozen=True)
class JobOptions:
    retries: int | None = None
    retry_on: tuple[str, ...] = ()
    """Causes of failure that are tried again without counting against `retries`."""
    timeout_seconds: int | None = None
    no_output_timeout_seconds: int | None = None
    priority: int | None = None
    download: tuple[str, ...] = ()
    download_wait_seconds: int | None = None
    labels: dict[str, str] = field(default_factory=dict)
    volumes: tuple[Volume, ...] = ()


def apply(options: JobOptions, job: Json) -> None:
    """Sets all but the volumes, which need a valid cluster."""
    spec = job["spec"]
    if options.priority is not None and not dig(spec, "clusterSelector", labels.POOL):
        raise BadOption("--priority", "only a pool has a queue, and this job runs on none")
    spec |= present(
        backoffLimit=options.retries,
        activeDeadlineSeconds=options.timeout_seconds,
        noOutputTimeoutSeconds=options.no_output_timeout_seconds,
        priority=options.priority,
    )
    download.apply(job, options.download, options.download_wait_seconds)
    if options.retry_on:
        spec["failurePolicy"] = _with_retries(spec.get("failurePolicy", {}), options.retry_on)
    if options.labels:
        check_labels(options.labels)
        job["metadata"]["labels"] = job["metadata"].get("labels", {}) | options.labels


def _with_retries(policy: object, causes: tuple[str, ...]) -> Json:
    """The first rule that matches decides, so ours goes before a template's."""
    if not isinstance(policy, dict) or not isinstance(policy.get("rules", []), list):
        raise BadOption("-f", "spec.failurePolicy: must be a mapping, with a list of rules")
    if unknown := [cause for cause in causes if cause not in RETRIABLE]:
        raise BadOption("--retry-on", f"{unknown[0]!r} is not one of {', '.join(RETRIABLE)}")
    rule = {"action": IGNORE, "onCauses": list(dict.fromkeys(causes))}
    return policy | {"rules": [rule, *policy.get("rules", [])]}


def check_labels(label_set: dict[str, str]) -> None:
    for key, value in label_set.items():
        if not names.is_label_key(key):
            raise BadOption("--label", f"{key!r} cannot be the key of a label")
        if not names.is_label_value(value):
            complaint = "may have 63 letters, digits, '-', '_' and '.', with a letter or a digit at each end"
            raise BadOption("--label", f"the value of {key} {complaint}")
        if not labels.inheritable({key: value}):
            raise BadOption("--label", f"{key} is set by metaray")
