"""Why Volcano has not placed a gang. It gives its reason on a pod, in an Event of the PodGroup, or not at all."""

from datetime import timedelta

from metaray.api.causes import Cause, Wait
from metaray.kube import kinds
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod
from metaray.reconcile.draft import Draft
from metaray.reconcile.facts import List
from metaray.reconcile.sync import Sync

_ASSEMBLY = timedelta(seconds=5)
"""Volcano calls a gang unschedulable while its pods are being created, and looks at it again every second."""
_SILENCE = timedelta(seconds=30)
_FASTEST_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 2, 60


def why_unplaced(sync: Sync, draft: Draft, name: str, unplaced: list[Pod]) -> Wait:
    """For the pods of a PodGroup that have no node."""
    placing = Wait(Cause.STARTING, f"Waiting for Volcano to place PodGroup {name}")
    created = max(pod.metadata.creation_timestamp or sync.now for pod in unplaced)
    if sync.now < created + _ASSEMBLY:
        draft.requeue_at(created + _ASSEMBLY)
        return placing
    # Neither an Event nor a job's PodGroup wakes the cluster.
    draft.poll_after(min(max(sync.seconds_since(created) / 4, _FASTEST_POLL_SECONDS), _SLOWEST_POLL_SECONDS))
    group = sync.children.get(kinds.VOLCANO_POD_GROUP, name) or sync.get_object(kinds.VOLCANO_POD_GROUP, name)
    if not group:
        return Wait(Cause.UNSCHEDULABLE, f"PodGroup {name} does not exist, so Volcano places none of its pods")
    queue, stuck = group.spec.get("queue", "default"), _verdict_on_pods(unplaced)
    if not stuck and sync.now < created + _SILENCE:
        return placing
    if not stuck:
        advice = f"Check that its scheduler runs, and that queue {queue} exists"
        return Wait(Cause.UNSCHEDULABLE, f"Volcano has not looked at pod {unplaced[0].name}. {advice}")
    if group.status.get("phase") != "Pending":
        lack = f"Volcano has no room for all of PodGroup {name}, on the nodes or in queue {queue}"
        return Wait(Cause.UNSCHEDULABLE, lack).because(stuck)
    refusal = f"Volcano has not admitted PodGroup {name} to queue {queue}"
    if reason := _why_not_admitted(sync, group):
        return Wait(Cause.UNSCHEDULABLE, f"{refusal}: {reason}")
    return Wait(Cause.UNSCHEDULABLE, f"{refusal}, and gives no reason. Check that the queue is open")


def _verdict_on_pods(unplaced: list[Pod]) -> Wait | None:
    """A pod that would fit has the reason `Schedulable`, and only waits for the others."""
    judged = [pod for pod in unplaced if pod.stuck]
    unfit = [pod for pod in judged if pod.finds_no_node]
    return (unfit or judged)[0].stuck if judged else None


def _why_not_admitted(sync: Sync, group: Object) -> str:
    """Only an Event says that. The Warnings of the same reason merely count the pods."""
    selector = f"involvedObject.uid={group.metadata.uid},reason=Unschedulable,type=Normal"
    events = sync.facts.ask(List(kinds.EVENT, sync.meta.namespace, fields=selector))
    latest = max(events, key=lambda event: event.get("lastTimestamp") or "", default={})
    return str(latest.get("message", ""))
