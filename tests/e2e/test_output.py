"""A driver's output is never lost in silence: through a rotation of the log, and through each end of an attempt."""

import re
import time

import pytest

from metaray.kube import labels
from metaray.kube.kinds import CONTROLLER_REVISION, POD, RAY_CLUSTER, RAY_JOB
from tests.e2e.kube import until
from tests.manifests import cluster, cluster_spec, job, template

LONG = """python -c "
import time
for n in range(150_000): print(f'line {n:06} ' + 'x' * 88)
time.sleep(25)
print('result')"
"""
LONG_LINES = [*(f"line {n:06} {'x' * 88}" for n in range(150_000)), "result"]
COUNTING = "seq 3000; sleep 3600"
NUMBERS = [str(number) for number in range(1, 3001)]
QUICK_HEAD = cluster_spec(headGroupSpec={"template": template({"terminationGracePeriodSeconds": 10})})


def submitter(kube):
    (pod,) = kube.pods("job-name=job")
    return pod["metadata"]["name"]


def test_after_a_rotation_it_is_whole_while_ray_lives_and_then_says_what_is_missing(kube, metaray):
    kube.create(cluster())
    kube.create(job(entrypoint=LONG, clusterSelector={labels.CLUSTER: "demo"}))
    code, out, err = metaray("logs", "-f", "job")
    assert (code, out.splitlines() == LONG_LINES, "missing" in err) == (0, True, False)
    assert len(kube.kubectl("logs", submitter(kube)).splitlines()) < len(LONG_LINES), "the kubelet has not rotated it"
    code, out, err = metaray("logs", "job")
    assert (code, out.splitlines() == LONG_LINES, err) == (0, True, "")
    assert metaray("logs", "job", "--tail", "2")[:2] == (0, "".join(f"{line}\n" for line in LONG_LINES[-2:]))

    kube.delete(RAY_CLUSTER, "demo")
    until(lambda: not kube.get(RAY_CLUSTER, "demo"), "the cluster to go")
    code, out, err = metaray("logs", "job")
    lines = out.splitlines()
    missing = int(re.match(r"([\d,]+) lines are missing at the start", err)[1].replace(",", ""))
    assert (code, lines == LONG_LINES[-len(lines) :], len(lines) > 5000) == (3, True, True)
    assert 0 <= missing + len(lines) - len(LONG_LINES) <= 6  # Ray's notes are counted too


def counting(kube, metaray, **fields):
    kube.create(job(entrypoint=COUNTING, rayClusterSpec=QUICK_HEAD, shutdownAfterJobFinishes=True, **fields))
    until(lambda: metaray("logs", "job")[1].splitlines() == NUMBERS, "the output")
    kube.wait(RAY_JOB, "job", jobStatus="RUNNING")


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode", "SidecarMode"])
def test_a_suspended_job_has_its_output_and_that_goes_with_the_job(kube, metaray, mode):
    counting(kube, metaray, submissionMode=mode)
    kube.patch(RAY_JOB, "job", {"spec": {"suspend": True}})
    kube.wait(RAY_JOB, "job", jobDeploymentStatus="Suspended")
    until(lambda: not kube.list(POD), "the pods to go")
    code, out, err = metaray("logs", "job")
    assert (code, out.splitlines(), err) == (0, NUMBERS, "")
    kube.delete(RAY_JOB, "job")
    until(lambda: not kube.list(CONTROLLER_REVISION), "the output to go")


@pytest.mark.parametrize("loss", ["the head is killed", "its node is drained"])
def test_an_attempt_that_loses_its_head_has_its_output(kube, metaray, loss):
    counting(kube, metaray, backoffLimit=1)
    time.sleep(3)  # the submitter's stream lags
    head = kube.heads()[0]["metadata"]["name"]
    if loss == "its node is drained":
        kube.delete(POD, submitter(kube), "gracePeriodSeconds=0")
    kube.delete(POD, head, "gracePeriodSeconds=0" if loss == "the head is killed" else "")
    kube.wait(RAY_JOB, "job", attempt=2)
    code, out, err = metaray("logs", "job", "--attempt", "1")
    assert (code, out.splitlines()) == (0, NUMBERS), err
    assert kube.status(RAY_JOB, "job")["attempts"][0]["logTail"].endswith("3000")
