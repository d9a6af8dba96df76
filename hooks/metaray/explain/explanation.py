"""One sentence on what an object waits for, and what to do."""

from dataclasses import dataclass, replace

from metaray.api.base import OWN_MANAGER, ParentStatus
from metaray.api.causes import Cause, Wait
from metaray.decision.lifecycle import OUR_FINALIZER
from metaray.explain.advice import ADVICE
from metaray.explain.owner_tree import KUBERAY_FINALIZERS, Resource
from metaray.kube import kinds
from metaray.kube.json import dig
from metaray.protocol.pod import Pod


@dataclass(frozen=True)
class Explanation:
    finding: str
    advice: str = ""
    ignored: str = ""
    """The fields that have no effect."""

    @classmethod
    def of_wait(cls, wait: Wait) -> "Explanation":
        return cls(wait.message, ADVICE[wait.cause])

    def __str__(self) -> str:
        sentence = f"{self.finding.rstrip('. ')}{f'; {self.advice}' if self.advice else ''}."
        return f"{sentence} Ignored: {self.ignored.rstrip('. ')}." if self.ignored else sentence


def explain(root: Resource) -> Explanation:
    status = ParentStatus.salvage(root.json.get("status") or {})
    ignored = status.condition("FieldsIgnored")
    return replace(_of_state(root, status), ignored=ignored.message if ignored else "")


def _of_state(root: Resource, status: ParentStatus) -> Explanation:
    migrate = f"run the commands that `metaray migrate -n {root.meta.namespace}` prints"
    manager = dig(root.json, "spec", "managedBy")
    foreign = [name for name in root.meta.finalizers if not name.startswith(OUR_FINALIZER)]
    if root.meta.is_terminating and foreign and len(foreign) == len(root.meta.finalizers):
        advice = migrate if foreign[0] in KUBERAY_FINALIZERS else "only its owner should remove that"
        return Explanation(f"Its deletion waits for the finalizer {foreign[0]}", advice)
    if manager and manager != OWN_MANAGER:
        return Explanation(f"It is managed by {manager}, so metaray leaves it alone", "ask that controller")
    if unclaimed := next((child for resource in (root, *root.descendants()) for child in resource.unclaimed), None):
        return Explanation(f"{unclaimed.title} has not been taken over by metaray", migrate)
    if status.observed_generation != root.meta.generation:
        return Explanation("metaray has not handled its latest spec yet", "if that lasts, run `metaray doctor`")
    if invalid := status.condition("SpecValid"):
        return Explanation.of_wait(Wait(Cause.INVALID_SPEC, f"Its spec is invalid: {invalid.message}"))
    if status.holds("Complete"):
        return Explanation("It has finished, and waits for nothing")
    if failure := status.condition("Failed"):
        return Explanation(
            f"It has failed ({failure.reason}): {failure.message}", "mend the cause, and create the job again"
        )
    pods = (Pod.model_validate(resource.json) for resource in root.descendants() if resource.kind is kinds.POD)
    if wait := next((pod.stuck for pod in pods if pod.is_alive and pod.stuck), status.wait):
        return Explanation.of_wait(wait)
    summary = status.condition("Ready") or status.condition("Running")
    if not summary:
        return Explanation("metaray has not handled it yet", "if that lasts, run `metaray doctor`")
    if status.holds("Suspended"):
        return Explanation.of_wait(Wait(Cause.SUSPENDED, summary.message))
    if summary.status != "True":
        return Explanation(summary.message)
    return Explanation(f"{summary.message.rstrip('. ')}, and it waits for nothing")
