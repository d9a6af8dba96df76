"""The tests' world refuses what a real cluster would, or the stories in it would prove nothing."""

import base64
from dataclasses import replace

from metaray.kube.kinds import JOB, POD, RAY_CLUSTER, SECRET
from metaray.reconcile.facts import AskRay, Get, List
from tests.manifests import cluster, job
from tests.world.decisions import Decisions


def test_ray_takes_only_its_own_token(world):
    name = world.apply(cluster()).object["metadata"]["name"]
    token = base64.b64decode(world.one(SECRET)["data"]["auth_token"]).decode()
    query = AskRay("team", f"{name}-head-svc", 8265, "api/version", token)
    codes = [world.node.ask(replace(query, token=sent)).code for sent in (token, "another", "")]
    assert codes == [200, 401, 401]
    assert world.node.ask(replace(query, namespace="other")).error == "no connection"


def test_a_submitter_with_another_token_fails(world):
    def swap_the_token(obj):
        for container in obj["spec"]["template"]["spec"]["containers"] if obj["kind"] == "Job" else ():
            container["env"].append({"name": "RAY_AUTH_TOKEN", "value": "another"})

    world.store.webhook = swap_the_token
    assert world.apply(job()).outcome == ("Failed", None, "SubmissionFailed")


def test_another_namespace_has_nothing(world):
    name = world.apply(cluster()).object["metadata"]["name"]
    assert [bool(world.loop.answer(Get(RAY_CLUSTER, where, name))) for where in ("team", "other")] == [True, False]
    assert [bool(world.loop.answer(List(POD, where))) for where in ("team", "other")] == [True, False]


def test_a_failed_helper_exits_with_1(world):
    world.node.runs_helpers = False
    world.apply(job())
    world.node.end_helper(world.one(JOB), "Failed")
    (pod,) = [pod for pod in world.all(POD) if pod["status"]["phase"] == "Failed"]
    assert pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 1


def test_a_decision_is_reused_only_for_the_same_request_and_facts():
    decisions, decided, asked = Decisions(), [], []
    head, worker = Get(POD, "team", "head"), Get(POD, "team", "worker")

    def decide(read):
        decided.append(read(head) and read(worker))
        return decided[-1]

    def outcome(request, **pods):
        return decisions.outcome(request, lambda query: asked.append(query) or pods.get(query.name), decide)

    assert [outcome("a", head="up", worker="up") for _ in range(2)] == ["up", "up"]
    assert (len(decided), asked) == (1, [head, worker] * 2)
    assert outcome("a", head="up", worker="down") == "down"
    assert outcome("a", worker="up") is None
    assert outcome("b", head="up", worker="up") == "up"
    assert (len(decided), asked[4:]) == (4, [head, worker, head, head, worker])
