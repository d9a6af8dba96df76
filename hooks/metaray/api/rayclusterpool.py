"""RayClusterPool: clusters that are started ahead, each for one attempt of one job."""

from typing import Annotated

from pydantic import Field

from metaray.api.base import Crd, Int32, Int64, Model, ParentStatus, Stored, Strings, Time
from metaray.api.raycluster import RayClusterSpec

MAX_SPARE = 1000
FRONT = 10
"""How many queued jobs know their exact position."""


class RayClusterPoolSpec(Model):
    ray_cluster_spec: RayClusterSpec
    """Each cluster. An edit replaces the spares, and leaves the clusters in use alone."""
    runtime_env_yaml: str = Field("", alias="runtimeEnvYAML")
    """Ray's runtime environment, as YAML. Each spare builds it on every node before it is ready, and a job gets each
    field that it does not set itself. An edit replaces the spares."""
    spare: Annotated[Int32, Stored, Crd(minimum=0, maximum=MAX_SPARE)] = 1
    """How many ready clusters wait for a job. `kubectl scale` sets it."""
    max_clusters: Annotated[Int32 | None, Crd(minimum=0)] = None
    """The most clusters, spares and those in use together. Unset, there is no limit."""
    idle_timeout_seconds: Annotated[Int32 | None, Crd(minimum=0)] = None
    """After this long with no job, the spares go until the next job comes. Unset, they stay."""


class QueuedJob(Model):
    position: Int32
    """Its place in the queue, from 1."""
    name: str
    """The RayJob."""
    creation_time: Time
    """When it was created. Of the jobs with one priority, the oldest is served first."""
    priority: Int32 = 0
    """Its priority. The highest is served first."""


class RayClusterPoolStatus(ParentStatus):
    spare: Int32 = 0
    """The clusters that no job holds, ready or not."""
    ready: Int32 = 0
    """The spares that are ready."""
    in_use: Int32 = 0
    """The clusters that jobs hold."""
    queued: Int32 = 0
    """The jobs that wait for a cluster."""
    queue: list[QueuedJob] = []
    """The first ten of them, and those at the positions 20, 50, 100 and so on."""
    holders: Annotated[Strings, Crd(x_map_type="atomic")] = {}
    """The job that holds each cluster in use."""
    idle_since: Time | None = None
    """Since when no job has waited or held a cluster."""
    replacements: Int32 = 0
    """How many times in a row spares were replaced because they did not become ready."""
    last_serial: Int64 | None = None
    """The highest serial behind a cluster's name so far. None is used again."""
    selector: str = ""
    """The label of the pool's clusters, for the `scale` subresource."""
