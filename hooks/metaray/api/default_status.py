"""The status that the API server gives an object which has none, since kstatus would take that object for ready.

KubeRay may serve other namespaces with our CRDs, so each default must be one that its first write replaces. It sets
`observedGeneration` only on clusters and services, and drops a job's conditions. It writes nothing to a cron job before
a tick, so that kind has no default.
"""

from metaray.api.causes import RECONCILING
from metaray.kube.json import Json

NO_GENERATION_OBSERVED: Json = {"observedGeneration": -1}
NEW_JOB: Json = {
    "conditions": [
        {
            "type": RECONCILING,
            "status": "True",
            "reason": "New",
            "message": "No controller has handled it yet",
            "lastTransitionTime": "1970-01-01T00:00:00Z",
        }
    ],
    "succeeded": 0,  # the API server would add these two, which are their fields' own defaults
    "failed": 0,
}


def written(status: object) -> object:
    """What a controller has written, which is nothing as long as the default stands."""
    return {} if status in (None, NO_GENERATION_OBSERVED, NEW_JOB) else status


def without_new_condition(job_status: Json) -> Json | None:
    """For what has been `written` to a job. None if the default's condition is gone already."""
    others = dict(job_status or NEW_JOB)
    return others if others.pop("conditions", None) == NEW_JOB["conditions"] else None
