"""An object's state in a few words, and one sentence on what it waits for and what to do."""

from metaray.api.base import OWN_MANAGER, ParentStatus
from metaray.cli.family import KUBERAY_FINALIZERS, Member
from metaray.decision.lifecycle import OUR_FINALIZER
from metaray.kube import kinds
from metaray.kube.json import dig
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod

_UNWELL = {
    ("ChildFailure", "True"),
    ("ServeConfigApplied", "False"),
    ("ApplicationsRunning", "False"),
    ("UpgradeInProgress", "True"),
    ("RollingUpdate", "True"),
}
_ADVICE = {
    "spec.serveConfigV2": "correct that field",
    "DEPLOY_FAILED": "mend the application, and change serveConfigV2",
    "metaray migrate": "",
    "exceeded quota": "raise the quota, or ask for less",
    "is not scheduled": "add a node that fits, or ask for less",
    "ImagePull": "check the image's name and its pull secrets",
    "ErrImage": "check the image's name and its pull secrets",
    "CreateContainerConfigError": "create the Secret or ConfigMap that it names",
    "CrashLoopBackOff": "read its log with `kubectl logs --previous`",
    "exited with": "read its log with `kubectl logs`",
    "is invalid": "correct that field",
    "is forbidden": "change the template, or the policy that refuses it",
    "Ray cannot be asked": "check the head's log, and that no NetworkPolicy keeps the hooks from it",
    "does not exist": "create it, or correct the name",
    "spec.idleSuspend": "",
    "suspended": "set spec.suspend to false to go on",
    "spec.jobId": "",
}


def state_of(member: Member) -> str:
    status, kind = member.json.get("status") or {}, member.kind
    if member.meta.is_terminating:
        return "Terminating"
    if kind is kinds.POD:
        pod = Pod.model_validate(member.json)
        halts = (c.halt for c in (*pod.status.init_container_statuses, *pod.status.container_statuses))
        stuck = next((halt.reason for halt in halts if halt and halt.reason != "Completed"), None)
        return "Ready" if pod.is_ready else stuck or ("Not ready" if pod.is_running else pod.status.phase)
    if kind is kinds.JOB:
        end = Object.model_validate(member.json).true_condition("Complete", "Failed")
        return str(end["type"]) if end else "Running"
    if kind is kinds.RAY_CLUSTER:
        workers = f"{status.get('readyWorkerReplicas', 0)}/{status.get('desiredWorkerReplicas', 0)} workers"
        return f"{status.get('state') or 'not ready'}, {workers}"
    if kind is kinds.RAY_JOB:
        return ", ".join(filter(None, [status.get("jobDeploymentStatus") or "New", status.get("jobStatus")]))
    return str(status.get("serviceStatus") or status.get("phase") or "")


def verdict(root: Member) -> str:
    fact, advice = _finding(root)
    if advice is None:
        advice = next((text for sign, text in _ADVICE.items() if sign in fact), "there is nothing to do but wait")
    return f"{fact.rstrip('. ')}{f'; {advice}' if advice else ''}."


def _finding(root: Member) -> tuple[str, str | None]:
    """What is the matter, and what to do if that follows from more than the words."""
    status = ParentStatus.salvage(root.json.get("status") or {})
    migrate = f"run the commands that `metaray migrate -n {root.meta.namespace}` prints"
    manager = dig(root.json, "spec", "managedBy")
    foreign = [name for name in root.meta.finalizers if not name.startswith(OUR_FINALIZER)]
    if root.meta.is_terminating and foreign and len(foreign) == len(root.meta.finalizers):
        advice = migrate if foreign[0] in KUBERAY_FINALIZERS else "only its owner should remove that"
        return f"Its deletion waits for the finalizer {foreign[0]}", advice
    if manager and manager != OWN_MANAGER:
        return f"It is managed by {manager}, so metaray leaves it alone", "ask that controller"
    if unclaimed := next((child for member in (root, *root.descendants()) for child in member.unclaimed), None):
        return f"{unclaimed.title} has not been taken over by metaray", migrate
    if status.observed_generation != root.meta.generation:
        return "metaray has not handled its latest spec yet", "if that lasts, run `metaray doctor`"
    if invalid := status.condition("SpecValid"):
        return f"Its spec is invalid: {invalid.message}", "correct that field"
    if status.holds("Complete"):
        return "It has finished, and waits for nothing", ""
    if failure := status.condition("Failed"):
        return f"It has failed ({failure.reason}): {failure.message}", "mend the cause, and create the job again"
    pods = (Pod.model_validate(member.json) for member in root.descendants() if member.kind is kinds.POD)
    if trouble := next((pod.trouble for pod in pods if pod.is_alive and pod.trouble), None):
        return trouble, None
    for condition in status.conditions:
        if (condition.type, condition.status) in _UNWELL:
            return condition.message, None
    summary = status.condition("Ready") or status.condition("Running")
    if not summary:
        return "metaray has not handled it yet", "if that lasts, run `metaray doctor`"
    is_well = summary.status == "True" and not summary.message.startswith(("Waiting", "Ray cannot"))
    return (f"{summary.message.rstrip('. ')}, and it waits for nothing", "") if is_well else (summary.message, None)
