"""A RayService as the API server has it."""

from dataclasses import dataclass
from functools import cached_property

from metaray.api.rayservice import RayServiceSpec, RayServiceStatus
from metaray.api.serve_versions import ServeVersion
from metaray.clients.blocking import Api
from metaray.kinds.rayservice import release
from metaray.kinds.rayservice.versions import sources
from metaray.kube import kinds
from metaray.kube.json import Json, digest
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.reconcile import kueue
from metaray.reconcile.facts import Get
from metaray.reconcile.sync import ReadSpec, read_spec


@dataclass(frozen=True)
class Service:
    json: Json

    @classmethod
    def read(cls, api: Api, namespace: str, name: str) -> "Service | None":
        found = api.get(kinds.RAY_SERVICE, namespace, name)
        return cls(found) if found else None

    def read_again(self, api: Api) -> "Service | None":
        """None once it is deleted, even if another has taken its name."""
        now = Service.read(api, self.meta.namespace, self.meta.name)
        return now if now and now.meta.uid == self.meta.uid and not now.meta.is_terminating else None

    def __str__(self) -> str:
        return f"rayservice/{self.meta.name}"

    @cached_property
    def meta(self) -> Meta:
        return Meta.model_validate(self.json["metadata"])

    @cached_property
    def spec(self) -> ReadSpec[RayServiceSpec]:
        return read_spec(RayServiceSpec, self.json.get("spec") or {}, self.meta.annotations)

    @cached_property
    def status(self) -> RayServiceStatus:
        return RayServiceStatus.from_stored(self.json.get("status") or {})

    @property
    def revision(self) -> Json:
        """The metadata that tells whether anyone has edited it. The `resourceVersion` changes with the status too."""
        return {key: self.json["metadata"].get(key) for key in ("uid", "generation", "labels", "annotations")}

    @property
    def revision_hash(self) -> str:
        return digest(self.revision)

    @property
    def is_observed(self) -> bool:
        return bool(self.status.observed_generation == self.json["metadata"]["generation"])

    @property
    def asked_for(self) -> str:
        """Changes with each edit of the spec that makes another version, but for those by which Kueue admits it."""
        spec = self.spec.model
        if spec and kueue.queue_of(self.meta):
            spec = _without_placement(spec)
        return release.version_hash(spec, spec.working_dir_from, spec.env_from) if spec else digest(self.spec.json)

    def asks_for(self, api: Api, version: ServeVersion) -> bool:
        """Whether the spec is this version. The status may still describe an earlier spec."""
        spec = self.spec.model
        if not spec or release.version_hash(spec, version.working_dir_from, version.env_from) != version.hash:
            return False
        return self.holds_the_sources(api, spec, version)

    def holds_the_sources(self, api: Api, spec: RayServiceSpec, version: ServeVersion) -> bool:
        """Whether what a spec names has the files and the variables that a version had."""
        return sources.fingerprint(spec, lambda kind, name: self.metadata_of(api, kind, name)) == version.sources_hash

    def metadata_of(self, api: Api, kind: Kind, name: str) -> Json | None:
        """An object beside it, without its content."""
        return api.run(api.reader.get(Get(kind, self.meta.namespace, name, metadata_only=True)))


def _without_placement(spec: RayServiceSpec) -> RayServiceSpec:
    """Kueue adds labels, annotations and a flavor's `nodeSelector` to each pod template."""
    copy = spec.model_copy(deep=True)
    for group in copy.ray_cluster_config.groups:
        group.template.pop("metadata", None)
        group.pod_spec.pop("nodeSelector", None)
    return copy
