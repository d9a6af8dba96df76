"""A cluster's children other than pods."""

import json

import pytest

from metaray.kube import kinds, labels
from metaray.kube.kinds import CERTIFICATE, INGRESS, NETWORK_POLICY, POD, SERVICE, VOLUME_CLAIM
from tests.manifests import SAMPLES, cluster, env_of, group, head, names, needs_corpus, template
from tests.world import World

ROCKSDB = {"backend": "rocksdb", "storage": {"size": "2Gi"}}
PORTS = [{"name": "dashboard", "containerPort": 8265}, {"containerPort": 7}]


def ports_of(service):
    return [(port["name"], port["port"]) for port in service["spec"]["ports"]]


def test_the_head_service_is_headless_and_follows_the_spec(world):
    demo = world.apply(cluster(headGroupSpec=head(template=template(ports=PORTS))))
    service = world.one(SERVICE)
    assert ports_of(service) == [("7-port", 7), ("dashboard", 8265), ("metrics", 8080)]
    assert (service["spec"]["clusterIP"], service["spec"]["publishNotReadyAddresses"]) == ("None", True)

    demo.patch(headServiceAnnotations={"a": "b"})
    assert world.one(SERVICE)["metadata"]["annotations"]["a"] == "b"
    assert world.one(SERVICE)["metadata"]["uid"] == service["metadata"]["uid"]
    demo.patch(headGroupSpec={"serviceType": "NodePort"})
    assert (world.one(SERVICE)["spec"]["type"], world.one(SERVICE)["spec"]["clusterIP"]) == ("NodePort", "10.96.0.9")


def test_the_head_service_selects_the_live_head_whatever_the_template_says(world):
    demo = world.apply(cluster(headGroupSpec=head(template=template(metadata={"labels": {labels.CREATED_BY: "me"}}))))
    demo.patch(headGroupSpec={"template": {"metadata": {"labels": {labels.CREATED_BY: "you"}}}})
    assert world.store.all(POD, world.one(SERVICE)["spec"]["selector"]) == [world.head]


def test_a_users_head_service_is_the_base_and_its_ports_win(world):
    base = {
        "metadata": {"name": "mine", "labels": {"a": "b"}},
        "spec": {"ports": [{"name": "ui", "port": 8265}], "selector": {"x": "y"}},
    }
    demo = world.apply(cluster(group(), headGroupSpec=head(template=template(ports=PORTS), headService=base)))
    service = world.one(SERVICE)
    assert ports_of(service) == [("ui", 8265), ("7-port", 7), ("metrics", 8080)]
    assert ("x" in service["spec"]["selector"], service["metadata"]["labels"]["a"]) == (False, "b")
    assert demo.status["head"]["serviceIP"] == "10.96.0.9"
    assert env_of(world.workers[0]["spec"]["containers"][0])["RAY_IP"] == "mine"


def test_the_serve_service_and_the_ingress_come_and_go_with_the_spec(world):
    annotations = {"ray.io/enable-serve-service": "true", "kubernetes.io/ingress.class": "nginx"}
    options = {"enableIngress": True, "ingressOptions": {"host": "ray.example.com"}}
    demo = world.apply(cluster(metadata={"annotations": annotations}, headGroupSpec=head(**options)))
    assert ports_of(world.store.get(SERVICE, "demo-serve-svc")) == [("serve", 8000)]
    spec = world.one(INGRESS)["spec"]
    assert (spec["ingressClassName"], spec["rules"][0]["host"]) == ("nginx", "ray.example.com")
    assert spec["rules"][0]["http"]["paths"][0]["backend"]["service"] == {
        "name": "demo-head-svc",
        "port": {"number": 8265},
    }

    demo.change(lambda obj: obj["metadata"].pop("annotations"))
    demo.patch(headGroupSpec={"enableIngress": False})
    assert (names(world.all(SERVICE)), world.all(INGRESS)) == (["demo-head-svc"], [])


def test_the_autoscaler_gets_its_rights_before_the_head_and_shares_its_logs(world):
    logs = template({"volumes": [{"name": "mine"}]}, volumeMounts=[{"name": "mine", "mountPath": "/tmp/ray"}])
    options = {"version": "v2", "image": "other", "env": [{"name": "A", "value": "b"}]}
    world.apply(
        cluster(group(), headGroupSpec=head(template=logs), enableInTreeAutoscaling=True, autoscalerOptions=options)
    )
    created = [kind.partition(".")[0] for verb, kind, _ in world.store.writes if verb == "create"]
    assert {"Role", "RoleBinding", "ServiceAccount"} <= set(created[: created.index("Pod")])
    ray, sidecar = world.head["spec"]["containers"]
    assert (sidecar["image"], env_of(sidecar)["A"], sidecar["volumeMounts"]) == (
        "other",
        "b",
        [{"name": "mine", "mountPath": "/tmp/ray"}],
    )
    assert ("--no-monitor" in ray["args"][0], env_of(ray)["RAY_enable_autoscaler_v2"]) == (True, "true")
    assert world.head["spec"]["serviceAccountName"] == world.one(kinds.ROLE_BINDING)["subjects"][0]["name"] == "demo"


def test_a_missing_service_account_of_the_users_is_named_and_waited_for(world):
    demo = world.apply(
        cluster(headGroupSpec=head(template=template({"serviceAccountName": "mine"})), enableInTreeAutoscaling=True)
    )
    assert (world.all(POD), "ServiceAccount mine" in demo.status["reason"]) == ([], True)
    world.store.create(kinds.SERVICE_ACCOUNT.new("mine"))
    world.run(5)
    assert (demo.status["state"], names(world.all(kinds.SERVICE_ACCOUNT))) == ("ready", ["mine"])


@pytest.mark.parametrize(("policies", "claims"), [([], 0), (["Retain"], 1), (["Retain", "DeleteWithCluster"], 0)])
def test_the_rocksdb_volume_outlives_its_cluster_only_under_retain(world, policies, claims):
    demo = world.apply(cluster(gcsFaultToleranceOptions=ROCKSDB))
    for policy in policies:
        demo.patch(gcsFaultToleranceOptions={"storage": {"deletionPolicy": policy, "size": "5Gi"}})
    assert world.one(VOLUME_CLAIM)["spec"]["resources"] == {"requests": {"storage": "2Gi"}}
    assert {"name": "gcs-storage", "mountPath": "/data/gcs"} in world.head["spec"]["containers"][0]["volumeMounts"]
    assert world.writes_during(60) == []
    demo.delete()
    assert len(world.all(VOLUME_CLAIM)) == claims
    assert world.apply(cluster(gcsFaultToleranceOptions=ROCKSDB)).status["state"] == "ready"


def test_network_policies_admit_the_cluster_and_its_helpers_and_are_pruned(world):
    dns = {"ports": [{"port": 53, "protocol": "UDP"}, {"port": 53}]}
    options = {"worker": {"egressRules": [dns]}, "workerGroups": [{"groupName": "b"}]}
    demo = world.apply(cluster(group(1, "a"), group(1, "b"), networkPolicy=options))
    specs = {policy["metadata"]["name"]: policy["spec"] for policy in world.all(NETWORK_POLICY)}
    assert {name: len(spec["egress"]) for name, spec in specs.items()} == {
        "demo-head": 1,
        "demo-workers-a": 2,
        "demo-workers-b": 1,
    }
    assert specs["demo-head"]["ingress"][1] == {
        "from": [{"podSelector": {"matchLabels": {labels.HELPER_OF: "demo"}}}],
        "ports": [{"protocol": "TCP", "port": 8265}],
    }
    assert world.writes_during(60) == []
    demo.patch(networkPolicy=None)
    assert world.all(NETWORK_POLICY) == []


def test_pods_wait_for_their_certificates_which_then_list_their_addresses(world):
    demo = world.apply(cluster(group(), tlsOptions={"enabled": True}))
    assert (world.all(POD), "Certificate ray-head-cert-demo" in demo.status["reason"]) == ([], True)
    for certificate in world.all(CERTIFICATE):
        world.node.set_status(certificate, conditions=[{"type": "Ready", "status": "True"}])
    world.run()
    (worker,) = world.workers
    assert set(world.store.get(CERTIFICATE, "ray-worker-cert-demo")["spec"]["ipAddresses"]) == {
        "127.0.0.1",
        worker["status"]["podIP"],
    }
    first, last = worker["spec"]["initContainers"]
    assert (first["name"], env_of(last)["RAY_USE_TLS"]) == ("wait-for-tls-ip-san", "1")


def test_the_history_collector_runs_in_every_pod(world):
    env = [{"name": "STORAGE_BACKEND", "value": "gcs"}, {"name": "GCS_BUCKET", "value": "b"}]
    world.apply(cluster(group(), historyServerOptions={"collectorOptions": {"image": "collector", "env": env}}))
    assert [env_of(pod["spec"]["containers"][1])["RAY_ROLE"] for pod in world.all(POD)] == ["Head", "Worker"]
    assert env_of(world.head["spec"]["containers"][0])["RAY_enable_ray_event"] == "true"


@needs_corpus
@pytest.mark.parametrize("path", SAMPLES, ids=lambda p: p.stem)
def test_every_sample_is_valid_and_comes_to_rest(path):
    world, sample = World(), json.loads(path.read_text())
    sample["metadata"].setdefault("name", "generated")
    parent = world.apply(sample)
    world.run(5)
    assert parent.condition("SpecValid") is None
    if "clusterSelector" in parent.object["spec"]:
        assert parent.condition("Waiting")["reason"] == "NotFound"
    else:
        assert world.written("create", SERVICE) or parent.condition("Ready")["reason"] == "Scheduled"
    assert world.writes_during(10) == []


@pytest.mark.parametrize(("release", "policy"), [("2.55.0", "Never"), (None, "Never"), ("2.56.0", None)])
def test_autoscaler_v2_forbids_restarts_before_ray_2_56(world, release, policy):
    world.apply(cluster(group(), rayVersion=release, enableInTreeAutoscaling=True, autoscalerOptions={"version": "v2"}))
    assert [pod["spec"].get("restartPolicy") for pod in world.all(POD)] == [policy] * 2
