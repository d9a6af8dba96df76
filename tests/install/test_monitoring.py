import json
import re
import shutil
import subprocess

import pytest
import yaml
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from metaray.clients.connection import connect
from metaray.clients.live import Live
from metaray.kube import labels
from metaray.server import series
from metaray.server.app import create_app
from metaray.settings import Settings
from tests.manifests import ROOT, cluster, cronjob, group, job, service
from tools import grafana_dashboard

ALERTS = ROOT / "metacontroller/monitoring/alerts.yaml"
QUERIES = [panel["targets"][0]["expr"] for panel in grafana_dashboard.dashboard()["panels"]]
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")


def scrape(api, settings):
    with TestClient(create_app(settings, Live(connect(api.kubeconfig), settings))) as client:
        client.post("/raycluster/sync", json={})
        return [s for family in text_string_to_metric_families(client.get("/metrics").text) for s in family.samples]


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_promtool
def test_the_alerts_fire_when_they_should():
    cases = ROOT / "tests/install/alerts.yaml"
    promtool("test", "rules", cases)
    rules = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
    assert [rule["alert"] for rule in rules if rule["alert"] not in cases.read_text()] == []


@needs_promtool
def test_the_dashboards_queries_are_promql(tmp_path):
    rules = [{"record": f"panel{index}", "expr": query} for index, query in enumerate(QUERIES)]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yaml")


def test_the_alerts_and_the_dashboard_use_only_series_that_exist(api):
    used = set(re.findall(r"\b(?:metaray|kuberay)_[a-z_]+", " ".join([ALERTS.read_text(), *QUERIES])))
    assert used - {sample.name for sample in scrape(api, Settings())} - set(series.HELP) == set()


def test_the_series_tell_of_applications_cron_jobs_and_waits(world, api):
    world.apply(service())
    world.apply(cronjob())
    world.run(610)
    world.node.end_running_jobs("SUCCEEDED")
    world.apply(job(clusterSelector={labels.CLUSTER: "gone"}))
    world.apply(cluster(group(minReplicas=-1), name="invalid"))
    world.store.create(cluster(name="new"))
    world.store.create(cluster(name="anothers", managedBy="kueue.x-k8s.io/multikueue"))
    found = {
        (s.name.removeprefix("metaray_"), *(v for k, v in s.labels.items() if k not in ("namespace", "uid"))): s.value
        for s in scrape(api, Settings())
        if s.name in series.HELP and s.name.startswith("metaray")
    }
    assert found.keys() == {
        ("serve_application_status", "shop", "shop", "active", "RUNNING"),
        *((f"cronjob_{name}", "cron") for name in ("suspended", "active_jobs")),
        *((f"cronjob_last_{name}_timestamp_seconds", "cron") for name in ("schedule", "success")),
        ("object_waiting_seconds", "NotFound", "RayJob", "job"),
        ("object_waiting_seconds", "InvalidSpec", "RayCluster", "invalid"),
        ("object_stalled", "RayCluster", "invalid", "ValidationFailed"),
        ("object_unhandled", "RayCluster", "new"),
    }
    assert found["cronjob_last_schedule_timestamp_seconds", "cron"] == 1_893_456_600


def test_only_the_served_namespaces_are_listed(api):
    scrape(api, Settings(watch_namespace="a, b"))
    assert {path.split("/")[5] for _, path in api.requests} == {"a", "b"}
