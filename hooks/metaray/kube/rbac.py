"""Comparing RBAC rules."""

from itertools import product

from metaray.kube.json import Json


def lacking(needed: list[Json], granted: list[Json]) -> list[str]:
    """Each right of `needed` that `granted` does not cover, as "verb resource"."""
    found = []
    for rule in needed:
        names = rule.get("resourceNames") or []
        rights = product(rule.get("apiGroups") or [], rule.get("resources") or [], rule.get("verbs") or [])
        for group, resource, verb in rights:
            if not any(_covers(other, group, resource, verb, names) for other in granted):
                found.append(f"{verb} {resource}")
    return found


def _covers(rule: Json, group: str, resource: str, verb: str, names: list[str]) -> bool:
    """No names means every object."""
    for key, wanted in (("apiGroups", group), ("resources", resource), ("verbs", verb)):
        listed = rule.get(key) or []
        if wanted not in listed and "*" not in listed:
            return False
    only = rule.get("resourceNames")
    if not only:
        return True
    return bool(names) and set(names) <= set(only)
