from datetime import timedelta

import pytest

from metaray.kinds.raycronjob import jobs
from metaray.kube import labels
from metaray.kube.kinds import RAY_CRON_JOB, RAY_JOB
from tests.manifests import cronjob, names
from tests.world import Handle

START = 31557600
"""The world's first minute, counted from 1970."""


def started(world):
    return [int(name.removeprefix("cron-")) - START for name in world.written("create", RAY_JOB)]


def end_all(world, outcome="SUCCEEDED"):
    for job in world.all(RAY_JOB):
        if "endTime" not in job["status"]:
            Handle(world, (RAY_JOB.key, job["metadata"]["name"])).end_in_ray(outcome)


def test_each_tick_gets_one_job_on_time_and_a_deleted_one_does_not_return(world):
    cron = world.apply(cronjob())
    assert cron.condition("Ready")["message"] == "The next job starts at 2030-01-01T00:10:00Z"
    world.run(599)
    assert started(world) == []
    world.run(1)
    job = world.one(RAY_JOB)["metadata"]
    assert (job["labels"][labels.CRON_JOB], job["annotations"]["ray.io/cronjob-scheduled-timestamp"]) == (
        "cron",
        "2030-01-01T00:10:00Z",
    )
    assert (cron.status["lastScheduleTime"], [entry["name"] for entry in cron.status["active"]]) == (
        "2030-01-01T00:10:00Z",
        [job["name"]],
    )
    world.delete(world.one(RAY_JOB))
    world.run(700)
    assert started(world) == [10, 20]


def test_after_a_suspension_or_an_outage_only_the_latest_tick_runs(world):
    cron = world.apply(cronjob(suspend=True))
    world.run(3500)
    cron.patch(suspend=False)
    end_all(world)
    world.store.now += timedelta(days=365)
    world.run()
    assert started(world) == [50, 365 * 1440 + 50]


def test_a_tick_past_its_starting_deadline_is_skipped_and_the_status_says_so(world):
    cron = world.apply(cronjob(startingDeadlineSeconds=60))
    world.store.now += timedelta(minutes=12)
    world.run()
    assert (started(world), cron.condition("Ready")["reason"]) == ([], "MissedDeadline")
    world.run(500)
    assert started(world) == [20]


@pytest.mark.parametrize(
    ("policy", "ticks", "left"), [("Allow", [10, 20, 30], 3), ("Forbid", [10], 1), ("Replace", [10, 20, 30], 1)]
)
def test_the_concurrency_policy_decides_about_a_job_that_still_runs(world, policy, ticks, left):
    world.apply(cronjob(concurrencyPolicy=policy))
    world.run(1900)
    assert (started(world), len(world.all(RAY_JOB))) == (ticks, left)
    end_all(world)
    assert started(world)[-1] == 30


def test_forbid_holds_while_the_cache_does_not_show_the_running_job(world):
    world.apply(cronjob("* * * * *", concurrencyPolicy="Forbid"))
    world.lag(RAY_JOB)
    world.run(200)
    assert started(world) == [1]


def test_the_history_keeps_the_newest_of_each_outcome_and_by_default_all(world):
    cron = world.apply(cronjob("* * * * *"))
    for outcome in ("SUCCEEDED", "FAILED", "SUCCEEDED", "FAILED", "SUCCEEDED"):
        world.run(60)
        end_all(world, outcome)
    assert len(world.all(RAY_JOB)) == 5
    cron.patch(successfulJobsHistoryLimit=2, failedJobsHistoryLimit=0)
    assert names(world.all(RAY_JOB)) == [f"cron-{START + 3}", f"cron-{START + 5}"]
    assert ("active" in cron.status, cron.status["lastSuccessfulTime"][:16]) == (False, "2030-01-01T00:05")


def test_a_job_that_asks_for_its_deletion_is_dropped_by_its_cron(world):
    cron = world.apply(cronjob())
    cron.patch(jobTemplate={"deleteAfterJobFinishes": True, "ttlSecondsAfterFinished": 30})
    world.run(600)
    end_all(world)
    world.run(28)
    assert len(world.all(RAY_JOB)) == 1
    world.run(100)
    assert (world.all(RAY_JOB), started(world)) == ([], [10])


def test_no_tick_runs_twice_when_the_status_is_wiped_or_stale(world):
    cron = world.apply(cronjob())
    world.lag(RAY_CRON_JOB)
    world.run(610)
    cron.wipe_status()
    world.run(60)
    assert (started(world), cron.status["lastScheduleTime"]) == ([10], "2030-01-01T00:10:00Z")


def test_a_refused_job_is_named_and_tried_again(world):
    cron = world.apply(cronjob())
    world.store.refusals["RayJob"] = "exceeded quota"
    world.run(620)
    assert "exceeded quota" in cron.condition("Ready")["message"]
    world.store.refusals.clear()
    world.run(20)
    assert started(world) == [10]


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        ({"schedule": "61 * * * *"}, "spec.schedule: has a bad minute"),
        ({"schedule": "TZ=UTC 0 * * * *"}, "spec.schedule: cannot name a time zone"),
        ({"timeZone": "../Mars"}, "spec.timeZone"),
        ({"jobTemplate": {"backoffLimit": -1}}, "spec.jobTemplate.backoffLimit"),
    ],
)
def test_a_bad_spec_is_explained_keeps_its_jobs_and_works_once_corrected(world, edit, complaint):
    cron = world.apply(cronjob())
    world.run(600)
    valid = cron.object["spec"]
    cron.patch(**edit)
    world.run(600)
    assert (complaint in cron.condition("Ready")["message"], len(world.all(RAY_JOB))) == (True, 1)
    cron.change(lambda obj: obj.update(spec=valid))
    assert started(world) == [10, 20]


@pytest.mark.parametrize(
    ("edit", "first"),
    [({"schedule": "5 * * * *"}, 65), ({"timeZone": "Asia/Kolkata"}, 70), ({"schedule": "@every 8m"}, 23)],
)
def test_an_edited_schedule_has_no_tick_before_the_edit(world, edit, first):
    cron = world.apply(cronjob("40 * * * *"))
    world.run(15 * 60)
    cron.patch(**edit)
    world.run((first - 15) * 60 - 2)
    assert started(world) == []
    world.run(3)
    assert started(world) == [first]


def test_a_tick_between_an_edit_and_the_operators_return_runs(world):
    cron = world.apply(cronjob("40 * * * *"))

    def edit(obj):
        obj["spec"]["schedule"] = "5 * * * *"
        obj["metadata"]["managedFields"] = [
            {"time": "2030-01-01T00:00:00Z", "fieldsV1": {"f:spec": {"f:schedule": {}}}}
        ]

    world.store.edit(cron.object, edit)
    world.outage(600)
    assert started(world) == [5]


def test_another_edit_costs_no_tick(world):
    cron = world.apply(cronjob(suspend=True))
    world.run(900)
    cron.patch(suspend=False, concurrencyPolicy="Forbid")
    assert started(world) == [10]


def test_forbid_waits_for_the_driver_of_a_job_that_has_failed(world):
    manifest = cronjob("*/2 * * * *", concurrencyPolicy="Forbid")
    manifest["spec"]["jobTemplate"]["activeDeadlineSeconds"] = 60
    cron = world.apply(manifest)
    world.run(130)
    world.node.runs_helpers = False
    world.run(240)
    assert (started(world), len(cron.status["active"])) == ([2], 1)
    world.node.runs_helpers = True
    world.run(20)
    assert (started(world), len(world.node.running_jobs())) == ([2, 6], 1)


@pytest.mark.parametrize("edit", [{"successfulJobsHistoryLimit": 0}, {}], ids=["history", "expiry"])
def test_old_jobs_go_in_batches_and_a_stale_list_of_them_holds_up_no_tick(world, monkeypatch, edit):
    monkeypatch.setattr(jobs, "BATCH", 2)
    manifest = cronjob("* * * * *", concurrencyPolicy="Forbid")
    manifest["spec"]["jobTemplate"] |= {"shutdownAfterJobFinishes": True, "deleteAfterSeconds": 600}
    cron = world.apply(manifest)
    for _ in range(5):
        world.run(60)
        end_all(world)
    deleted = []
    world.loop.before_applying = lambda: deleted.append(0)
    world.loop.on_delete = lambda parent, child: deleted.append(deleted.pop() + (child["kind"] == "RayJob"))
    stale = world.all(RAY_JOB)
    cron.patch(suspend=True, **edit)
    world.outage(3600)
    world.run(5)
    assert (world.all(RAY_JOB), sum(deleted), max(deleted)) == ([], 5, 2)
    world.loop.frozen[RAY_JOB.key] = stale
    cron.patch(suspend=False)
    assert started(world)[5:] == [65]
