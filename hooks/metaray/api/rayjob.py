"""RayJob: one run of a driver, on a cluster of its own or a shared one."""

from enum import StrEnum
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from metaray.api.attempts import Attempt, FailurePolicy
from metaray.api.base import Added, Crd, EnvFrom, Int32, Kube, ManagedBy, Model, ParentStatus, Stored, Strings, Time
from metaray.api.download import Download
from metaray.api.raycluster import RayClusterSpec, RayClusterStatus
from metaray.kube import labels
from metaray.kube.json import Json

Policy = Literal["DeleteCluster", "DeleteWorkers", "DeleteSelf", "DeleteNone"]

ACTIVE_IN_RAY = ("PENDING", "RUNNING")
FINAL_IN_RAY = ("SUCCEEDED", "FAILED", "STOPPED")

STOPPING, SAVING_OUTPUT = "Stopping", "SavingOutput"
"""The conditions of an attempt that is over: its driver has yet to be stopped, and its output to be saved."""


class Mode(StrEnum):
    K8S_JOB = "K8sJobMode"
    HTTP = "HTTPMode"
    INTERACTIVE = "InteractiveMode"
    SIDECAR = "SidecarMode"


class State(StrEnum):
    """The values of `jobDeploymentStatus`. Tools such as Flyte fail on any other."""

    NEW = ""
    INITIALIZING = "Initializing"
    WAITING = "Waiting"
    RUNNING = "Running"
    SUSPENDING = "Suspending"
    SUSPENDED = "Suspended"
    RETRYING = "Retrying"
    COMPLETE = "Complete"
    FAILED = "Failed"
    VALIDATION_FAILED = "ValidationFailed"


ENDING = (State.SUSPENDING, State.RETRYING)
"""The states in which an attempt is over, and another may follow."""


class Reason(StrEnum):
    """The values of `reason`, which are KubeRay's."""

    APP_FAILED = "AppFailed"
    SUBMISSION_FAILED = "SubmissionFailed"
    DEADLINE_EXCEEDED = "DeadlineExceeded"
    PRE_RUNNING_DEADLINE_EXCEEDED = "PreRunningDeadlineExceeded"
    STATUS_CHECK_TIMEOUT = "JobStatusCheckTimeoutExceeded"
    GRACE_PERIOD_EXCEEDED = "JobDeploymentStatusTransitionGracePeriodExceeded"


class OutcomePolicy(Model):
    policy: Policy | None = None
    """What to delete, `ttlSecondsAfterFinished` after the end."""


class DeletionCondition(Model):
    rules: ClassVar[dict[str, str]] = {
        "has(self.jobStatus) != has(self.jobDeploymentStatus)": "set exactly one of jobStatus and jobDeploymentStatus"
    }
    job_status: Literal["SUCCEEDED", "FAILED"] | None = None
    """Matches a job that Ray reports with this status."""
    job_deployment_status: Literal["Failed"] | None = None
    """Matches a job that failed for any reason, a deadline included."""
    ttl_seconds: Annotated[Int32, Stored, Crd(minimum=0)] = 0
    """How long after the job's end the rule is due."""


class DeletionRule(Model):
    policy: Policy
    """What to delete."""
    condition: DeletionCondition
    """After which outcome, and when."""


class DeletionStrategy(Model):
    rules: ClassVar[dict[str, str]] = {
        "has(self.deletionRules) ? !has(self.onSuccess) && !has(self.onFailure) : "
        "has(self.onSuccess) && has(self.onFailure)": "set either deletionRules, or both onSuccess and onFailure"
    }
    deletion_rules: Annotated[list[DeletionRule], Crd(minItems=1)] = []
    """Deletions in stages. Of the rules that are due, the one that deletes most is applied."""
    on_success: OutcomePolicy | None = None
    """The policy after `SUCCEEDED`. Prefer `deletionRules`."""
    on_failure: OutcomePolicy | None = None
    """The policy after `FAILED`. Prefer `deletionRules`."""


class SubmitterConfig(Model):
    backoff_limit: Int32 | None = None
    """How often a failed submitter pod is replaced. The default is 2."""


class Files(Model):
    name: str
    """Its name, in the same namespace."""
    items: Annotated[list[Json], Kube("List[V1KeyToPath]")] = []
    """The keys to take, each with its path. By default every key is a file of that name."""


class FileSource(Model):
    config_map: Files | None = None
    """A ConfigMap."""
    secret: Files | None = None
    """A Secret."""


class RayJobSpec(Model):
    entrypoint: str = ""
    """The driver's command. A shell on the cluster runs all of it."""
    ray_cluster_spec: RayClusterSpec | None = None
    """The cluster to make for each attempt, unless `clusterSelector` is set."""
    cluster_selector: Strings = {}
    """In place of `rayClusterSpec`: the existing cluster that the key `ray.io/cluster` names, or a cluster from the
    RayClusterPool that `metaray.io/pool` names."""
    submission_mode: Annotated[str, Stored] = Mode.K8S_JOB.value
    """Who submits the job: `K8sJobMode`, `HTTPMode`, `InteractiveMode` or `SidecarMode`."""
    job_id: str = ""
    """The job's submission id in Ray. By default each attempt gets its own. On a shared cluster, later attempts add
    `-2`, `-3` and so on."""
    runtime_env_yaml: str = Field("", alias="runtimeEnvYAML")
    """Ray's runtime environment, as YAML. Values under `env_vars` stay the text that was typed."""
    working_dir_from: Annotated[list[FileSource], Added] = []
    """ConfigMaps and Secrets whose keys become the files of the job's `working_dir`."""
    env_from: Annotated[EnvFrom, Added] = []
    """Secrets and ConfigMaps whose keys become variables of the driver and its workers. Their values are never copied
    into the RayJob. They take precedence over `env_vars` in `runtimeEnvYAML`."""
    download: Annotated[Download | None, Added] = None
    """What the driver writes that `metaray run` or `metaray wait` is to download. The cleanup waits for that."""
    metadata: Strings = {}
    """Metadata that Ray keeps with the job."""
    entrypoint_num_cpus: float = 0
    """The CPUs that Ray reserves for the driver."""
    entrypoint_num_gpus: float = 0
    """The GPUs that Ray reserves for the driver."""
    entrypoint_resources: str = ""
    """Other resources that Ray reserves for the driver, as a JSON object."""
    submitter_pod_template: Annotated[Json | None, Kube("V1PodTemplateSpec")] = None
    """Replaces the submitter's pod. Its first container submits the job, with its own `command` if it has one."""
    submitter_config: SubmitterConfig | None = None
    """The submitter Job's settings."""
    backoff_limit: Annotated[Int32, Stored] = 0
    """How many more attempts follow a failed one. The driver reads its number from `METARAY_JOB_ATTEMPT`."""
    failure_policy: Annotated[FailurePolicy | None, Added] = None
    """Which failures are tried again, by their cause or exit code."""
    active_deadline_seconds: Int32 | None = None
    """The time that an attempt has to finish, from `status.startTime`."""
    pre_running_deadline_seconds: Annotated[Int32 | None, Crd(minimum=1)] = None
    """The time that an attempt has to reach `Running`, from `status.startTime`."""
    no_output_timeout_seconds: Annotated[Int32 | None, Crd(minimum=1), Added] = None
    """Fails an attempt whose driver has printed nothing for this long, with the cause `Hung`. It is off unless set."""
    priority: Annotated[Int32, Added] = 0
    """A pool serves the highest first, and then the oldest. It preempts nothing, and can be changed while the job
    waits."""
    suspend: bool = False
    """Ends the attempt and holds the job. Clearing it starts a new attempt."""
    shutdown_after_job_finishes: bool = False
    """Deletes the cluster `ttlSecondsAfterFinished` after the job's end."""
    ttl_seconds_after_finished: Annotated[Int32, Stored] = 0
    """How long a finished job keeps its cluster."""
    delete_after_job_finishes: Annotated[bool | None, Added] = None
    """Deletes the RayJob itself `ttlSecondsAfterFinished` after its end. Unset, the operator's setting decides."""
    delete_after_seconds: Annotated[Int32 | None, Crd(minimum=0), Added] = None
    """Deletes the RayJob itself this long after its end, whatever the outcome. The other fields decide on its cluster
    until then."""
    deletion_strategy: DeletionStrategy | None = None
    """What to delete after each outcome."""
    managed_by: ManagedBy = ""
    """The controller in charge. With `kueue.x-k8s.io/multikueue`, metaray leaves the job alone."""

    @property
    def selected_cluster(self) -> str:
        return self.cluster_selector.get(labels.CLUSTER, "")

    @property
    def pool(self) -> str:
        return self.cluster_selector.get(labels.POOL, "")

    @property
    def shares_a_cluster(self) -> bool:
        return bool(self.cluster_selector) and labels.POOL not in self.cluster_selector


class RayJobInfo(Model):
    start_time: Time | None = None
    """When Ray received the job."""
    end_time: Time | None = None
    """When the job ended in Ray."""


class RayJobStatus(ParentStatus):
    job_deployment_status: str = ""
    """`Initializing`, `Waiting`, `Running`, `Suspending`, `Suspended`, `Retrying`, `Complete`, `Failed` or
    `ValidationFailed`."""
    job_status: str = ""
    """Ray's status for the job: `PENDING`, `RUNNING`, `SUCCEEDED`, `FAILED` or `STOPPED`."""
    reason: str = ""
    """Why the job failed, as one word."""
    message: str = ""
    """Ray's message for the job, or what the job waits for."""
    job_id: str = ""
    """The attempt's submission id in Ray."""
    ray_cluster_name: str = ""
    """The attempt's cluster."""
    dashboard_url: str = Field("", alias="dashboardURL")
    """The host and port of that cluster's dashboard."""
    start_time: Time | None = None
    """When the attempt began."""
    end_time: Time | None = None
    """When the job became `Complete` or `Failed`."""
    ray_job_info: RayJobInfo = RayJobInfo()
    """Ray's own times for the job."""
    attempt: Int32 = 0
    """How many attempts have begun, by a first start, a retry or a resumption."""
    attempt_spec: Annotated[dict[str, Any], Crd(x_preserve_unknown_fields=True)] = {}
    """The fields of the spec that the attempt goes by: where it runs, its deadlines, its retries and its cleanup."""
    succeeded: Annotated[Int32, Stored] = 0
    """1 once the job has succeeded."""
    failed: Annotated[Int32, Stored] = 0
    """How many attempts have failed."""
    ignored_failures: Int32 = 0
    """How many more have failed, which `failurePolicy` kept from counting."""
    attempts: list[Attempt] = []
    """The latest ten attempts, oldest first."""
    ray_cluster_status: RayClusterStatus = RayClusterStatus()
    """The cluster's status, up to the job's end."""
    job_status_check_failure_start_time: Time | None = None
    """Since when Ray has not answered."""
    settled_hash: str = ""
    """Set once nothing is left to do for a finished job. An edit of the job no longer matches it."""

    @property
    def last_failure(self) -> Attempt | None:
        return next((attempt for attempt in reversed(self.attempts) if attempt.cause), None)

    @property
    def is_finished(self) -> bool:
        return self.job_deployment_status in (State.COMPLETE, State.FAILED)

    @property
    def attempt_is_over(self) -> bool:
        return self.is_finished or self.job_deployment_status in ENDING

    @property
    def is_stopping(self) -> bool:
        """Whether the attempt is over, and its driver may still run."""
        return self.is_condition_true(STOPPING) or (self.attempt_is_over and self.job_status in ACTIVE_IN_RAY)
