"""What the user asks of a service. Whatever is left at its default stays as the service has it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from metaray.run.environment import Environment

Update = Literal["InPlace", "NewCluster"]


@dataclass(frozen=True)
class Cluster:
    """The resources are those of each worker, or of a lone head."""

    image: str | None = None
    workers: int | None = None
    max_workers: int | None = None
    """Above `workers`, it turns Ray's autoscaler on."""
    cpu: str | None = None
    memory: str | None = None
    gpu: int | None = None


@dataclass(frozen=True)
class Request:
    name: str
    import_path: str | None = None
    config: Path | None = None
    """A Serve config, which replaces the service's."""
    template: Path | None = None
    """A RayService. Each field of its spec replaces the service's, and the other fields here go over those."""
    cluster: Cluster = field(default_factory=Cluster)
    environment: Environment = field(default_factory=Environment)
    """The current folder is its default only in a request that names the application."""
    keeps_code: bool = False
    """Leaves the code as it is, even in such a request."""
    unset_variables: tuple[str, ...] = ()
    update: Update | None = None
    deadline_seconds: int | None = None
    retries_failed_version: bool = False
    """Whether a version that has failed is tried again, although nothing has changed."""
    namespace: str | None = None
