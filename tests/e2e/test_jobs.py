"""RayJobs on real Ray."""

import pytest

from metaray.kube.kinds import CONFIG_MAP, JOB, POD, RAY_CLUSTER, RAY_JOB, SERVICE_ACCOUNT, Kind
from tests.e2e.kube import until
from tests.manifests import cluster, cluster_spec, group, job, template

TASK = """python -c "import ray; ray.init(); print('answer', ray.get(ray.remote(lambda: 6 * 7).remote()))" """
CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles")
CLIENT = "from ray.job_submission import JobSubmissionClient; client = JobSubmissionClient(); "


def outcome(status):
    return status["jobDeploymentStatus"], status.get("jobStatus"), status.get("reason")


def test_the_example_completes_and_its_output_is_in_the_log(kube):
    kube.apply_example("rayjob")
    assert outcome(kube.finished("hello")) == ("Complete", "SUCCEEDED", None)
    assert kube.kubectl("logs", "job/hello").count("The answer is 42\n") == 1


@pytest.mark.parametrize("fields", [{"authOptions": {"mode": "token"}}, {"rayVersion": None}], ids=["token", "by-tag"])
def test_a_job_runs_and_its_cluster_is_shut_down(kube, fields):
    kube.create(job(entrypoint=TASK, rayClusterSpec=cluster_spec(group(), **fields), shutdownAfterJobFinishes=True))
    assert outcome(kube.finished("job")) == ("Complete", "SUCCEEDED", None)
    until(lambda: not kube.list(RAY_CLUSTER), "the cluster to go")
    assert "answer 42" in kube.kubectl("logs", "job/job")


def test_text_arrives_as_typed(kube):
    entrypoint = """printf '[%s]\\n' "$VERSION" "$AT" '$(HOME) $$ é' "$MINE" && echo "on $RAY_NODE_TYPE_NAME" """
    submitter = template({"restartPolicy": "Never"}, env=[{"name": "MINE", "value": 'a"; exit 3; `b`'}])
    runtime_env = "env_vars:\n  VERSION: 1.10\n  AT: 10:30\n"
    spec = {"runtimeEnvYAML": runtime_env, "submitterPodTemplate": submitter, "rayClusterSpec": cluster_spec()}
    manifest = job(entrypoint=entrypoint, entrypointNumCpus=0.5, **spec)
    manifest["spec"]["metadata"] = {"owner": "$(HOME) `id`"}
    kube.create(manifest)
    status = kube.finished("job")
    assert outcome(status) == ("Complete", "SUCCEEDED", None)
    assert '[1.10]\n[10:30]\n[$(HOME) $$ é]\n[a"; exit 3; `b`]\non headgroup\n' in kube.kubectl("logs", "job/job")
    ask = f"{CLIENT}print(client.get_job_info('{status['jobId']}').metadata)"
    assert "{'owner': '$(HOME) `id`'}" in kube.python_in(kube.heads()[0], ask)


def test_a_failed_job_is_retried_on_a_new_cluster_and_its_submitter_succeeds(kube):
    kube.create(job(entrypoint="echo broken; exit 3", rayClusterSpec=cluster_spec(), backoffLimit=1))
    first = kube.wait(RAY_JOB, "job", attempt=1)["rayClusterName"]
    status = kube.finished("job")
    assert (*outcome(status), status["failed"]) == ("Failed", "FAILED", "AppFailed", 2)
    assert (status["rayClusterName"] != first, "broken" in status["message"]) == (True, True)
    assert kube.status(JOB, "job")["succeeded"] == 1


def test_a_job_survives_its_submitter_is_suspended_and_then_misses_its_deadline(kube):
    kube.create(job(entrypoint="echo begun; sleep 600", rayClusterSpec=cluster_spec(), shutdownAfterJobFinishes=True))
    kube.wait(RAY_JOB, "job", jobStatus="RUNNING")
    (first,) = kube.pods("job-name=job")
    kube.delete(POD, first["metadata"]["name"])
    (second,) = until(lambda: [p for p in kube.pods("job-name=job") if p["status"]["phase"] == "Running"], "a new pod")
    until(lambda: "\nbegun\n" in "\n" + kube.kubectl("logs", second["metadata"]["name"]), "the log, while the job runs")

    kube.patch(RAY_JOB, "job", {"spec": {"suspend": True}})
    kube.wait(RAY_JOB, "job", jobDeploymentStatus="Suspended")
    assert not kube.list(RAY_CLUSTER) + kube.list(JOB)
    kube.patch(RAY_JOB, "job", {"spec": {"suspend": False, "activeDeadlineSeconds": 2}})
    assert outcome(kube.finished("job")) == ("Failed", None, "DeadlineExceeded")


def test_a_job_that_cannot_start_says_why(kube):
    unplaceable = cluster_spec(headGroupSpec={"template": template({"nodeSelector": {"example.com/pool": "none"}})})
    kube.create(job(rayClusterSpec=unplaceable, preRunningDeadlineSeconds=10))
    status = kube.finished("job")
    assert outcome(status) == ("Failed", None, "PreRunningDeadlineExceeded")
    assert "is not scheduled" in status["message"]


@pytest.mark.parametrize("mode", ["HTTPMode", "SidecarMode"])
def test_the_other_modes_submit_and_leave_no_job(kube, mode):
    kube.create(job(entrypoint=TASK, rayClusterSpec=cluster_spec(), submissionMode=mode))
    assert (outcome(kube.finished("job")), kube.list(JOB)) == (("Complete", "SUCCEEDED", None), [])


def test_a_sidecar_job_that_ends_before_its_cluster_is_ready_reports_its_outcome(kube):
    never = group(template=template({"nodeSelector": {"example.com/pool": "none"}}))
    kube.create(job(entrypoint="exit 3", rayClusterSpec=cluster_spec(never), submissionMode="SidecarMode"))
    assert outcome(kube.finished("job")) == ("Failed", "FAILED", "AppFailed")


def test_jobs_share_a_cluster_upload_local_files_and_stop_when_deleted(kube):
    kube.create(cluster())
    kube.create(CONFIG_MAP.new("code", data={"main.py": "print('uploaded' + '!')"}))
    mounts = [{"name": "code", "mountPath": "/code/main.py", "subPath": "main.py"}]
    submitter = template({"volumes": [{"name": "code", "configMap": {"name": "code"}}]}, volumeMounts=mounts)
    shared = {"clusterSelector": {"ray.io/cluster": "demo"}}
    kube.create(
        job(
            "local",
            entrypoint="python main.py",
            runtimeEnvYAML="working_dir: /code",
            submitterPodTemplate=submitter,
            **shared,
        )
    )
    kube.create(job("long", entrypoint="sleep 600", jobId="long", **shared))
    assert outcome(kube.finished("local")) == ("Complete", "SUCCEEDED", None)
    assert "uploaded!" in kube.kubectl("logs", "job/local")

    kube.wait(RAY_JOB, "long", jobStatus="RUNNING")
    kube.delete(RAY_JOB, "long")
    until(lambda: not kube.get(RAY_JOB, "long"), "the job to go", 50)
    ask = f"{CLIENT}print(client.get_job_status('long'))"
    assert kube.python_in(kube.heads()[0], ask).split()[-1] == "STOPPED"


def test_a_job_on_a_cluster_with_kubernetes_token_auth_reports_its_outcome(kube):
    kube.create(SERVICE_ACCOUNT.new("ray"))
    rules = [{"apiGroups": ["ray.io"], "resources": ["rayclusters"], "verbs": ["ray:write"]}]
    kube.call("POST", "/apis/rbac.authorization.k8s.io/v1/clusterroles", CLUSTER_ROLE.new(kube.namespace, rules=rules))
    for role in (kube.namespace, "system:auth-delegator"):
        name = f"{kube.namespace}-{role}"
        kube.kubectl(
            "create", "clusterrolebinding", name, f"--clusterrole={role}", f"--serviceaccount={kube.namespace}:ray"
        )
    own = {"template": template({"serviceAccountName": "ray"})}
    kube.create(cluster(headGroupSpec=own, authOptions={"mode": "token", "enableK8sTokenAuth": True}))
    kube.create(job(entrypoint="echo done", clusterSelector={"ray.io/cluster": "demo"}))
    assert outcome(kube.finished("job")) == ("Complete", "SUCCEEDED", None)
