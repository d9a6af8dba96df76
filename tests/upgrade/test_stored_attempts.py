"""Failed attempts that a release has recorded still count, and still say why they failed."""

from datetime import datetime

from metaray.kube.kinds import RAY_CLUSTER, RAY_JOB
from tests.upgrade import stored
from tests.upgrade.statuses import losses
from tests.upgrade.worlds import WORLDS, only, stories, upgraded
from tests.world.endings import exits, is_evicted


def counts(run):
    return run.outcome[0], run.status["attempt"], run.status["failed"], run.status.get("ignoredFailures", 0)


def endings(run):
    return [(attempt.get("cause"), attempt.get("exitCode")) for attempt in run.status["attempts"]]


@stories("job/running/after-two-failures")
def test_counted_and_ignored_failures_are_kept_apart(story):
    world = upgraded(story)
    run = only(world, RAY_JOB)
    assert counts(run) == ("Running", 3, 1, 1)
    is_evicted(world, world.head)
    world.run(90)
    assert counts(run) == ("Running", 4, 1, 2)
    exits(run, 4, "")
    assert counts(run) == ("Failed", 4, 2, 2)
    assert endings(run) == [("Disrupted", None), ("AppError", 3), ("Disrupted", None), ("AppError", 4)]


@stories("job/finished/failed-twice")
def test_a_job_that_has_failed_keeps_each_cause_and_does_not_run_again(story):
    world = upgraded(story)
    run = only(world, RAY_JOB)
    world.run(600)
    assert (counts(run), run.status["cause"], dict(world.node.submissions)) == (("Failed", 2, 2, 0), "AppError", {})
    last_lines = [attempt["logTail"].splitlines()[-1] for attempt in run.status["attempts"]]
    assert last_lines == ["ValueError: first", "ValueError: second"]


@stories("under-way/between-retries")
def test_a_job_between_retries_waits_out_its_back_off_and_has_one_attempt_left(story):
    world = stored.load(WORLDS[story])
    run = only(world, RAY_JOB)
    recorded = run.status["attempts"]
    world.run(5)
    assert (run.status["cause"], run.status["failed"], world.all(RAY_CLUSTER)) == ("RetryBackOff", 5, [])
    world.run(60)
    *earlier, last = run.status["attempts"]
    waited = datetime.fromisoformat(last["creationTime"]) - datetime.fromisoformat(earlier[-1]["endTime"])
    assert (waited.seconds, counts(run), losses(recorded, earlier)) == (40, ("Running", 6, 5, 0), [])
    exits(run, 3, "", then=600)
    assert (counts(run), list(world.node.submissions.values())) == (("Failed", 6, 6, 0), [1])
