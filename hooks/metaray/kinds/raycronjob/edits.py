"""An edit of `schedule` or `timeZone`. The new schedule has no ticks before it."""

from datetime import datetime

from metaray.api.raycronjob import RayCronJobSpec, RayCronJobStatus
from metaray.kinds.raycronjob.validation import schedule_of
from metaray.kube import kinds
from metaray.kube.json import dig
from metaray.protocol.objects import mappings, time_in
from metaray.reconcile.sync import Sync


def note(sync: Sync, spec: RayCronJobSpec, status: RayCronJobStatus) -> None:
    schedule = f"{spec.schedule.strip()} {schedule_of(spec, sync.settings).zone.key}"
    if status.observed_schedule:
        has_changed = schedule != status.observed_schedule
    else:  # the status is new, was lost, or is from an earlier release
        has_changed = sync.meta.generation > max(status.observed_generation, 1)
    if has_changed:
        status.schedule_change_time = _time_of_the_edit(sync, status)
    status.observed_schedule = schedule


def _time_of_the_edit(sync: Sync, status: RayCronJobStatus) -> datetime:
    """The operator may have been away since. The API server notes when each manager of a field last changed any."""
    if sync.meta.generation == status.observed_generation:  # it is the operator's own zone that has changed
        return sync.stamp
    entries = mappings(dig(sync.get(kinds.RAY_CRON_JOB, sync.meta.name), "metadata", "managedFields"))
    times = [time_in(entry.get("time")) for entry in entries if dig(entry, "fieldsV1", "f:spec")]
    return min(max(filter(None, times), default=sync.stamp), sync.stamp)
