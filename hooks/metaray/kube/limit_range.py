"""Resources for a container of ours that a namespace's LimitRanges admit."""

from metaray.kube import quantity
from metaray.kube.json import Json, dig


def fitted(resources: Json, limit_ranges: list[Json]) -> Json:
    """The nearest requests and limits within the ranges. A pod's bounds count too, since a helper has one container."""
    items = [item for found in limit_ranges for item in dig(found, "spec", "limits") or []]
    requests, limits = dict(resources["requests"]), dict(resources["limits"])
    for name in requests:
        lowest, highest, ratios = (
            [number for item in items if (number := quantity.parse(dig(item, bound, name))) is not None]
            for bound in ("min", "max", "maxLimitRequestRatio")
        )
        request, limit = quantity.parse(requests[name]), quantity.parse(limits[name])
        assert request and limit
        new_limit = min([max([limit, *lowest]), *highest])
        new_request = min(max([request, *lowest, *(new_limit / ratio for ratio in ratios if ratio)]), new_limit)
        if (new_request, new_limit) != (request, limit):
            requests[name], limits[name] = quantity.text(new_request), quantity.text(new_limit)
    return {"requests": requests, "limits": limits}
