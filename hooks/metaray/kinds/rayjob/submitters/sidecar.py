"""`SidecarMode`: a container of the head's pod submits the job, and follows it."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.rayjob import RayJobSpec
from metaray.kinds.raycluster import room
from metaray.kinds.raycluster.features import auth_options
from metaray.kinds.raycluster.helpers import helper_jobs, helper_pods
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.rayjob.rayjob import has_lost_its_head
from metaray.kinds.rayjob.submitters import container
from metaray.kinds.rayjob.submitters.base import Submitter, SubmitterEnd
from metaray.kube import kinds, labels
from metaray.kube.containers import named
from metaray.kube.json import Json, dig
from metaray.protocol.objects import time_in

_RESTARTS = 2


class SidecarSubmitter(Submitter):
    follows_the_job = True
    is_in_the_head = True

    @staticmethod
    def problems(spec: RayJobSpec) -> Iterator[Problem]:
        if labels.POOL in spec.cluster_selector:
            why = "the submitter would have to be in the head's pod, and a pool's head is running already"
            yield Problem(("clusterSelector",), f"cannot name a pool in SidecarMode: {why}")
        is_set = {
            "submitterPodTemplate": spec.submitter_pod_template is not None,
            "submitterConfig": spec.submitter_config is not None,
            "clusterSelector": spec.shares_a_cluster,
        }
        for field in is_set:
            if is_set[field]:
                yield Problem((field,), "is not allowed in SidecarMode")
        head = spec.ray_cluster_spec.head_group_spec.pod_spec if spec.ray_cluster_spec else {}
        if head.get("restartPolicy", "Never") != "Never":
            path = ("rayClusterSpec", "headGroupSpec", "template", "spec", "restartPolicy")
            yield Problem(path, "must be Never in SidecarMode")

    def add_to_head(self, cluster: Cluster, head_pod_spec: Json) -> None:
        rayjob, address = self.rayjob, f"127.0.0.1:{cluster.dashboard_port}"
        sidecar = helper_jobs.container_like_head(rayjob.sync, cluster, container.NAME, room.SUBMITTER)
        inputs = container.mount_inputs(rayjob, head_pod_spec, sidecar)
        container.set_command(rayjob, cluster, sidecar, address, {"follow": True, **inputs})
        container.add_environment(rayjob, sidecar, address)
        auth_options.planned_auth(cluster, sync=rayjob.sync).grant(head_pod_spec, sidecar)
        if self._may_restart:
            sidecar["restartPolicy"] = "OnFailure"
        head_pod_spec["containers"].append(sidecar)
        head_pod_spec["restartPolicy"] = "Never"

    def has_begun(self) -> bool:
        if not self.rayjob.status.job_id or not self.rayjob.cluster:
            return False
        return bool(self.end()) or has_lost_its_head(self.rayjob.cluster)

    def may_send_early(self) -> bool:
        return bool(self.rayjob.status.job_id)

    def end(self) -> SubmitterEnd | None:
        state = self._final_state()
        if not state:
            return None
        code, at = state.get("exitCode"), time_in(state.get("finishedAt")) or self.rayjob.sync.now
        return SubmitterEnd(bool(code), at, f"The head's container {container.NAME} exited with {code}")

    def termination_message(self) -> Json:
        return helper_pods.message_in(self._final_state() or {})

    def is_at_work(self) -> bool:
        return bool(self._head_pod())

    def may_still_send(self, cluster: ObservedCluster) -> bool:
        """It cannot be called off."""
        return not self.end()

    def printing_containers(self) -> list[tuple[str, str]]:
        return [(self._head_name, container.NAME)] if self._head_name else []

    @property
    def _may_restart(self) -> bool:
        return self.rayjob.sync.settings.gate("SidecarSubmitterRestart")

    @property
    def _head_name(self) -> str:
        return self.rayjob.cluster.status.head.pod_name if self.rayjob.cluster else ""

    def _head_pod(self) -> Json | None:
        return self.rayjob.sync.get(kinds.POD, self._head_name) if self._head_name else None

    def _final_state(self) -> Json | None:
        """How the container has ended, unless it will be restarted."""
        status = named(dig(self._head_pod(), "status", "containerStatuses") or [], container.NAME) or {}
        state: Json | None = dig(status, "state", "terminated")
        has_succeeded = state and not state.get("exitCode")
        if has_succeeded or not self._may_restart:
            return state
        if status.get("restartCount", 0) < _RESTARTS:
            return None
        return state or dig(status, "lastState", "terminated")
