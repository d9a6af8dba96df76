"""What an attempt needs of whoever submits it. The methods stand in the order of their use."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar

from metaray.api.base import Problem
from metaray.api.rayjob import RayJobSpec
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.rayjob.submission import local_files
from metaray.kube.json import Json
from metaray.protocol.objects import Object
from metaray.reconcile.facts import RayReply

if TYPE_CHECKING:
    from metaray.kinds.rayjob.rayjob import RayJob


@dataclass(frozen=True)
class SubmitterEnd:
    has_failed: bool
    at: datetime
    cause: str


class Submitter:
    is_the_user: ClassVar[bool] = False
    """Whether the user submits, and reports the job's id in the spec."""
    follows_the_job: ClassVar[bool] = False
    """Whether it runs until the job ends, prints its output, and reports its outcome."""
    is_in_the_head: ClassVar[bool] = False
    """Whether it is a container of the head's pod. It then goes with that pod, and its exit sends us no event."""

    def __init__(self, rayjob: "RayJob") -> None:
        self.rayjob = rayjob

    # The spec

    @staticmethod
    def problems(spec: RayJobSpec) -> Iterator[Problem]:
        yield from ()

    @staticmethod
    def suspension_problems(spec: RayJobSpec) -> Iterator[Problem]:
        """What would be wrong with `suspend: true`."""
        yield from ()

    @staticmethod
    def runs_our_program(spec: RayJobSpec) -> bool:
        return True

    @staticmethod
    def doubt_about(spec: RayJobSpec, local_path: str) -> str:
        """Why a path in the runtime environment may not reach Ray, as a clause. It is empty where there is no doubt."""
        return local_files.doubt_about(spec, local_path)

    # The cluster

    def pod_spec(self) -> Json | None:
        """Its own pod, as a scheduler has to know it."""
        return None

    def add_to_head(self, cluster: Cluster, head_pod_spec: Json) -> None:
        return

    # The start

    def job_id(self) -> str:
        """The id under which it sends the job."""
        return self.rayjob.status.job_id

    def has_begun(self) -> bool:
        """Whether the job is on its way to Ray, as far as that shows without asking Ray."""
        return False

    def may_have_sent(self) -> bool:
        """For an attempt that is still `Initializing`."""
        return True

    def may_send_early(self) -> bool:
        """Whether the job can reach Ray before the cluster is ready."""
        return False

    def prepare(self) -> None:
        """While the cluster is not ready."""
        return

    def start(self) -> None:
        """Once the cluster is ready."""
        self.rayjob.hand_to_ray()

    # The run

    @property
    def job(self) -> Object | None:
        """The attempt's submitter Job."""
        return None

    @property
    def has_own_command(self) -> bool:
        """Whether a program of the user's submits, in a pod of ours."""
        return False

    def end(self) -> SubmitterEnd | None:
        return None

    def termination_message(self) -> Json:
        """What it has left, once it has ended."""
        return {}

    def speaks_for_the_job(self) -> bool:
        """Whether its failure fails a job that has reached Ray."""
        return True

    def drop_if_done(self) -> None:
        """Each time that Ray has been asked."""
        return

    def keep_going(self, reply: RayReply) -> None:
        """For a job that has neither ended nor failed."""
        return

    def is_at_work(self) -> bool:
        """For a job that has ended in Ray: whether it still prints the output."""
        return False

    # The end

    def may_still_send(self, cluster: ObservedCluster) -> bool:
        """For an attempt that is over before its own cluster has come up."""
        return not cluster.head_is_ready

    def printing_containers(self) -> list[tuple[str, str]]:
        """Each pod that has printed the output, oldest first, with its container."""
        return []

    def withdraw(self) -> None:
        """For a job that has finished: sees to it that nothing sends it again."""
        return
