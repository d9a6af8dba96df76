"""What an optional field can do to a cluster. A feature fills in the parts that it needs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from metaray.api.base import Problem
from metaray.api.causes import Wait
from metaray.api.raycluster import GroupSpec
from metaray.kinds.raycluster.ray_auth import RayAuth
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube.json import Json
from metaray.protocol.request import Controller
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

INSTALL_IT = "Install it, then run `helm upgrade` on metaray"


@dataclass
class RayPod:
    """A group's pod while it is being built."""

    sync: Sync
    cluster: Cluster
    group: GroupSpec
    auth: RayAuth
    json: Json
    grpc_clients: list[Json] = field(default_factory=list)
    """The containers that we added and that talk to Ray's own processes."""
    sidecars: list[Json] = field(default_factory=list)
    """The containers that we added and that read Ray's session directory."""

    @property
    def spec(self) -> Json:
        spec: Json = self.json["spec"]
        return spec

    @property
    def ray(self) -> Json:
        container: Json = self.spec["containers"][0]
        return container

    def add_sidecar(self, container: Json) -> None:
        self.spec["containers"].append(container)
        self.sidecars.append(container)


@dataclass(frozen=True)
class Feature:
    problems: Callable[[Cluster], Iterable[Problem]] = lambda cluster: ()
    """What is wrong with the field. Paths start at the cluster's spec, or with `metadata`."""
    missing_crds: Callable[[Cluster, Controller], Iterable[Problem]] = lambda cluster, controller: ()
    """The same, for kinds that it needs and Metacontroller does not manage here."""
    ignored: Callable[[Cluster], Iterable[Problem]] = lambda cluster: ()
    """What is accepted, but has no effect."""
    children: Callable[[Sync, Draft, Cluster], Wait | None] = lambda sync, draft, cluster: None
    """Asks for its children. No pod is created while it returns something to wait for."""
    configure: Callable[[RayPod], None] = lambda pod: None
    """Edits each pod."""
    head_start_params: Callable[[Cluster], dict[str, str]] = lambda cluster: {}
    """Flags for the head's `ray start`."""


def gate_problems(cluster: Cluster, gate: str, *path: str) -> Iterator[Problem]:
    """For a field that is set."""
    if not cluster.settings.gate(gate):
        yield Problem(path, f"needs the feature gate {gate}")
