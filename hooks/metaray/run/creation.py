"""Hands a prepared job to kubectl."""

import json

from metaray.clients.kubectl import Kubectl
from metaray.kube.json import Json
from metaray.run import job_secrets
from metaray.run.errors import RunError
from metaray.run.preparation import Prepared


def create(kubectl: Kubectl, prepared: Prepared) -> Json:
    """The Secrets need their owner's UID, so they come second. Should we die in between, the job fails by itself."""
    job: Json = json.loads(kubectl.create([prepared.job], "json"))
    if not prepared.secrets:
        return job
    try:
        kubectl.create([job_secrets.owned_by(job, secret) for secret in prepared.secrets], "name")
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(_delete(kubectl, job))
        raise
    except Exception as error:
        refusal = job_secrets.refusal_without_values(str(error), prepared.variables)
    else:
        return job
    raise RunError(f"{refusal}\n{_delete(kubectl, job)}")


def _delete(kubectl: Kubectl, job: Json) -> str:
    """Returns what has become of the job."""
    name = f"rayjobs.ray.io/{job['metadata']['name']}"
    try:
        kubectl.run("delete", name, "--wait=false", f"--namespace={job['metadata']['namespace']}")
    except Exception as error:
        return f"{name} lacks its Secrets, and will fail for that. It could not be deleted: {error}"
    return f"The job's Secrets could not be created, so {name} is deleted again"
