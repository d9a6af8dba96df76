from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaray.kinds.raycronjob.schedule import Schedule

NEW_YORK = ZoneInfo("America/New_York")


def ticks(text, count, after="2030-01-01T00:00", zone="UTC"):
    schedule, moment, found = Schedule.parse(text, ZoneInfo(zone)), datetime.fromisoformat(after + "Z"), []
    for _ in range(count):
        moment = schedule.next(moment)
        found.append(f"{moment:%m-%d %H:%M}")
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@hourly", ["01-01 01:00", "01-01 02:00"]),
        ("@weekly", ["01-06 00:00", "01-13 00:00"]),
        ("@every 1h30m", ["01-01 01:30", "01-01 03:00"]),
        ("0 0 ? feb Mon", ["02-04 00:00", "02-11 00:00"]),
        ("5/40 0 * * *", ["01-01 00:05", "01-01 00:45"]),
        ("0 0 13 * FRI", ["01-04 00:00", "01-11 00:00", "01-13 00:00"]),
        ("0 0 */10 * 1", ["01-07 00:00", "01-11 00:00", "01-14 00:00"]),
        ("0 0 */1 * 1", ["01-07 00:00", "01-14 00:00"]),
        ("0 0 * * 1/3", ["01-03 00:00", "01-07 00:00", "01-10 00:00"]),
        (" 0\t12  * * * ", ["01-01 12:00"]),
    ],
)
def test_the_dialect_is_kubernetes(text, expected):
    assert ticks(text, len(expected)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "* * * *",
        "* * * * * *",
        "0 0 L * *",
        "0 0 * * 1#2",
        "*/0 * * * *",
        "@every",
        "@every 5",
        "@reboot",
        "0 0 30 2 *",
        "5-1 * * * *",
    ],
)
def test_what_kubernetes_would_not_run_is_refused(text):
    with pytest.raises(ValueError, match=r"must|has a|needs"):
        Schedule.parse(text, NEW_YORK)


def test_a_time_of_day_runs_once_when_the_clock_repeats_it_and_once_when_it_skips_it():
    assert ticks("30 1 * * *", 2, "2030-11-03T00:00", "America/New_York") == ["11-03 05:30", "11-04 06:30"]
    assert ticks("30 2 * * *", 2, "2030-03-10T00:00", "America/New_York") == ["03-10 07:00", "03-11 06:30"]
    assert ticks("0 * * * *", 3, "2030-11-03T04:30", "America/New_York") == [
        "11-03 05:00",
        "11-03 06:00",
        "11-03 07:00",
    ]


@given(
    st.sampled_from(["30 1 * * *", "15,45 1,2 * * *", "*/20 * * * *", "0 */2 * * *", "*/30 1 * * *", "@every 50m"]),
    st.sampled_from([datetime(2030, 11, 3, tzinfo=UTC), datetime(2030, 3, 10, tzinfo=UTC)]),
    st.integers(0, 600),
)
def test_the_latest_tick_is_the_last_of_those_in_turn_across_a_change_of_the_clock(text, start, minutes):
    schedule, until, last = Schedule.parse(text, NEW_YORK), start + timedelta(minutes=minutes), start
    while (tick := schedule.next(last)) <= until:
        last = tick
    assert schedule.latest(start, until) == (None if last == start else last)


@given(st.lists(st.text("0123456789*?/-,monJAN@", min_size=1, max_size=6), min_size=5, max_size=5))
def test_any_text_is_a_schedule_or_a_value_error(fields):
    start = datetime(2030, 1, 1, tzinfo=UTC)
    schedule = None
    with suppress(ValueError):
        schedule = Schedule.parse(" ".join(fields), NEW_YORK)
    assert not schedule or schedule.next(start) > start
