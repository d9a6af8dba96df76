"""Whether an installed CRD has all that the hooks need."""

from collections.abc import Iterator

from metaray.kube.json import Json, dig


def schema_of(crd: Json | None) -> Json | None:
    for version in dig(crd, "spec", "versions") or []:
        if version["name"] == "v1":
            schema: Json | None = dig(version, "schema", "openAPIV3Schema")
            return schema
    return None


def lacking(ours: Json, live: Json, path: str = "") -> Iterator[str]:
    """The fields and defaults of our models that a live schema lacks. Kubernetes' own types are not compared."""
    ours, live = ours.get("items", ours), live.get("items", live)
    for key, inner in ours.get("properties", {}).items():
        if "description" not in inner:
            continue
        theirs = live.get("properties", {}).get(key)
        if theirs is None:
            yield path + key
        elif "default" in inner and "default" not in theirs:
            yield f"the default of {path}{key}"
        else:
            yield from lacking(inner, theirs, f"{path}{key}.")
