import json

import pytest
from pydantic import ValidationError

from metaray.api.base import problems_of
from metaray.kube.kinds import POD
from metaray.protocol import field_filter, large_request
from metaray.protocol.pod import Pod
from metaray.protocol.request import CompositeRequest
from tests.nonsense import NONSENSE, paths_in, spoiled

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
ODD = [*NONSENSE, "7", "2026-01-01", {"a": 1}]


def test_only_the_fields_of_the_model_are_kept():
    kept = field_filter.decoder(Pod).decode(json.dumps(WHOLE))
    assert kept["spec"] == {"restartPolicy": "Never", "containers": [{"name": "ray"}]}
    assert kept["metadata"].keys() == WHOLE["metadata"].keys() - {"managedFields"}
    assert kept["status"] == WHOLE["status"]


@pytest.mark.parametrize("value", ODD, ids=lambda value: repr(value)[:24])
def test_a_pod_reads_alike_in_a_large_and_a_small_request(value):
    for path in filter(None, paths_in(WHOLE)):
        pod = spoiled(json.dumps(WHOLE), path, value)
        body = json.dumps({"parent": {"metadata": {"name": "demo"}}, "children": {POD.key: {"a": pod}}}).encode()
        assert as_large(body) == as_small(body), path


def as_small(body):
    try:
        return CompositeRequest.model_validate_json(body)
    except ValidationError as error:
        return problems_of(error)


def as_large(body):
    try:
        return large_request.parse(body, is_decorator=False)
    except large_request.Malformed as error:
        return error.problems
