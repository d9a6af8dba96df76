import pytest

from metaray.api.default_status import NEW_JOB
from metaray.kube import labels
from metaray.kube.kinds import JOB, POD, RAY_CLUSTER, RAY_JOB, SERVICE
from tests.manifests import cluster, env_of, job, names, template
from tests.world import Handle, World

SUBMITTING = ["K8sJobMode", "HTTPMode", "SidecarMode"]
SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
OWN_COMMAND = {"submitterPodTemplate": template({"restartPolicy": "Never"}, command=["mine"])}


@pytest.mark.parametrize("mode", SUBMITTING)
@pytest.mark.parametrize(
    ("in_ray", "outcome", "counts"),
    [
        ("SUCCEEDED", ("Complete", "SUCCEEDED", None), (1, 0)),
        ("STOPPED", ("Complete", "STOPPED", None), (0, 0)),
        ("FAILED", ("Failed", "FAILED", "AppFailed"), (0, 1)),
    ],
)
def test_a_job_ends_as_it_does_in_ray_and_then_rests(world, mode, in_ray, outcome, counts):
    run = world.apply(job(submissionMode=mode))
    world.run(5)
    assert run.outcome == ("Running", "RUNNING", None)
    for _ in range(2):  # a longer silence would be noted
        world.node.print(run.ray, "one more step\n")
        assert world.writes_during(300) == []
    run.end_in_ray(in_ray, "Ray's words", then=15)
    assert (run.outcome, (run.status["succeeded"], run.status["failed"])) == (outcome, counts)
    assert (run.status["message"], run.condition(outcome[0])["status"]) == ("Ray's words", "True")
    assert list(world.node.submissions.values()) == [1]
    assert len(world.all(JOB)) == (mode == "K8sJobMode")
    assert world.writes_during(3600) == []


def test_the_submitter_starts_when_the_last_worker_is_ready_and_until_then_the_pod_is_named(world):
    world.node.starts_pods = False
    run = world.apply(job(metadata={"labels": {"team": "a", labels.CONTROLLER_UID: "copied"}}))
    world.node.start(world.head)
    world.run(60)
    assert (run.outcome[0], world.all(JOB)) == ("Initializing", [])
    assert names(world.workers)[0] in run.status["message"]
    world.node.start(world.workers[0])
    world.run(0)
    made = world.one(RAY_CLUSTER)["metadata"]
    assert (run.outcome[0], made["labels"]["team"], made["name"]) == ("Running", "a", run.status["rayClusterName"])
    assert run.status["dashboardURL"] == f"{made['name']}-head-svc.team.svc.cluster.local:8265"
    assert world.store.get(SERVICE, "job-head-svc")["spec"]["selector"][labels.CLUSTER] == made["name"]


def test_the_autoscalers_changes_to_a_jobs_cluster_stay(world):
    run = world.apply(job())
    Handle(world, (RAY_CLUSTER.key, run.status["rayClusterName"])).patch_group(replicas=3)
    world.run(60)
    assert len(world.workers) == run.status["rayClusterStatus"]["readyWorkerReplicas"] == 3


def test_each_retry_has_a_new_cluster_that_never_overlaps_the_last(world):
    run = world.apply(job(backoffLimit=1))
    world.node.ends_pods = False
    run.end_in_ray("FAILED", then=10)
    assert (run.outcome, world.all(RAY_CLUSTER)) == (("Retrying", "FAILED", "AppFailed"), [])
    world.node.ends_pods = True
    world.run(2)
    run.end_in_ray("FAILED")
    assert (run.outcome, run.status["failed"]) == (("Failed", "FAILED", "AppFailed"), 2)
    assert len(set(world.written("create", RAY_CLUSTER))) == len(world.node.submissions) == 2


def test_suspension_frees_everything_and_resuming_starts_afresh(world):
    run = world.apply(job(shutdownAfterJobFinishes=True, suspend=True))
    assert (run.outcome[0], world.written("create", RAY_CLUSTER)) == ("Suspended", [])
    run.patch(suspend=False)
    first = run.status["rayClusterName"]
    run.patch(suspend=True)
    world.run(2)
    assert (run.outcome, world.all(POD), world.all(JOB)) == (("Suspended", None, None), [], [])
    assert not run.status.keys() & {"jobId", "rayClusterName", "dashboardURL", "rayClusterStatus"}
    run.patch(suspend=False)
    assert (run.outcome[0], run.status["rayClusterName"] != first) == ("Running", True)


def test_the_active_deadline_fails_a_job_on_time_and_is_not_retried(world):
    run = world.apply(job(activeDeadlineSeconds=100, backoffLimit=2))
    world.run(99)
    assert run.outcome[0] == "Running"
    world.node.runs_helpers = False
    world.run(0.6)
    assert (run.outcome, run.status["failed"]) == (("Failed", "RUNNING", "DeadlineExceeded"), 1)


def test_a_job_that_ended_in_time_keeps_its_outcome_through_an_outage_of_the_operator(world):
    run = world.apply(job(activeDeadlineSeconds=100))
    world.node.end_job(world.node.ray(run.status["rayClusterName"]), run.status["jobId"], "SUCCEEDED")
    world.node.step()
    world.store.now = world.store.now.replace(hour=5)
    world.run()
    assert run.outcome == ("Complete", "SUCCEEDED", None)


@pytest.mark.parametrize(("mode", "starts_pods"), [("K8sJobMode", False), ("InteractiveMode", True)])
def test_the_pre_running_deadline_covers_initializing_and_waiting(world, mode, starts_pods):
    world.node.starts_pods = starts_pods
    run = world.apply(job(submissionMode=mode, preRunningDeadlineSeconds=10))
    world.run(10)
    assert run.outcome == ("Failed", None, "PreRunningDeadlineExceeded")


def test_a_silent_ray_is_reported_and_fails_the_job_only_after_the_limit(world):
    run = world.apply(job())
    world.run(2)
    world.node.answers = False
    world.run(200)
    assert (run.outcome, "no connection" in run.condition("Running")["message"]) == (("Running", "RUNNING", None), True)
    world.node.answers = True
    world.run(20)
    assert "jobStatusCheckFailureStartTime" not in run.status
    world.node.answers = False
    world.run(400)
    assert run.outcome == ("Failed", "STOPPED", "JobStatusCheckTimeoutExceeded")


def test_the_submitters_last_word_gives_the_outcome_where_ray_cannot(world):
    run = world.apply(job())
    world.node.answers = False
    run.end_in_ray("SUCCEEDED")
    assert run.outcome == ("Complete", "SUCCEEDED", None)


def test_a_failed_submitter_fails_the_job_with_its_own_words(world):
    world.node.runs_helpers = False
    run = world.apply(job())
    world.node.end_helper(world.one(JOB), "Failed", {"message": "Ray did not take the job (400)"})
    world.run()
    assert (run.outcome, "(400)" in run.status["message"]) == (("Failed", None, "SubmissionFailed"), True)


def test_a_submitter_that_ends_before_the_job_fails_it_after_thirty_seconds(world):
    run = world.apply(job())
    world.node.end_helper(world.one(JOB))
    world.run(29)
    assert run.outcome[0] == "Running"
    world.run(1)
    assert run.outcome == ("Failed", "STOPPED", "JobDeploymentStatusTransitionGracePeriodExceeded")


def test_a_submitter_that_hangs_after_the_job_is_waited_for_only_so_long(world):
    run = world.apply(job())
    world.node.runs_helpers = False
    run.end_in_ray(then=290)
    assert run.outcome == ("Running", "SUCCEEDED", None)
    world.run(15)
    assert run.outcome == ("Complete", "SUCCEEDED", "JobDeploymentStatusTransitionGracePeriodExceeded")


def test_a_deleted_submitter_is_replaced_by_one_that_only_follows(world):
    run = world.apply(job())
    world.run(2)
    world.delete(world.one(JOB))
    assert '"attach":true' in world.one(JOB)["spec"]["template"]["spec"]["containers"][0]["args"][0]
    run.end_in_ray()
    assert run.outcome[0] == "Complete"


@pytest.mark.parametrize(
    ("mode", "loses_submitter"), [("K8sJobMode", False), ("K8sJobMode", True), ("SidecarMode", False)]
)
def test_a_job_that_is_lost_with_its_head_fails_and_does_not_run_again(world, mode, loses_submitter):
    run = world.apply(job(submissionMode=mode))
    world.run(5)
    if loses_submitter:
        world.node.replace_submitter(world.one(JOB))
    world.delete(world.head)
    world.run(60)
    assert (run.outcome, list(world.node.submissions.values())) == (("Failed", "FAILED", "AppFailed"), [1])
    assert len(world.pods("head")) == (mode != "SidecarMode")


def test_an_interactive_job_waits_for_its_id(world):
    run = world.apply(job(submissionMode="InteractiveMode"))
    assert (run.outcome[0], "spec.jobId" in run.status["message"]) == ("Waiting", True)
    run.patch(jobId="mine")
    world.node.submit(world.node.ray(run.status["rayClusterName"]), "mine")
    run.end_in_ray(then=2)
    assert (run.outcome, world.written("create", JOB)) == (("Complete", "SUCCEEDED", None), [])


@pytest.mark.parametrize("mode", ["SidecarMode", "InteractiveMode"])
def test_a_job_that_ends_before_its_cluster_is_ready_reports_its_true_outcome(world, mode):
    world.node.starts_pods = False
    run = world.apply(job(submissionMode=mode, jobId="early"))
    world.node.start(world.head)
    world.node.submit(world.node.ray(run.status["rayClusterName"]), "early")
    run.end_in_ray(then=5)
    assert run.outcome == ("Complete", "SUCCEEDED", None)


def test_a_job_waits_for_its_selected_cluster_and_is_stopped_there_when_deleted(world):
    run = world.apply(job(**SHARED, shutdownAfterJobFinishes=True))
    assert run.status["message"] == "RayCluster demo does not exist"
    world.apply(cluster())
    world.run(5)
    job_id = run.status["jobId"]
    run.delete()
    world.run(2)
    assert (run.object, world.node.ray("demo").jobs[job_id]["status"], world.all(JOB)) == (None, "STOPPED", [])


def test_a_job_that_cannot_be_stopped_is_deleted_after_a_minute(world):
    world.apply(cluster())
    run = world.apply(job(**SHARED))
    world.node.runs_helpers = False
    run.delete()
    assert "job-stop" in run.condition("Running")["message"]
    world.run(62)
    assert run.object is None


@pytest.mark.parametrize("fields", [{"shutdownAfterJobFinishes": True}, SHARED, {"submissionMode": "HTTPMode"}])
@pytest.mark.parametrize("has_ended", [False, True])
def test_a_job_whose_status_is_wiped_never_runs_again(world, fields, has_ended):
    world.apply(cluster())
    run = world.apply(job(**fields))
    world.run(5)
    if has_ended:
        run.end_in_ray(then=5)
    before = run.outcome, run.status["jobId"], run.status.get("endTime"), names(world.all(POD))
    run.wipe_status()
    world.run(60)
    assert (run.outcome, run.status["jobId"], run.status.get("endTime"), names(world.all(POD))) == before
    assert list(world.node.submissions.values()) == [1]


def test_a_cluster_is_dropped_only_once_the_outcome_is_stored(world):
    run = world.apply(job(shutdownAfterJobFinishes=True))
    world.loop.loses_status_of = [RAY_JOB]
    run.end_in_ray(then=30)
    assert len(world.all(RAY_CLUSTER)) == 1
    world.loop.loses_status_of = ()
    world.run(3)
    assert (run.outcome[0], run.status["succeeded"], world.all(RAY_CLUSTER)) == ("Complete", 1, [])


def test_the_default_submitter_runs_wherever_the_head_does(world):
    inherited = {
        "imagePullSecrets": [{"name": "s"}],
        "securityContext": {"runAsUser": 5},
        "tolerations": [{"key": "k"}],
    }
    world.apply(cluster(headGroupSpec={"template": template(inherited, image="mine:2.61.0")}))
    run = world.apply(job(**SHARED))
    pod = world.one(JOB)["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    assert (inherited.items() <= pod["spec"].items(), container["image"]) == (True, "mine:2.61.0")
    assert (labels.CLUSTER in pod["metadata"]["labels"], pod["metadata"]["labels"]["sidecar.istio.io/inject"]) == (
        False,
        "false",
    )
    assert env_of(container)["RAY_JOB_SUBMISSION_ID"] == run.status["jobId"]
    assert env_of(container)["RAY_AUTH_TOKEN"] == {"secretKeyRef": {"name": "demo", "key": "auth_token"}}


def test_a_users_submitter_keeps_its_command_and_learns_where_ray_is(world):
    run = world.apply(job(**OWN_COMMAND, submitterConfig={"backoffLimit": 0}))
    spec = world.one(JOB)["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    assert (container["command"], spec["backoffLimit"]) == (["mine"], 0)
    assert env_of(container)["RAY_DASHBOARD_ADDRESS"] == run.status["dashboardURL"]


def test_ray_gets_every_field_of_the_job(world):
    manifest = job(
        entrypoint=" echo $HOME $(date) && ls \n",
        runtimeEnvYAML="env_vars: {V: 1.10, ON: yes}\nconfig: {setup_timeout_seconds: 1e2}",
        entrypointNumCpus=0.5,
        entrypointResources='{"disk": 1}',
        jobId="given",
    )
    manifest["spec"]["metadata"] = {"a": "b"}
    world.apply(manifest)
    assert world.node.sent["given"] == {
        "entrypoint": "echo $HOME $(date) && ls",
        "runtime_env": {"env_vars": {"V": "1.10", "ON": "yes"}, "config": {"setup_timeout_seconds": 100}},
        "entrypoint_num_cpus": 0.5,
        "entrypoint_resources": {"disk": 1},
        "metadata": {"a": "b"},
    }


def test_a_refused_submitter_is_named(world):
    world.store.refusals["Job"] = "denied by policy"
    run = world.apply(job())
    world.run(5)
    assert run.status["message"] == 'jobs "job" is forbidden: denied by policy'


def test_a_submitter_pod_that_is_stuck_is_named_with_the_cause(world):
    world.node.runs_helpers = world.node.starts_pods = False
    run = world.apply(job(**SHARED))
    world.apply(cluster())
    world.node.start(world.head)
    world.run(2)
    unplaced = {"type": "PodScheduled", "status": "False", "message": "Insufficient cpu"}
    world.node.add_pod(world.one(JOB), conditions=[unplaced])
    world.run(10)
    assert run.status["message"].endswith(f"{world.one(JOB)['metadata']['uid']} is not scheduled: Insufficient cpu")


def test_a_job_of_another_manager_loses_its_default_condition_and_is_then_left_alone(world):
    theirs = world.apply(job(managedBy="kueue.x-k8s.io/multikueue"))
    assert (theirs.status, world.all(RAY_CLUSTER)) == ({"succeeded": 0, "failed": 0, "observedGeneration": 1}, [])
    theirs.patch(suspend=True)
    assert (theirs.status["observedGeneration"], world.writes_during(60)) == (1, [])


def test_what_another_manager_has_patched_into_the_default_status_stays(world):
    theirs = world.store.create(job(managedBy="kueue.x-k8s.io/multikueue"))
    world.store.write_status(theirs, NEW_JOB | {"jobDeploymentStatus": "Complete", "succeeded": 1})
    world.run()
    expected = {"jobDeploymentStatus": "Complete", "succeeded": 1, "failed": 0, "observedGeneration": 1}
    assert world.one(RAY_JOB)["status"] == expected


def test_a_job_leaves_the_head_service_of_a_cluster_of_its_name_alone(world):
    world.apply(cluster(name="job"))
    run = world.apply(job())
    world.run(30)
    assert world.store.get(SERVICE, "job-head-svc")["spec"]["selector"][labels.CLUSTER] == "job"
    assert (run.outcome[0], run.condition("ChildFailure"), "pendingChild" in run.status) == ("Running", None, False)


@pytest.mark.parametrize("blank", [" ", ","])
def test_a_blank_list_of_namespaces_means_all(blank):
    assert World(watchNamespace=blank).apply(job()).outcome[0] == "Running"
