"""The order of a pool's queue."""

from datetime import datetime

from metaray.api.base import INT32_MAX
from metaray.kube import labels
from metaray.protocol.objects import Meta


def priority_of(job: Meta) -> int:
    """A value that the decorator cannot have written counts for nothing, until it is replaced."""
    try:
        priority = int(job.annotations.get(labels.QUEUE_PRIORITY, "0"))
    except ValueError:
        return 0
    return priority if -INT32_MAX - 1 <= priority <= INT32_MAX else 0


def rank(priority: int, creation_time: datetime, name: str) -> tuple[int, datetime, str]:
    """The job with the lowest is served first."""
    return -priority, creation_time, name
