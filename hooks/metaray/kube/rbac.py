"""Comparing RBAC rules."""

from itertools import product

from metaray.kube.json import Json


def lacking(needed: list[Json], granted: list[Json]) -> list[str]:
    """Each right of `needed` that `granted` does not cover, as "verb resource"."""

    def covers(rule: Json, names: list[str], **wanted: str) -> bool:
        only = rule.get("resourceNames")
        has_names = not only or bool(names and set(names) <= set(only))
        return has_names and all({item, "*"} & set(rule.get(key) or []) for key, item in wanted.items())

    return [
        f"{verb} {resource}"
        for rule in needed
        for group, resource, verb in product(*(rule.get(key) or [] for key in ("apiGroups", "resources", "verbs")))
        for names in [rule.get("resourceNames") or []]
        if not any(covers(other, names, apiGroups=group, resources=resource, verbs=verb) for other in granted)
    ]
