"""The names by which people call the five kinds. This module imports little, so that `run` starts quickly."""

from metaray.kube import kinds
from metaray.kube.kinds import Kind

_SPELLINGS = {
    spelling: kind
    for kind in kinds.RAY
    for spelling in (kind.plural, kind.name.lower(), kind.name.lower().removeprefix("ray"))
} | {"pool": kinds.RAY_CLUSTER_POOL}


def kind_named(spelling: str) -> Kind | None:
    return _SPELLINGS.get(spelling.lower().partition(".")[0])
