"""The evidence that `metaray why` prints."""

import json

from metaray.kube.kinds import POD, RAY_JOB
from tests.manifests import cluster, cronjob, job, pool, pooled_job
from tests.world import Handle
from tests.world.endings import exits, is_evicted, traceback
from tests.world.store import key_of


def test_a_failed_job_shows_every_attempt_and_the_whole_traceback(world, metaray):
    run = world.apply(job(failurePolicy={"rules": [{"action": "Ignore", "onCauses": ["Disrupted"]}]}))
    world.run(90)
    head = world.head["metadata"]["name"]
    is_evicted(world, world.head)
    world.run(69)
    exits(run, 1, traceback("KeyError: \x07\x1b[31m'a'"))
    assert metaray("why", "rayjob/job").stdout.partition("\n\n")[2].splitlines() == [
        "Attempt 1: Disrupted, not counted, after 1m30s (starting 0s, submitting 0s, running 1m30s)",
        f"    Pod {head} was evicted (EvictionByEvictionAPI)",
        "",
        "Attempt 2: AppError after 1m10s (starting 0s, submitting 0s, running 1m10s)",
        "    The driver exited with code 1: KeyError:  'a'",
        "    Traceback (most recent call last):",
        '      File "train.py", line 1, in <module>',
        "    KeyError:  'a'",
        "",
        "It has failed (AppError): The driver exited with code 1: KeyError: 'a'; "
        "mend the program, and create the job again.",
    ]
    assert json.loads(metaray("why", "rayjob/job", "-o", "json").stdout)["attempts"] == run.status["attempts"]


def test_a_finished_job_shows_where_the_time_went(world, metaray):
    world.node.starts_pods = False
    run = world.apply(job())
    world.run(20)
    world.node.starts_pods = True
    world.run(100)
    run.end_in_ray()
    assert (
        "Attempt 1: succeeded after 2m (starting 20s, submitting 0s, running 1m40s)" in metaray("why", "job/job").stdout
    )


def test_a_crash_loop_shows_the_containers_last_lines(world, api, metaray):
    world.apply(cluster())
    state = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 127}}}
    world.node.set_status(
        world.head, conditions=[{"type": "Ready", "status": "False"}], containerStatuses=[{"name": "ray", **state}]
    )
    world.run()
    log = f"/api/v1/namespaces/team/pods/{world.head['metadata']['name']}/log"
    api.special[log] = (200, b"bash: ray: command not found \xff\n")
    assert "    bash: ray: command not found \ufffd\n" in metaray("why", "raycluster/demo").stdout
    api.special[log] = (403, {"message": "pods/log is forbidden"})
    assert "pods/log is forbidden" in metaray("why", "raycluster/demo").stdout


def test_a_failing_cron_job_shows_its_jobs_error(world, metaray):
    world.apply(cronjob())
    world.run(605)
    made = world.one(RAY_JOB)
    exits(Handle(world, key_of(made)), 1, traceback("KeyError"))
    *_, evidence, verdict = metaray("why", "raycronjob/cron").stdout.split("\n\n")
    assert "Traceback" in evidence
    assert verdict.startswith(f"Its latest job, {made['metadata']['name']}, has failed (AppError)")
    assert verdict.endswith("mend the program, or the next one may fail too.\n")


def test_a_shared_cluster_and_a_pool_stand_below_their_job_and_are_not_taken_for_its_children(world, metaray):
    world.apply(cluster())
    world.apply(pool(maxClusters=0))
    exits(world.apply(job(clusterSelector={"ray.io/cluster": "demo"})), 1, "KeyError\n")
    world.apply(pooled_job("queued"))
    shared, queued = (metaray("why", f"rayjob/{name}").stdout for name in ("job", "queued"))
    assert ("RayCluster/demo" in shared, "It has failed (AppError)" in shared) == (True, True)
    assert ("RayClusterPool/small" in queued, "maxClusters" in queued.splitlines()[-1]) == (True, True)


def test_the_tree_has_each_state_and_the_verdict_names_the_pod(world, metaray):
    world.node.starts_pods = False
    run = world.apply(job())
    world.node.start(world.head)
    waiting = {"reason": "ImagePullBackOff", "message": "no such \x1b[2Jimage"}
    world.node.set_status(world.workers[0], containerStatuses=[{"name": "ray", "state": {"waiting": waiting}}])
    world.run()
    name, head, worker = run.status["rayClusterName"], *(pod["metadata"]["name"] for pod in world.all(POD))
    assert metaray("why", "rayjob/job").stdout.splitlines() == [
        "RayJob/job  Initializing  ImagePullFailed",
        f"├─ RayCluster/{name}  Not ready, 0 of 1 workers  ImagePullFailed",
        f"│  ├─ Pod/{head}  Ready",
        f"│  ├─ Pod/{worker}  ImagePullBackOff",
        f"│  └─ Service/{name}-head-svc",
        "└─ Service/job-head-svc",
        "",
        f"RayCluster {name} is not ready. Container ray of pod {worker} waits in ImagePullBackOff: no such image; "
        "check the image's name and its pull secrets.",
    ]
