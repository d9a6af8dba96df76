"""`tlsOptions` beside cert-manager."""

from metaray.kube.kinds import CERTIFICATE, POD, SECRET
from tests.manifests import cluster, group

TLS = {"enabled": True}


def issue(world):
    for certificate in world.all(CERTIFICATE):
        spec = certificate["spec"]
        if not world.store.get(SECRET, spec["secretName"]):
            labels = dict(spec["secretTemplate"]["labels"])
            world.store.create(SECRET.new(spec["secretName"], labels, data={"tls.key": "a2V5"}))
        ready = {"type": "Ready", "status": "True", "observedGeneration": certificate["metadata"]["generation"]}
        world.node.set_status(certificate, conditions=[ready])
    world.run()


def test_a_cert_manager_that_does_not_run_is_named(world):
    demo = world.apply(cluster(group(), tlsOptions=TLS))
    assert world.writes_during(15) == []
    assert (demo.status["cause"], demo.condition("Stalled")) == ("Creating", None)
    world.run(30)
    assert demo.condition("Stalled")["message"] == (
        "cert-manager has not looked at Certificate ray-ca-certificate-demo. Check that its controller runs"
    )
    assert (world.all(POD), world.writes_during(60)) == ([], [])
    issue(world)
    assert (demo.status["state"], demo.condition("Stalled")) == ("ready", None)


def test_a_certificate_that_is_not_issued_has_cert_managers_words(world):
    demo = world.apply(cluster(tlsOptions=TLS))
    failure = {"type": "Issuing", "status": "False", "message": "The certificate request has failed"}
    authority = world.store.get(CERTIFICATE, "ray-ca-certificate-demo")
    world.node.set_status(authority, conditions=[{"type": "Ready", "status": "False", "message": "No Secret"}, failure])
    world.run(45)
    assert demo.status["reason"] == (
        "cert-manager has not issued Certificate ray-ca-certificate-demo: The certificate request has failed"
    )


def test_a_later_worker_says_that_it_waits_for_its_certificate(world):
    demo = world.apply(cluster(group(0), tlsOptions=TLS))
    issue(world)
    world.node.starts_pods = False
    demo.patch_group(replicas=1)
    (worker,) = world.workers
    world.node.set_status(worker, podIP="10.0.1.1")
    world.run(45)
    assert demo.condition("Stalled")["message"] == (
        f"Pod {worker['metadata']['name']} waits for a certificate with its address. "
        "cert-manager has not looked at Certificate ray-worker-cert-demo. Check that its controller runs"
    )
    issue(world)
    assert demo.status["cause"] == "Starting"


def test_a_secret_is_collected_only_after_its_certificate(world):
    demo = world.apply(cluster(tlsOptions=TLS))
    issue(world)
    for certificate in world.all(CERTIFICATE):
        secret = world.store.get(SECRET, certificate["spec"]["secretName"])
        owners = {owner["uid"] for owner in secret["metadata"]["ownerReferences"]}
        assert owners == {demo.object["metadata"]["uid"], certificate["metadata"]["uid"]}
        assert secret["data"] == {"tls.key": "a2V5"}
    assert world.writes_during(10) == []
    demo.delete()
    assert world.all(SECRET) == []
