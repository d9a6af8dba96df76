"""Which failures are tried again, and how soon."""

from datetime import datetime
from itertools import pairwise

import pytest

from metaray.kube import labels
from metaray.kube.kinds import RAY_JOB
from tests.manifests import cluster, cluster_spec, cronjob, job
from tests.world import Handle
from tests.world.endings import exits, is_evicted
from tests.world.outsiders import write_back_typed
from tests.world.store import key_of

RULES = [
    {"action": "Ignore", "onCauses": ["Disrupted"]},
    {"action": "FailJob", "onCauses": ["RuntimeEnvFailed"]},
    {"action": "FailJob", "onExitCodes": [2]},
]
PLACES = [
    {"submissionMode": "K8sJobMode"},
    {"submissionMode": "HTTPMode"},
    {"submissionMode": "SidecarMode"},
    {"clusterSelector": {labels.CLUSTER: "demo"}},
]


def running(world, rules=RULES, policy=None, **fields):
    if "clusterSelector" in fields:
        world.apply(cluster())
    run = world.apply(job(failurePolicy={"rules": rules, **(policy or {})}, **fields))
    world.run(5)
    return run


def counts(run):
    return run.outcome[0], run.status["attempt"], run.status["failed"], run.status.get("ignoredFailures", 0)


@pytest.mark.parametrize("place", PLACES)
def test_a_disruption_is_not_counted_and_needs_no_backoff_limit(world, place):
    run = running(world, **place)
    assert world.node.sent[run.status["jobId"]]["runtime_env"]["env_vars"] == {"METARAY_JOB_ATTEMPT": "1"}
    is_evicted(world, world.head)
    world.run(30)
    assert (counts(run), run.status["attempts"][0]["ignored"]) == (("Running", 2, 0, 1), True)
    exits(run, 1, "")
    assert counts(run) == ("Failed", 2, 1, 1)


@pytest.mark.parametrize("place", PLACES)
def test_a_hopeless_failure_ends_the_job_whatever_the_limit(world, place):
    run = running(world, backoffLimit=5, **place)
    exits(run, 1, "")
    run.end_in_ray("FAILED", "runtime_env setup failed: no", then=12)
    assert counts(run) == ("Failed", 2, 2, 0)


def test_the_first_rule_that_matches_in_full_decides(world):
    both = {"action": "FailJob", "onCauses": ["OutOfMemory"], "onExitCodes": [2]}
    run = running(world, [both, {"action": "Count", "onExitCodes": [2]}, *RULES], backoffLimit=1)
    exits(run, 2, "")
    assert counts(run) == ("Running", 2, 1, 0)


def test_ignoring_has_a_limit_and_the_waits_grow(world):
    run = running(world, [{"action": "Ignore", "onExitCodes": [75]}], {"ignoreLimit": 5}, rayClusterSpec=cluster_spec())
    causes = set()
    while run.outcome[0] != "Failed":
        if run.outcome[1] == "RUNNING":
            exits(run, 75, "", then=0)
        causes.add(run.status.get("cause"))
        world.run(1)
    times = [[datetime.fromisoformat(a[key]) for key in ("creationTime", "endTime")] for a in run.status["attempts"]]
    assert [(later[0] - earlier[1]).seconds for earlier, later in pairwise(times)] == [0, 5, 10, 20, 40]
    assert (counts(run), "RetryBackOff" in causes) == (("Failed", 6, 1, 5), True)


def test_a_job_that_waits_to_retry_can_be_suspended(world):
    run = running(world, backoffLimit=9, shutdownAfterJobFinishes=True)
    exits(run, 1, "")
    exits(run, 1, "", then=1)
    assert (run.outcome[:2], run.status["cause"]) == (("Retrying", None), "RetryBackOff")
    run.patch(suspend=True)
    assert run.outcome[0] == "Suspended"


def test_a_rule_can_retry_what_is_otherwise_final(world):
    run = running(world, [{"action": "Ignore", "onCauses": ["DeadlineExceeded", "Stopped"]}], activeDeadlineSeconds=30)
    world.run(30)
    run.end_in_ray("STOPPED", then=10)
    assert counts(run) == ("Running", 3, 0, 2)


def test_the_count_of_ignored_failures_survives_a_typed_client(world):
    policy = "{failurePolicy: {ignoreLimit: 1, rules: [{action: Ignore, onExitCodes: [1]}]}}"
    run = world.apply(job(metadata={"annotations": {labels.SPEC: policy}}))
    exits(run, 1, "")
    run.change(lambda obj: (write_back_typed(obj), [obj["status"].pop(k, 0) for k in ("attempts", "ignoredFailures")]))
    exits(run, 1, "")
    assert counts(run) == ("Failed", 2, 1, 1)


def test_a_cron_jobs_jobs_follow_the_policy_and_it_shows_their_outcome(world):
    manifest = cronjob(failedJobsHistoryLimit=0)
    manifest["spec"]["jobTemplate"] |= {"backoffLimit": 3, "failurePolicy": {"rules": RULES}}
    cron = world.apply(manifest)
    world.run(605)
    made = world.one(RAY_JOB)
    exits(Handle(world, key_of(made)), 2, "usage: train")
    outcome = {
        "jobName": made["metadata"]["name"],
        "state": "Failed",
        "cause": "AppError",
        "scheduleTime": "2030-01-01T00:10:00Z",
    }
    assert cron.status["lastOutcome"] == outcome | {"message": "The driver exited with code 2: usage: train"}
    assert (world.all(RAY_JOB), cron.status["cause"], cron.status["nextScheduleTime"]) == (
        [],
        "AppError",
        "2030-01-01T00:20:00Z",
    )


@pytest.mark.parametrize(
    ("rule", "fields", "complaint"),
    [
        ({"action": "Ignore"}, {}, "rules[0]: needs onCauses or onExitCodes"),
        ({"action": "Count", "onCauses": ["OOM"]}, {}, "rules[0].onCauses: must be some of AppError"),
        ({"action": "Count", "onExitCodes": [0]}, {}, "rules[0].onExitCodes: must be from 1 to 255"),
        (RULES[0], {"submissionMode": "InteractiveMode"}, "rules[0].action: cannot be Ignore in InteractiveMode"),
    ],
)
def test_a_bad_rule_is_named(world, rule, fields, complaint):
    assert f"spec.failurePolicy.{complaint}" in running(world, [rule], **fields).status["message"]
