"""Whether a status still says all that an earlier one did."""


def losses(old, new, path="status"):
    """What `new` lacks or has changed. It may add fields and conditions, and reword sentences."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = [loss for key in old for loss in losses(old[key], new.get(key), f"{path}.{key}")]
        if "outdatedPods" in new.keys() - old.keys() and new["outdatedPods"]:  # a status leaves 0 out
            found.append(f"{path}.outdatedPods was 0 and is {new['outdatedPods']}")
        return found
    if isinstance(old, list) and isinstance(new, list):
        if path.endswith(".conditions"):
            return losses({c["type"]: c for c in old}, {c["type"]: c for c in new}, path)
        if len(old) == len(new):
            return losses(dict(enumerate(old)), dict(enumerate(new)), path)
    if new == old or (new and _may_change(path.rpartition(".")[2], old)):
        return []
    return [f"{path} was {old!r} and is {new!r}"]


def _may_change(key, old):
    """A RayCluster's own `reason` is a sentence. Every other is a word that programs read."""
    return key in ("message", "lastUpdateTime") or (key == "reason" and " " in old)
