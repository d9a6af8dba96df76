"""What is to be written: the whole RayService, and the Secrets that it needs."""

from dataclasses import dataclass, field
from pathlib import Path

from metaray.api.rayservice import RayServiceSpec
from metaray.api.serve_versions import Outcome
from metaray.deploy.service import Service
from metaray.kube import kinds, labels
from metaray.kube.json import Json, pick, present
from metaray.reconcile import spec_annotation
from metaray.run import input_secrets
from metaray.run.code import Code


@dataclass(frozen=True)
class Change:
    before: Service | None
    manifest: Json
    secrets: list[Json] = field(default_factory=list, repr=False)
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    code: Code = field(default_factory=Code, repr=False)
    folder: Path | None = None
    notes: list[str] = field(default_factory=list)
    """Where the version is not what the request seemed to say."""

    def for_printing(self) -> list[Json]:
        return [self.manifest, *map(input_secrets.without_values, self.secrets)]

    @property
    def edits_the_service(self) -> bool:
        """The API server fills in defaults, so the specs are compared as they are read."""
        if not self.before:
            return True
        before, after = self.before, Service(self.manifest)
        if not before.spec.model or not after.spec.model or before.spec.problems:
            return True
        return _content(before, before.spec.model) != _content(after, after.spec.model)


def manifest_of(before: Service | None, metadata: Json, spec: Json, *, retries_failed_version: bool = False) -> Json:
    """`metadata` has the name and the namespace. Its labels and annotations go over those that the service has."""
    label_set = (before.meta.labels if before else {}) | metadata.get("labels", {})
    annotations = _without_spec(before.meta.annotations if before else {}) | metadata.get("annotations", {})
    if not before or not _keeps_added_fields(before):
        annotations |= spec_annotation.for_child(RayServiceSpec, spec)
    failed = before.status.version(before.status.spec_version) if before and retries_failed_version else None
    if failed and failed.outcome == Outcome.FAILED:
        annotations[labels.RETRY_VERSION] = str(failed.number)
    whole = pick(metadata, "name", "namespace") | present(labels=label_set, annotations=annotations)
    return kinds.RAY_SERVICE.new("", spec=spec) | {"metadata": whole}


def _keeps_added_fields(service: Service) -> bool:
    """Kueue's webhook erases the fields that KubeRay lacks, so they stand in an annotation too.

    A manifest whose files or variables have stayed without one gets none. It would bring back what a later `kubectl
    apply` removes.
    """
    return labels.SPEC not in service.meta.annotations and bool(pick(service.spec.json, "workingDirFrom", "envFrom"))


def _content(service: Service, spec: RayServiceSpec) -> list[Json]:
    return [spec.as_json(), service.meta.labels, _without_spec(service.meta.annotations)]


def _without_spec(annotations: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in annotations.items() if key != labels.SPEC}
