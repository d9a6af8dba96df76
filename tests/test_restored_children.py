import json

from metaray.kube import labels
from metaray.kube.kinds import SERVICE
from metaray.protocol.objects import Meta


def test_what_was_applied_to_a_restored_child_is_echoed_with_its_new_parent_and_namespace():
    applied = SERVICE.new("job-head-svc", {labels.CONTROLLER_UID: "old", "team": "a"})
    applied["metadata"]["namespace"] = "before"
    marks, annotations = {labels.CONTROLLER_UID: "new"}, {labels.LAST_APPLIED: json.dumps(applied)}
    echoed = Meta(name="job-head-svc", namespace="after", labels=marks, annotations=annotations).last_applied
    assert echoed["metadata"] == {"name": "job-head-svc", "namespace": "after", "labels": marks | {"team": "a"}}
