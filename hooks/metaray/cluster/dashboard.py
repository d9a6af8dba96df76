"""A running cluster as its owner or user sees it, and GETs to its dashboard."""

from dataclasses import dataclass
from urllib.parse import quote

from metaray.api.raycluster import RayClusterSpec, RayClusterStatus
from metaray.cluster import auth_options, services
from metaray.cluster.auth_options import Access
from metaray.cluster.view import Cluster
from metaray.decision.facts import AskRay, RayReply
from metaray.decision.sync import Sync, read_spec
from metaray.kube import kinds
from metaray.protocol.objects import Object


@dataclass(frozen=True)
class Running:
    """A RayCluster object that exists."""

    cluster: Cluster
    status: RayClusterStatus

    @classmethod
    def of(cls, sync: Sync, found: Object | None) -> "Running | None":
        spec = read_spec(RayClusterSpec, found.spec)[0] if found else None
        if not found or not spec or not spec.head_group_spec.containers:
            return None
        meta = found.metadata.model_copy(update={"namespace": sync.meta.namespace})
        return cls(Cluster(meta, spec, sync.settings), RayClusterStatus.salvage(found.status))

    @property
    def name(self) -> str:
        return self.cluster.name

    @property
    def is_ready(self) -> bool:
        return self.status.state == "ready" and not self.cluster.meta.is_terminating

    @property
    def head_is_ready(self) -> bool:
        return self.status.holds("HeadPodReady")

    @property
    def dashboard_port(self) -> int | None:
        """Its port on the head Service. A headless Service leads to every port, listed or not."""
        spec = services.head_service(self.cluster)["spec"]
        listed = {port.get("name"): port["port"] for port in spec["ports"]}
        if spec.get("clusterIP") == "None":
            return services.head_ports(self.cluster).get("dashboard", self.cluster.dashboard_port)
        by_number = self.cluster.dashboard_port if self.cluster.dashboard_port in listed.values() else None
        port: int | None = listed.get("dashboard", by_number)
        return port

    @property
    def dashboard_address(self) -> str:
        return f"{self.cluster.head_host}:{self.dashboard_port}" if self.dashboard_port else ""

    def access(self, sync: Sync) -> Access:
        return auth_options.live_access(sync, self.cluster, self.status.head.pod_name)


def ask(sync: Sync, cluster_name: str, *path: str) -> RayReply:
    """GETs from a cluster's dashboard. The address and the token come from live objects, never from the request."""
    live = Running.of(sync, sync.get_object(kinds.RAY_CLUSTER, cluster_name))
    if not live or not live.status.head.pod_name or not (port := live.dashboard_port):
        return RayReply(error=f"RayCluster {cluster_name} has no head to ask")
    access = live.access(sync)
    if access.is_delegated:  # Ray would take our own Kubernetes token, which is not for a user's pod to see
        return RayReply(error=DELEGATED)
    where = (
        sync.meta.namespace,
        live.cluster.head_service_name,
        port,
        "/".join(quote(part, safe="") for part in path),
    )
    token = access.token(sync)
    reply = sync.facts.ask(AskRay(*where, token))
    # Where Ray's version is unknown we supply a token in any case, and a Ray without auth refuses it.
    return sync.facts.ask(AskRay(*where)) if token and reply.code == 401 else reply


DELEGATED = "the cluster checks callers with Kubernetes, so only its submitter can read the job"
