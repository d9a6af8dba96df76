"""What makes a RayCronJob's spec invalid, beyond its schema."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from metaray.api.base import Problem
from metaray.api.raycronjob import RayCronJobSpec
from metaray.cronjob.schedule import Schedule, zone
from metaray.decision.sync import Sync
from metaray.decision.validation import Validator
from metaray.job.validation import spec_problems
from metaray.settings import Settings


def schedule_of(spec: RayCronJobSpec, settings: Settings) -> Schedule:
    return Schedule.parse(spec.schedule, zone(spec.time_zone or settings.time_zone) or ZoneInfo("UTC"))


def _rules(sync: Sync, spec: RayCronJobSpec) -> Iterator[Problem]:
    try:
        schedule_of(spec, sync.settings)
    except ValueError as error:
        yield Problem(("spec", "schedule"), str(error))
    yield from spec_problems(sync, spec.job_template, "spec", "jobTemplate")
    if spec.time_zone is not None and not zone(spec.time_zone):
        yield Problem(("spec", "timeZone"), "must be an IANA time zone, such as Europe/Paris")


VALIDATOR = Validator(RayCronJobSpec, longest_name=36, rules=_rules)
