"""A plan for a set of manifests."""

from collections.abc import Callable, Sequence
from pathlib import Path

from metaray.api.base import Problem
from metaray.errors import MetarayError
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.plan import manifests, validation
from metaray.plan.dry_run import DryRun, as_parent
from metaray.plan.manifests import Finding
from metaray.settings import Settings

_SELECTABLE = (kinds.RAY_CLUSTER.name, kinds.RAY_CLUSTER_POOL.name)


class InvalidManifests(MetarayError):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__("\n".join(map(str, findings)))
        self.findings = findings


class Plan:
    """It exists only for manifests that are valid. `namespace` is for those that name none."""

    def __init__(self, paths: Sequence[Path], namespace: str, settings: Settings) -> None:
        self._manifests = manifests.read(paths)
        self._namespace, self._settings = namespace, settings
        if findings := self._findings(validation.problems):
            raise InvalidManifests(findings)

    def warnings(self) -> list[Finding]:
        return self._findings(validation.warnings)

    def first_request(self) -> Json:
        """What Metacontroller would first send to the hook of the first object."""
        return {"parent": as_parent(self._manifests[0].value, self._namespace), "children": {}}

    def children(self) -> list[Json]:
        """Those of clusters and pools come first, since a job may select one."""
        selectable = [manifest for manifest in self._manifests if manifest.value["kind"] in _SELECTABLE]
        others = [manifest for manifest in self._manifests if manifest.value["kind"] not in _SELECTABLE]
        dry_run = DryRun(self._settings)
        children: list[Json] = []
        for manifest in (*selectable, *others):
            children += dry_run.children_of(as_parent(manifest.value, self._namespace))
            if dry_run.too_large:
                raise InvalidManifests([Finding(manifest, Problem(("spec",), dry_run.too_large))])
        return children

    def _findings(self, check: Callable[[Json, str, Settings], list[Problem]]) -> list[Finding]:
        return [
            Finding(manifest, problem)
            for manifest in self._manifests
            for problem in check(manifest.value, self._namespace, self._settings)
        ]
