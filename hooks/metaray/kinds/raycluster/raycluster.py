"""A RayCluster: its name and spec and the settings together, with the names and ports that follow from them."""

from dataclasses import dataclass
from functools import cached_property

from metaray.api.raycluster import HeadGroupSpec, RayClusterSpec
from metaray.kinds.raycluster import child_names, ray_ports
from metaray.kinds.raycluster.ray_release import RayRelease
from metaray.kube import labels
from metaray.kube.json import dig, json_object
from metaray.protocol.objects import Meta
from metaray.settings import Settings

HTTP, GRPC = "serve", "serve-grpc"
"""The names of the ports of Serve's proxy."""
HTTP_PORT, GRPC_PORT = 8000, 9000


@dataclass(frozen=True)
class Cluster:
    meta: Meta
    spec: RayClusterSpec
    settings: Settings

    @property
    def name(self) -> str:
        return self.meta.name

    @property
    def head(self) -> HeadGroupSpec:
        return self.spec.head_group_spec

    @property
    def origin(self) -> str:
        """The kind that the user applied."""
        kind = self.meta.labels.get(labels.ORIGIN_KIND, "")
        return kind if kind in ("RayJob", "RayService") else "RayCluster"

    @property
    def maker(self) -> str:
        """The kind that has made it, if any. To Ray a pool's cluster is a plain one, so `origin` leaves pools out."""
        kind = self.meta.labels.get(labels.ORIGIN_KIND, "")
        return kind if kind in ("RayJob", "RayService", "RayClusterPool") else ""

    @property
    def labels(self) -> dict[str, str]:
        """The labels that most children share."""
        return {labels.CLUSTER: self.name, labels.APP_NAME: "kuberay", **labels.CREATED_BY_OPERATOR}

    @property
    def passed_annotations(self) -> dict[str, str]:
        """Those of its own that some children get."""
        return labels.passed_down({}, self.meta.annotations)[1]

    def node_labels(self, node_type: str) -> dict[str, str]:
        return {**self.labels, labels.NODE_TYPE: node_type, labels.IDENTIFIER: f"{self.name}-{node_type}"}

    @property
    def head_service_name(self) -> str:
        return dig(self.head.head_service, "metadata", "name") or child_names.head_service(self.name)

    @property
    def head_host(self) -> str:
        return f"{self.head_service_name}.{self.meta.namespace}.svc.{self.settings.cluster_domain}"

    @property
    def head_account(self) -> str:
        """The ServiceAccount that the head's template names."""
        return self.head.pod_spec.get("serviceAccountName") or self.head.pod_spec.get("serviceAccount") or ""

    @property
    def gcs_port(self) -> str:
        return self.head.ray_start_params.get("port", "6379")

    @property
    def dashboard_port(self) -> int:
        return ray_ports.of(self.head, ray_ports.DASHBOARD)

    @property
    def proxy_ports(self) -> dict[str, int]:
        """Where Serve listens, as far as a RayService has noted that."""
        return proxy_ports(self.meta)

    @property
    def workers_have_proxies(self) -> bool:
        """Whether Serve runs its HTTP proxy on workers too."""
        return self.origin == "RayService" and labels.SERVE_PROXY not in self.meta.annotations

    def has_true_annotation(self, annotation: str) -> bool:
        return self.meta.annotations.get(annotation, "").lower() == "true"

    @cached_property
    def declared_release(self) -> RayRelease | None:
        return RayRelease.parse(self.spec.ray_version)

    @cached_property
    def release(self) -> RayRelease | None:
        """Ray's release, from `rayVersion` or else the head's image tag."""
        return self.declared_release or RayRelease.of_image(self.head.ray_container.get("image", ""))

    def declares(self, release: RayRelease) -> bool:
        """Whether `rayVersion` names this release or a later one."""
        return bool(self.declared_release and self.declared_release >= release)

    def runs(self, release: RayRelease) -> bool:
        """Whether Ray is known to be of this release or a later one."""
        return bool(self.release and self.release >= release)


def proxy_ports(cluster: Meta) -> dict[str, int]:
    noted = json_object(cluster.annotations.get(labels.SERVE_PORTS, ""))
    return {name: noted[name] for name in (HTTP, GRPC) if type(noted.get(name)) is int and 0 < noted[name] < 2**16}
