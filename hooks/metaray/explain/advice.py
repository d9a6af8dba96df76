"""What to do about each cause. It is empty where the cause's own sentence says that."""

from metaray.api.causes import Cause

_WAIT = "there is nothing to do but wait"

ADVICE = {
    Cause.CREATING: _WAIT,
    Cause.STARTING: _WAIT,
    Cause.UPDATING: _WAIT,
    Cause.TERMINATING: _WAIT,
    Cause.SUBMITTING: _WAIT,
    Cause.DEPLOYING: _WAIT,
    Cause.EARLIER_JOB_ACTIVE: _WAIT,
    Cause.SUSPENDED: "set spec.suspend to false to go on",
    Cause.IDLE_SUSPENDED: "",
    Cause.AWAITING_SUBMISSION: "",
    Cause.INVALID_SPEC: "correct that field",
    Cause.INVALID_SERVE_CONFIG: "correct that field",
    Cause.NOT_FOUND: "create it, or correct the name",
    Cause.PORT_MISSING: "",
    Cause.UNCLAIMED_CHILD: "",
    Cause.QUOTA_EXCEEDED: "raise the quota, or ask for less",
    Cause.CHILD_INVALID: "correct that field",
    Cause.CHILD_FORBIDDEN: "change the template, or the policy that refuses it",
    Cause.CHILD_TOO_LARGE: "move the large values into a ConfigMap",
    Cause.ROLE_TOO_BROAD: "rename the Role or the cluster, or create the RoleBinding yourself",
    Cause.POD_FAILED: "remove what makes the pods fail",
    Cause.UNSCHEDULABLE: "add a node that fits, or ask for less",
    Cause.IMAGE_PULL_FAILED: "check the image's name and its pull secrets",
    Cause.CONTAINER_CONFIG_ERROR: "create the Secret or ConfigMap that it names",
    Cause.CRASH_LOOP: "read its log with `kubectl logs --previous`",
    Cause.CONTAINER_FAILED: "read its log with `kubectl logs`",
    Cause.CONTAINER_NOT_STARTED: "read its Events with `kubectl describe pod`",
    Cause.SEVERAL_HEADS: "",
    Cause.HEAD_RESTART_DISABLED: "create the cluster again",
    Cause.RAY_UNREACHABLE: "check the head's log, and that no NetworkPolicy keeps the hooks from it",
    Cause.APPLICATION_FAILED: "mend the application, and change serveConfigV2",
    Cause.UNKNOWN: "",
}
