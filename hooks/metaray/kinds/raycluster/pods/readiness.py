"""Pods that run, and that are unready for another reason than that they are starting."""

from datetime import timedelta

from metaray.api.base import timestamp
from metaray.api.causes import Cause, Wait
from metaray.kinds.raycluster.pods import losses
from metaray.protocol.pod import Pod
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_LONGEST_START = timedelta(minutes=10)


def wait_for_unready(sync: Sync, draft: Draft, unready: list[Pod]) -> Wait | None:
    for pod in unready:
        if lost_at := pod.readiness_lost_at:
            why = ", since its node has stopped answering" if losses.has_lost_its_node(pod) else ""
            return Wait(Cause.POD_NOT_READY, f"Pod {pod.name} stopped being ready at {timestamp(lost_at)}{why}")
    for pod in unready:
        since = pod.running_since
        if not since:
            continue
        if sync.now >= since + _LONGEST_START:
            return Wait(Cause.POD_NOT_READY, f"Pod {pod.name} has run since {timestamp(since)}, and is still not ready")
        draft.requeue_at(since + _LONGEST_START)
    return None
