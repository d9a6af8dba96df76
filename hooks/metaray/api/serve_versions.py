"""A RayService's versions: each thing that it has been asked to serve, and how that went."""

from enum import StrEnum

from metaray.api.base import EnvFrom, Int32, Model, Time
from metaray.api.rayjob import FileSource

LISTED = 5
"""How many of the latest versions a service keeps."""


class Outcome(StrEnum):
    DEPLOYING = "Deploying"
    SERVED = "Served"
    FAILED = "Failed"
    ABANDONED = "Abandoned"


class ServeVersion(Model):
    number: Int32
    """Its number, from 1."""
    outcome: str
    """`Deploying`, `Served` once it has had the traffic, `Failed`, or `Abandoned` if the spec changed before that."""
    creation_time: Time
    """When it began."""
    outcome_time: Time | None = None
    """When it got the traffic, failed or was abandoned."""
    cause: str = ""
    """Why it failed: `ApplicationFailed`, `InvalidServeConfig` or `ProgressDeadlineExceeded`."""
    message: str = ""
    """That cause as a sentence, with the application's own error."""
    ray_cluster_name: str = ""
    """The cluster that it was last sent to."""
    working_dir_from: list[FileSource] = []
    """Where its files are kept. These are copies of what the spec named, unless that cannot change."""
    env_from: EnvFrom = []
    """Where its variables are kept, in the same way."""
    hash: str
    """Tells it from another version. It covers the Serve config, the files, the variables and the cluster's spec."""
    config_hash: str = ""
    """The same for the Serve config alone."""
    sources_hash: str = ""
    """Changes when a ConfigMap or a Secret that the spec names is edited."""
    failed_spec_hash: str = ""
    """The whole spec as it was at the failure. The version is not tried again while that stands."""
