import copy
import json
from functools import reduce
from operator import getitem

import pytest
from pydantic import ValidationError

from metaray.api.base import problems_of
from metaray.kube.kinds import POD
from metaray.protocol import large, trimming
from metaray.protocol.pod import Pod
from metaray.protocol.request import CompositeRequest

STATE = {"name": "ray", "restartCount": 2, "state": {"terminated": {"exitCode": 1, "reason": "Error"}}}
WHOLE = {
    "metadata": {
        "name": "a",
        "labels": {"team": "blå"},
        "ownerReferences": [{"uid": "1", "controller": True}],
        "deletionTimestamp": "2026-01-01T00:00:00Z",
        "managedFields": [{"manager": "kubelet"}],
    },
    "spec": {"restartPolicy": "Never", "containers": [{"name": "ray", "image": "ray"}], "nodeName": "one"},
    "status": {"podIP": "10.0.0.1", "conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [STATE]},
}
ODD = [None, True, 0, 1.5, 2**70, "", "7", "2026-01-01", [], [None], [{}], {}, {"a": 1}]


def paths_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (key,)
            yield from ((key, *rest) for rest in paths_in(value[key]))


def test_only_the_fields_of_the_model_are_kept():
    kept = trimming.decoder(Pod).decode(json.dumps(WHOLE))
    assert kept["spec"] == {"restartPolicy": "Never", "containers": [{"name": "ray"}]}
    assert kept["metadata"].keys() == WHOLE["metadata"].keys() - {"managedFields"}
    assert kept["status"] == WHOLE["status"]


@pytest.mark.parametrize("value", ODD, ids=repr)
def test_a_pod_reads_alike_in_a_large_and_a_small_request(value):
    for *path, last in paths_in(WHOLE):
        pod = copy.deepcopy(WHOLE)
        reduce(getitem, path, pod)[last] = value
        body = json.dumps({"parent": {"metadata": {"name": "demo"}}, "children": {POD.key: {"a": pod}}}).encode()
        assert as_large(body) == as_small(body), (*path, last)


def as_small(body):
    try:
        return CompositeRequest.model_validate_json(body)
    except ValidationError as error:
        return problems_of(error)


def as_large(body):
    try:
        return large.parse(body, is_decorator=False)
    except large.Malformed as error:
        return error.problems
