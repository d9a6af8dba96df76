"""Copies of a RayJob and of all that it owns, put straight into etcd."""

from __future__ import annotations

import json
import subprocess
import uuid

from etcd import Etcd, key_of
from kube import Kube, Object, until

Family = list[tuple[str, Object]]
"""Objects with their resources, the owner first."""


def family_of(kube: Kube, job: Object) -> Family:
    """Without its Events, which expire within an hour."""
    namespace, uid = job["metadata"]["namespace"], job["metadata"]["uid"]
    served = subprocess.check_output(["kubectl", "api-resources", "--namespaced", "--verbs=list", "--output=json"])
    family = [("rayjobs", job)]
    for resource in (found for found in json.loads(served)["resources"] if found["kind"] != "Event"):
        group, version = resource.get("group"), resource["version"]
        root, api_version = ("apis", f"{group}/{version}") if group else ("api", version)
        for obj in kube.call("GET", f"/{root}/{api_version}/namespaces/{namespace}/{resource['name']}")["items"]:
            if any(owner["uid"] == uid for owner in obj["metadata"].get("ownerReferences", [])):
                family.append((resource["name"], {"apiVersion": api_version, "kind": resource["kind"], **obj}))
    return family


def sizes(family: Family) -> Object:
    """The bytes of each object's JSON, with and without `managedFields`."""
    return {
        f"{obj['kind']} {obj['metadata']['name']}": [len(_text(obj)), len(_text(_without(obj, "managedFields")))]
        for _, obj in family
    }


def seed(kube: Kube, family: Family, names: list[str]) -> None:
    """Each copy has one of the names wherever the original has the job's, and UIDs of its own.

    A RayJob's spec and annotations stay as they are, as its status has their hash. So it names the original's Secret.
    """
    etcd, job = Etcd(), family[0][1]["metadata"]
    etcd.check_room(len(names) * sum(len(_text(obj)) for _, obj in family))
    uids = [obj["metadata"]["uid"] for _, obj in family]
    changes = [{job["name"]: name} | {uid: str(uuid.uuid4()) for uid in uids} for name in names]
    for resource, obj in family:
        key, text = key_of(resource, obj), _text(_without(obj, "resourceVersion"))
        for change in changes:
            copy = json.loads(_replaced(text, change))
            if resource == "rayjobs":
                copy["spec"], copy["metadata"]["annotations"] = obj["spec"], job["annotations"]
            etcd.put(_replaced(key, change), _text(copy))
    until(lambda: kube.get("rayjobs", job["namespace"], names[-1]), 60, "the last copy")


def _replaced(text: str, change: dict[str, str]) -> str:
    for old, new in change.items():
        text = text.replace(old, new)
    return text


def _without(obj: Object, field: str) -> Object:
    return obj | {"metadata": {name: value for name, value in obj["metadata"].items() if name != field}}


def _text(obj: Object) -> str:
    return json.dumps(obj, separators=(",", ":"))
