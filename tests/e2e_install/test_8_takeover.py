"""Metacontroller's leader is killed while jobs run."""

import time

from metaray.kube.kinds import POD, RAY_CLUSTER, RAY_JOB
from tests.e2e.kube import Kube, new_namespace, until
from tests.e2e.light import light_cluster, light_group
from tests.e2e_install.commands import held_job, helm, release, run, uids

ROUNDS = 5


def leader(system):
    holder = system.kubectl("get", "lease/metaray-metacontroller", "-o", "jsonpath={.spec.holderIdentity}")
    return holder.partition("_")[0]


def wait_for_a_standby(system):
    system.kubectl("rollout", "status", "deployment/metaray-metacontroller", "--timeout=2m")


def test_the_standby_takes_over_and_no_job_notices():
    """Prints how long each takeover takes: from the kill until the new leader has created a pod."""
    helm("install", "--take-ownership", "--force-conflicts", "--set=metacontroller.replicas=2")
    system = Kube("metaray")
    with new_namespace() as kube:
        kube.create(light_cluster(light_group(0)))
        for name in ("first", "second"):
            kube.create(held_job(name))
        for name in ("first", "second"):
            kube.wait(RAY_JOB, name, jobStatus="RUNNING")
        before = uids(kube)

        for replicas in range(1, ROUNDS + 1):
            wait_for_a_standby(system)
            old = leader(system)
            began = time.monotonic()
            system.delete(POD, old, "gracePeriodSeconds=0")
            until(lambda old=old: not system.get(POD, old), "the leader to go")
            until(lambda old=old: leader(system) != old, "another leader")
            kube.scale("demo", replicas)
            until(lambda replicas=replicas: len(kube.workers()) == replicas, "the new worker")
            print(f"Takeover {replicas}: {time.monotonic() - began:.1f} s")
        kube.wait(RAY_CLUSTER, "demo", readyWorkerReplicas=ROUNDS)
        assert before.items() <= uids(kube).items()

        system.delete(POD, leader(system), "gracePeriodSeconds=0")
        assert release(kube, "first") == 1  # it ends while nobody leads
        assert release(kube, "second") == 1
        kube.kubectl("delete", "rayjobs,rayclusters", "--all")
    run("helm", "uninstall", "metaray", "-n", "metaray", "--wait")
