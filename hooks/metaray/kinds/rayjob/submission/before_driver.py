"""What a job with `download` runs just before its driver, to find its results later and tell them from older files."""

from metaray.api.rayjob import RayJobSpec
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kube.json import Json

VARIABLE = "METARAY_BEFORE_DRIVER"
PREFIX = f'eval "${VARIABLE}" || exit; '
"""It goes before the entrypoint. Ray copies that into the log, so the program itself travels in the variable."""
_MARGIN_SECONDS = 24 * 3600
"""A shared cluster's own clock knows nothing of the operator's outages."""


def order(spec: RayJobSpec) -> Json:
    """What the submitter has to be told."""
    assert spec.download
    return {
        "variable": VARIABLE,
        "prefix": PREFIX,
        "program": program("results", "before_driver"),
        "is_shared": spec.shares_a_cluster,
        "paths": spec.download.paths,
        "keep_seconds": spec.download.wait_seconds + _MARGIN_SECONDS,
    }
