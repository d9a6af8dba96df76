"""When to repeat something that has failed."""

from datetime import datetime, timedelta

LONGEST_SECONDS = 300


def retry_time(first_try: datetime, last_try: datetime, least_seconds: float) -> datetime:
    """Each wait is as long as all earlier ones together. So the waits double, and no count has to be stored."""
    seconds = min(max((last_try - first_try).total_seconds(), least_seconds), LONGEST_SECONDS)
    return last_try + timedelta(seconds=seconds)
