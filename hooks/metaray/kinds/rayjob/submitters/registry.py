"""Which submitter a spec names."""

from metaray.api.rayjob import Mode, RayJobSpec
from metaray.kinds.rayjob.submitters.base import Submitter
from metaray.kinds.rayjob.submitters.http import HttpSubmitter
from metaray.kinds.rayjob.submitters.interactive import InteractiveSubmitter
from metaray.kinds.rayjob.submitters.k8s_job import K8sJobSubmitter
from metaray.kinds.rayjob.submitters.sidecar import SidecarSubmitter

SUBMITTERS: dict[str, type[Submitter]] = {
    Mode.K8S_JOB: K8sJobSubmitter,
    Mode.HTTP: HttpSubmitter,
    Mode.INTERACTIVE: InteractiveSubmitter,
    Mode.SIDECAR: SidecarSubmitter,
}


def submitter_for(spec: RayJobSpec) -> type[Submitter]:
    """A mode that does not exist has no rules of its own. No attempt ever begins with one."""
    return SUBMITTERS.get(spec.submission_mode, Submitter)
