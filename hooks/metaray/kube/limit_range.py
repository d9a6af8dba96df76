"""Resources for a container of ours that a namespace's LimitRanges admit."""

from decimal import Decimal

from metaray.kube import quantity
from metaray.kube.json import Json, dig


def fitted(resources: Json, limit_ranges: list[Json]) -> Json:
    """The nearest requests and limits within the ranges. A pod's bounds count too, since a helper has one container."""
    items = [item for found in limit_ranges for item in dig(found, "spec", "limits") or []]
    requests, limits = dict(resources["requests"]), dict(resources["limits"])
    for name in requests:
        lowest, highest = _bounds(items, "min", name), _bounds(items, "max", name)
        ratios = [ratio for ratio in _bounds(items, "maxLimitRequestRatio", name) if ratio]
        request, limit = quantity.parse(requests[name]), quantity.parse(limits[name])
        assert request and limit
        new_limit = max([limit, *lowest])
        new_limit = min([new_limit, *highest])
        new_request = max([request, *lowest, *(new_limit / ratio for ratio in ratios)])
        new_request = min(new_request, new_limit)
        if (new_request, new_limit) != (request, limit):
            requests[name], limits[name] = quantity.text(new_request), quantity.text(new_limit)
    return {"requests": requests, "limits": limits}


def _bounds(items: list[Json], bound: str, resource: str) -> list[Decimal]:
    numbers = (quantity.parse(dig(item, bound, resource)) for item in items)
    return [number for number in numbers if number is not None]
