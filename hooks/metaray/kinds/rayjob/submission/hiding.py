"""Keeps the values of a job's `envFrom` out of its status and its saved output."""

import base64

from metaray.api.rayjob import RayJobSpec
from metaray.kinds.inputs.hiding import without_values
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.reconcile.sync import Sync

_HIDDEN_NAMES = "metaray.io/hidden-variables"


def hidden(job: Json, text: str) -> str:
    """Ray's or the driver's words, with a name in place of each value.

    `job` is Ray's record of the job. It has the values as they were sent, whatever has become of their Secret since.
    """
    variables = {
        name: dig(job, "runtime_env", "env_vars", name)
        for name in str(dig(job, "metadata", _HIDDEN_NAMES) or "").split()
    }
    return without_values(variables, text)


def hidden_without_ray(sync: Sync, spec: RayJobSpec, text: str) -> str:
    """The same for when Ray is gone, with the values that the job's Secrets have now."""
    variables = {}
    for source in spec.env_from:
        name = dig(source, "secretRef", "name")
        secret = sync.get(kinds.SECRET, name) if name else None
        for key, encoded in (dig(secret, "data") or {}).items():
            variables[source.get("prefix", "") + key] = base64.b64decode(encoded).decode(errors="replace")
    return without_values(variables, text)
