"""Where a job runs. Each place gives the RayJob that a run starts from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from metaray.clients.kubectl import Kubectl
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.run import cluster_spec, template
from metaray.run.cluster_spec import Size
from metaray.run.errors import BadOption


class Place(ABC):
    @abstractmethod
    def job(self) -> Json:
        """A new RayJob. Its name is empty, or the stem of the name that it will get."""

    def look_up(self, kubectl: Kubectl) -> None:
        """Raises if the place is known not to exist."""
        return


@dataclass(frozen=True)
class _Selected(Place):
    name: str
    kind: ClassVar[Kind]
    label: ClassVar[str]
    option: ClassVar[str]

    def job(self) -> Json:
        _refuse_empty(self.option, self.name)
        return kinds.RAY_JOB.new("", spec={"clusterSelector": {self.label: self.name}})

    def look_up(self, kubectl: Kubectl) -> None:
        """A job would wait for ever for a name that is misspelt. One may use a pool without the right to read it."""
        if kubectl.lacks(self.kind, self.name):
            raise BadOption(self.option, f"there is no {self.kind.name} {self.name}. {self._advice(kubectl)}")

    def _advice(self, kubectl: Kubectl) -> str:
        return f"`{kubectl.line('metaray', 'list')}` shows what there is"


class Pool(_Selected):
    kind, label, option = kinds.RAY_CLUSTER_POOL, labels.POOL, "--pool"

    def _advice(self, kubectl: Kubectl) -> str:
        create = kubectl.line("metaray", "pool", "create", self.name, "--image", "IMAGE")
        return f"`{create}` creates it, and {super()._advice(kubectl)}"


class SharedCluster(_Selected):
    kind, label, option = kinds.RAY_CLUSTER, labels.CLUSTER, "--cluster"


@dataclass(frozen=True)
class NewCluster(Place):
    image: str
    size: Size = field(default_factory=Size)

    def job(self) -> Json:
        return kinds.RAY_JOB.new("", spec={"rayClusterSpec": self.spec()})

    def spec(self) -> Json:
        _refuse_empty("--image", self.image)
        return cluster_spec.of_image(self.image, self.size)


@dataclass(frozen=True)
class Template(Place):
    """Wherever the RayJob in a file runs."""

    path: Path

    def job(self) -> Json:
        _refuse_empty("--filename", str(self.path))
        return template.read_job(self.path)


def _refuse_empty(option: str, text: str) -> None:
    if not text.strip():
        raise BadOption(option, "cannot be empty")
