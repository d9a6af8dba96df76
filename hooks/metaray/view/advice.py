"""What to do about each cause. It is empty where the cause's own sentence says that."""

from dataclasses import dataclass
from enum import Enum, auto

from metaray.api.attempts import FailureCause
from metaray.api.causes import Cause

WAIT = "there is nothing to do but wait"

ADVICE = {
    Cause.CREATING: WAIT,
    Cause.STARTING: WAIT,
    Cause.UPDATING: WAIT,
    Cause.TERMINATING: WAIT,
    Cause.SUBMITTING: WAIT,
    Cause.DEPLOYING: WAIT,
    Cause.EARLIER_JOB_ACTIVE: WAIT,
    Cause.RETRY_BACK_OFF: "mend what the attempts fail for, or wait if that will pass",
    Cause.QUEUED: WAIT,
    Cause.POOL_FULL: "wait for a job to give up its cluster, or raise maxClusters",
    Cause.AWAITING_ADMISSION: "wait for room in Kueue's quota, or make some",
    Cause.NO_LOCAL_QUEUE: "",
    Cause.SUSPENDED: "set spec.suspend to false to go on",
    Cause.IDLE_SUSPENDED: "",
    Cause.AWAITING_SUBMISSION: "",
    Cause.AWAITING_DOWNLOAD: "run metaray wait to download the results",
    Cause.DOWNLOADING: WAIT,
    Cause.INVALID_SPEC: "correct that field",
    Cause.INVALID_SERVE_CONFIG: "correct the Serve config",
    Cause.NOT_FOUND: "create it, or correct the name",
    Cause.WORKING_DIR_NOT_FOUND: "create it, or correct workingDirFrom",
    Cause.RUNTIME_ENV_FAILED: "correct the pool's runtimeEnvYAML, or wait for its next spare if the error will pass",
    Cause.PORT_MISSING: "",
    Cause.UNCLAIMED_CHILD: "",
    Cause.QUOTA_EXCEEDED: "raise the quota, or ask for less",
    Cause.CHILD_INVALID: "correct that field",
    Cause.CHILD_FORBIDDEN: "change the template, or mend the policy or webhook that refuses it",
    Cause.CHILD_TOO_LARGE: "move the large values into a ConfigMap",
    Cause.ROLE_TOO_BROAD: "rename the Role or the cluster, or create the RoleBinding yourself",
    Cause.POD_FAILED: "remove what makes the pods fail",
    Cause.UNSCHEDULABLE: "add a node that fits, ask for less, or make room in its queue if it has one",
    Cause.IMAGE_PULL_FAILED: "check the image's name and its pull secrets",
    Cause.CONTAINER_CONFIG_ERROR: "create the Secret or ConfigMap that it names",
    Cause.CRASH_LOOP: "read its log, and mend what makes it exit",
    Cause.CONTAINER_FAILED: "read its log, and mend what makes it exit",
    Cause.CONTAINER_NOT_STARTED: "read the pod's Events",
    Cause.CERTIFICATE_NOT_ISSUED: "read cert-manager's log",
    Cause.POD_NOT_READY: "see in the pod's Events which probe fails, or delete the pod to have it replaced",
    Cause.SEVERAL_HEADS: "",
    Cause.HEAD_RESTART_DISABLED: "create the cluster again",
    Cause.RAY_UNREACHABLE: "check the head's log, and that no NetworkPolicy keeps the hooks from it",
    Cause.APPLICATION_FAILED: "read what its replicas print, and mend what makes it fail",
    Cause.PROGRESS_DEADLINE_EXCEEDED: "remove what held it up and try it again",
    Cause.INFEASIBLE_DEMAND: "ask for less in the code, or add a worker group that has it",
    Cause.UNKNOWN: "",
}

AFTER_A_FAILED_VERSION = ADVICE | {Cause.APPLICATION_FAILED: "mend the application and deploy it again"}


class Step(Enum):
    """What a command can do towards the advice. `commands` finds the pod or the object to do it with."""

    CHECK_THE_INSTALLATION = auto()
    MIGRATE = auto()
    READ_THE_HEADS_LOG = auto()
    DESCRIBE = auto()
    RESUME = auto()
    RAISE_THE_LIMIT = auto()
    READ_THE_REPLICAS_OUTPUT = auto()
    LEAVE_THE_FAILED_VERSION = auto()


STEPS = {
    Cause.QUEUED: Step.RAISE_THE_LIMIT,
    Cause.POOL_FULL: Step.RAISE_THE_LIMIT,
    Cause.SUSPENDED: Step.RESUME,
    Cause.IDLE_SUSPENDED: Step.RESUME,
    Cause.UNCLAIMED_CHILD: Step.MIGRATE,
    Cause.CONTAINER_NOT_STARTED: Step.DESCRIBE,
    Cause.POD_NOT_READY: Step.DESCRIBE,
    Cause.RAY_UNREACHABLE: Step.READ_THE_HEADS_LOG,
    Cause.APPLICATION_FAILED: Step.READ_THE_REPLICAS_OUTPUT,
}

STEPS_AFTER_FAILURE = {
    FailureCause.HEAD_FAILED: Step.READ_THE_HEADS_LOG,
    FailureCause.UNKNOWN: Step.READ_THE_HEADS_LOG,
}


@dataclass(frozen=True)
class Remedy:
    change: str = ""
    """What would keep the failure from happening again."""
    form: str = "{change}, and {again}"

    def then(self, again: str) -> str:
        """`again` is how the reader would run the job once more."""
        return self.form.format(change=self.change, again=again)

    @property
    def for_a_cron_job(self) -> str:
        return f"{self.change}, or the next one may fail too" if self.change else "the next one starts as planned"


AFTER_FAILURE = {
    FailureCause.APP_ERROR: Remedy("mend the program"),
    FailureCause.RUNTIME_ENV_FAILED: Remedy("correct runtimeEnvYAML"),
    FailureCause.OUT_OF_MEMORY: Remedy("raise that pod's memory limit, or run fewer tasks in it at once", "{change}"),
    FailureCause.DISRUPTED: Remedy(form="{again}. A failurePolicy that ignores Disrupted would do that for you"),
    FailureCause.HEAD_FAILED: Remedy("read the head's log, and give it enough CPU and memory", "{change}"),
    FailureCause.SUBMISSION_FAILED: Remedy("correct what the message names"),
    FailureCause.DEADLINE_EXCEEDED: Remedy("remove what held it up, or allow it more time", "{change}"),
    FailureCause.HUNG: Remedy("find what it waited for, or allow a longer silence", "{change}"),
    FailureCause.STOPPED: Remedy(form="{again} if it should have gone on"),
    FailureCause.UNKNOWN: Remedy("look at its Events and at the head's log while they are there", "{change}"),
}
