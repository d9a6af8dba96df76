"""A typed client erases `gracefulDrain`, which is part of the hashes. That must restart no pod."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, islice

from metaray.kube.json import digest

DRAIN = {"gracefulDrain": True}
_MOST_CHOICES = 2**10


@lru_cache(maxsize=64)
def fits_with_drain(stamp: str | None, canonical_spec: str, unset: tuple[int, ...]) -> bool:
    """Whether a spec had this hash before a typed client erased `gracefulDrain` from some of the groups in `unset`.

    The hash of a spec includes that field, and does not say which groups had it. So each choice is tried.
    """
    fields = json.loads(canonical_spec)
    groups = fields.get("workerGroupSpecs", [])
    for chosen in islice(_likeliest_first(unset), _MOST_CHOICES):
        drained = [group | DRAIN if index in chosen else group for index, group in enumerate(groups)]
        if digest(fields | {"workerGroupSpecs": drained}) == stamp:
            return True
    return False


def _likeliest_first(indexes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Every subset that is not empty: all, then one, then all but one, and so on."""
    sizes = sorted(range(1, len(indexes) + 1), key=lambda size: min(size, len(indexes) - size))
    for size in sizes:
        yield from combinations(indexes, size)
