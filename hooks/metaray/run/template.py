"""The user's manifest as a template. It may be an export, so what is true of that object alone is left behind."""

from pathlib import Path

from metaray import files
from metaray.api.base import Model
from metaray.api.rayjob import Mode, RayJobSpec
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig, pick, present, without_nulls
from metaray.kube.kinds import Kind
from metaray.reconcile import spec_annotation
from metaray.run.errors import BadOption

OPTION = "-f"


def read_job(path: Path) -> Json:
    job = read(path, kinds.RAY_JOB, RayJobSpec)
    if job["spec"].get("submissionMode") == Mode.INTERACTIVE:
        raise BadOption(OPTION, "spec.submissionMode: in InteractiveMode only you can submit the job")
    return job


def read(path: Path, kind: Kind, spec_model: type[Model]) -> Json:
    """The one object in a file. Its spec has what the annotation `metaray.io/spec` adds."""
    return of_object(_only_object(path, kind), kind, spec_model)


def of_object(written: Json, kind: Kind, spec_model: type[Model]) -> Json:
    metadata = written["metadata"] if isinstance(written.get("metadata"), dict) else {}
    annotations = _strings(metadata, "annotations")
    merged = spec_annotation.merged(spec_model, written["spec"], annotations)
    if merged.problems:
        raise BadOption(OPTION, str(merged.problems[0]))
    for field in ("workingDirFrom", "envFrom"):
        if not isinstance(merged.spec.get(field, []), list):
            raise BadOption(OPTION, f"spec.{field}: must be a list")
    kept = {"name": metadata.get("generateName", ""), **pick(metadata, "name", "namespace")}
    kept |= present(
        labels=labels.inheritable(_strings(metadata, "labels")),
        annotations=labels.inheritable(annotations) | pick(annotations, labels.VARIABLE_NAMES),
    )
    return kind.new("", spec=merged.spec) | {"metadata": kept}


def _only_object(path: Path, kind: Kind) -> Json:
    values = [document.value for document in files.read_documents(path) if document.value is not None]
    if len(values) != 1 or dig(values[0], "kind") != kind.name or not isinstance(dig(values[0], "spec"), dict):
        raise BadOption(OPTION, f"{files.shown(path)} must hold one {kind.name}, and nothing else")
    written: Json = without_nulls(values[0])
    return written


def _strings(metadata: Json, key: str) -> dict[str, str]:
    entries = metadata.get(key, {})
    if not isinstance(entries, dict) or not all(isinstance(value, str) for value in entries.values()):
        raise BadOption(OPTION, f"metadata.{key}: must be a mapping of strings")
    return entries
