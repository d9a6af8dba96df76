import json
import logging
import re

import pytest
from fastapi.testclient import TestClient

from metaray.clients.connection import connect
from metaray.clients.live import Live
from metaray.kube.kinds import POD, RAY_CLUSTER
from metaray.routes import ROUTES
from metaray.server import request_body
from metaray.server.app import create_app
from metaray.server.authentication import CallerToken
from metaray.settings import Settings
from tests.manifests import ROOT, cluster, group, job, pool, service


@pytest.fixture
def offline():
    return TestClient(create_app(Settings()))


@pytest.fixture
def online(api):
    with TestClient(create_app(Settings(), Live(connect(api.kubeconfig), Settings()))) as client:
        yield client


def request_for(world, parent):
    children = {}
    for obj in world.store.objects.values():
        if obj["metadata"].get("labels", {}).get("controller-uid") == parent.object["metadata"]["uid"]:
            children.setdefault(f"{obj['kind']}.{obj['apiVersion']}", {})[obj["metadata"]["name"]] = obj
    return {"parent": parent.object, "children": children}


@pytest.mark.parametrize("path", ROUTES)
def test_the_request_that_the_docs_show_works(offline, path):
    documented = offline.get("/openapi.json").json()["paths"][path]["post"]["requestBody"]["content"][
        "application/json"
    ]
    response = offline.post(path, json=documented["example"])
    assert response.status_code == 200
    assert "ValidationFailed" not in response.text


def test_the_readmes_request_gets_the_documented_answer(offline):
    answer = offline.post("/rayjob/sync", content=(ROOT / "examples/rayjob-request.json").read_bytes()).json()
    shown = json.loads(
        re.search(r"```json\n(.*?)```", (ROOT / "docs/curl.md").read_text(), re.DOTALL)[1].replace(", …", "")
    )
    assert shown["status"].items() <= answer["status"].items()
    assert [(c["kind"], c["metadata"]["name"]) for c in shown["children"]] == [
        (c["kind"], c["metadata"]["name"]) for c in answer["children"]
    ]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (b"", "body"),
        (b'{"parent": ', "body"),
        (b"[]", "body"),
        (b"[" * 100_000, "body"),
        ({}, "parent"),
        ({"parent": {"metadata": {}}}, "parent.metadata.name"),
        ({"parent": cluster() | {"spec": []}}, "parent.spec"),
        ({"parent": job()}, "parent.kind"),
        ({"parent": cluster(), "children": {"Pod.v1": []}}, "children.Pod.v1"),
        (
            {"parent": cluster(), "children": {"Service.v1": {"a": {"metadata": {"name": 1}}}}},
            "children.Service.v1.a.metadata.name",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_request_names_the_field(offline, body, field):
    response = offline.post("/raycluster/sync", content=body if isinstance(body, bytes) else json.dumps(body))
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)


def test_a_request_past_the_limit_is_refused(offline, monkeypatch):
    monkeypatch.setattr(request_body, "MAX_REQUEST_BYTES", 10)
    assert offline.post("/raycluster/sync", content=b" " * 11).status_code == 413
    assert offline.post("/raycluster/sync", content=iter([b" " * 6] * 2)).status_code == 413


def test_only_a_caller_with_the_token_is_served_and_the_token_can_be_replaced(tmp_path):
    path = tmp_path / "token"
    path.write_text("first\n")
    client = TestClient(create_app(Settings(), token=CallerToken(path)))

    def code(**headers):
        return client.post("/raycluster/sync", json={"parent": cluster()}, headers=headers).status_code

    assert [
        code(),
        code(authorization="Bearer "),
        code(authorization="Basic first"),
        code(authorization="Bearer first"),
    ] == [401, 401, 401, 200]
    path.write_text("second")
    assert [code(authorization="Bearer second"), code(authorization="Bearer first")] == [200, 401]
    assert [client.get(route).status_code for route in ("/healthz", "/readyz", "/metrics", "/docs")] == [200] * 4


def test_the_decision_is_made_on_the_live_status_and_logs_nothing_at_rest(world, online, caplog):
    caplog.set_level(logging.INFO, "metaray")
    demo = world.apply(cluster(group()))
    request = request_for(world, demo)
    request["parent"] = {**request["parent"], "status": {}}
    answer = online.post("/raycluster/sync", json=request).json()
    assert (answer["status"], "resyncAfterSeconds" in answer, caplog.messages) == (demo.status, False, [])


def test_a_change_is_one_log_line_with_its_reason_and_no_token(offline, caplog):
    caplog.set_level(logging.INFO, "metaray")
    secret = offline.post("/raycluster/sync", json={"parent": cluster()}).json()["children"][-1]
    (line,) = caplog.messages
    assert "Create Secret demo: Ray needs a token" in line
    assert secret["stringData"]["auth_token"] not in line


def test_a_log_line_names_the_namespace_of_a_pool_too(offline, caplog):
    caplog.set_level(logging.INFO, "metaray")
    offline.post("/rayclusterpool/sync", json={"parent": pool() | {"metadata": {"name": "small", "namespace": "team"}}})
    (record,) = caplog.records
    assert (record.about["namespace"], record.about["name"]) == ("team", "small")


def test_a_stale_parent_gets_a_429_and_so_does_an_unreadable_cluster_which_counts_as_an_error(world, api, online):
    demo = world.apply(cluster(group()))
    request = request_for(world, demo)
    demo.patch_group(replicas=2)
    response = online.post("/raycluster/sync", json=request)
    assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
    api.special["/apis/ray.io/v1/namespaces/team/rayclusters/demo"] = 500, b"etcd is away"
    response = online.post("/raycluster/sync", json=request)
    assert (response.status_code, response.headers["Retry-After"], "etcd is away" in response.text) == (429, "5", True)
    series = online.get("/metrics").text.splitlines()
    assert {'metaray_hook_errors_total{hook="/raycluster/sync"} 1.0', "metaray_kubernetes_errors_total 1.0"} <= {
        *series
    }


def test_a_name_in_a_request_stays_one_segment_of_the_path(api, online):
    for name in ("..", "a/../../secrets/b", "a?watch=1"):
        assert online.post("/raycluster/sync", json={"parent": cluster(name=name)}).status_code == 429
    assert api.requests == [("GET", "/apis/ray.io/v1/namespaces/default/rayclusters/a%3Fwatch%3D1")]


@pytest.mark.parametrize("padding", [0, 2**20])
def test_a_pool_takes_its_queue_from_the_related_objects(offline, padding):
    queued = {name: {"metadata": {"name": name, "uid": name}} for name in ("a", "b")}
    request = {"parent": pool(), "related": {"RayJob.ray.io/v1": queued}, "unused": "x" * padding}
    assert offline.post("/rayclusterpool/sync", json=request).json()["status"]["queued"] == 2


def test_a_large_request_gets_the_same_answer(world, offline):
    request = request_for(world, world.apply(cluster(group(2))))
    padded = json.dumps(request) + " " * 2**21
    assert (
        offline.post("/raycluster/sync", content=padded).json() == offline.post("/raycluster/sync", json=request).json()
    )
    assert len(request["children"][POD.key]) == 3


@pytest.mark.parametrize(
    ("spoil", "detail"),
    [
        (lambda request: request.pop("parent"), "parent: is required"),
        (lambda request: request["parent"].update(spec={"a": "x" * 2**22}), "parent: is over the limit of 4 MiB"),
        (lambda request: request["children"].update({POD.key: {"a": {}}}), "children.Pod.v1.a.metadata: is required"),
        (lambda request: request["children"].update(a=dict.fromkeys(range(50_001))), "children: are over the limit"),
        (lambda request: request.update(children=[]), "`$.children`"),
    ],
)
def test_a_large_request_that_is_malformed_names_the_field(offline, spoil, detail):
    request = {"parent": cluster(), "children": {}}
    spoil(request)
    response = offline.post("/raycluster/sync", content=json.dumps(request) + " " * 2**21)
    assert (response.status_code, detail in response.json()["detail"]) == (422, True)


def test_kuberays_series_keep_their_names_and_labels(world, online):
    run = world.apply(job())
    world.apply(service())
    world.run(7)
    run.end_in_ray()
    series = dict(
        line.rsplit(" ", 1) for line in online.get("/metrics").text.splitlines() if line.startswith("kuberay")
    )
    assert {name.partition("{")[0].removeprefix("kuberay_") for name in series} == {
        *("cluster_info", "cluster_condition_provisioned", "cluster_provisioned_duration_seconds"),
        *("job_info", "job_deployment_status", "job_execution_duration_seconds"),
        *("service_info", "service_condition_ready", "service_condition_upgrade_in_progress"),
    }
    uid = run.object["metadata"]["uid"]
    marks = f'job_deployment_status="Complete",name="job",namespace="team",retry_count="0",uid="{uid}"'
    assert series[f"kuberay_job_execution_duration_seconds{{{marks}}}"] == "8.0"
    assert sum('owner_kind="RayJob"' in name for name in series) == len(world.all(RAY_CLUSTER)) - 1
