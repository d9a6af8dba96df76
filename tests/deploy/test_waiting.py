"""How `metaray deploy` ends, and what it leaves behind, whatever happens meanwhile."""

import pytest

from metaray.kube import labels
from metaray.kube.kinds import POD, RAY_CLUSTER, RAY_SERVICE
from tests.deploy.conftest import SCHEMA_PATH
from tests.manifests import service


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize(("options", "outcome"), [([], "still serves"), (["--in-place"], "serves again")])
def test_a_failure_has_the_applications_error_and_says_what_serves(web, options, outcome):
    web.create(*options)
    done = web.deploy("app:app", code="raise", exits=1)
    error = "has failed (ApplicationFailed).\nApplication default is DEPLOY_FAILED. Traceback:\n  app.py\n"
    assert f"Version 2 of rayservice/web {error}ValueError: no model\nVersion 1 {outcome}.\n" in done.stderr
    assert (done.stdout, web.files) == ("", {"app.py": "one"})
    assert "Version 2 of rayservice/web has failed" in web.deploy("app:app", exits=1).stderr
    assert "Version 3 of rayservice/web has failed" in web.deploy("--retry", exits=1).stderr
    assert web.deploy("app:app", code="one").stdout.startswith("Version 1 of")


def test_the_return_of_the_last_version_is_awaited(world, web, meanwhile):
    web.create("--in-place")
    judge, states = world.node.application_of, {"RUNNING": "DEPLOYING"}
    world.node.application_of = lambda *app: {"status": states.get(judge(*app)["status"], judge(*app)["status"])}
    meanwhile += [lambda: None, states.clear]
    done = web.deploy("app:app", code="raise", exits=1)
    assert "Waiting for version 1 to serve again" in done.stderr
    assert ("Version 1 serves again." in done.stderr, web.status["servingVersion"]) == (True, 1)


def test_a_first_version_that_fails_says_that_nothing_serves(web):
    assert "No version serves." in web.create(code="raise", exits=1).stderr
    assert web.deploy("app:app", code="two").stdout.startswith("Version 2 of")


def test_an_image_that_cannot_be_pulled_ends_the_wait_and_says_what_goes_on(world, web, meanwhile):
    def fail_the_pull():
        (stuck,) = (pod for pod in world.all(POD) if pod["status"]["phase"] == "Pending")
        waiting = {"name": "ray-head", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}}
        world.node.set_status(stuck, containerStatuses=[waiting])

    web.create()
    world.node.starts_pods = False
    meanwhile.append(fail_the_pull)
    said = web.deploy("--image=misspelt:2.61.0", exits=1).stderr
    assert "Version 2 of rayservice/web cannot go on (ImagePullFailed)" in said
    assert "Version 1 still serves.\nRayCluster web-" in said
    assert "succeeds before 2030-01-01T01:00:" in said
    assert "To take it back: metaray rollback rayservice/web -n team" in said
    assert web.rollback().stdout.startswith("Version 1 of")
    world.run(5)
    assert len(world.all(RAY_CLUSTER)) == 1


def test_a_version_that_misses_its_deadline_fails(web):
    web.create("--deadline=2s")
    assert "(ProgressDeadlineExceeded)" in web.deploy("app:app", code="slow", exits=1).stderr


def test_a_head_that_is_too_busy_to_answer_is_waited_for(world, web, meanwhile):
    world.node.answers = False
    meanwhile += [lambda: None] * 6 + [lambda: setattr(world.node, "answers", True)]
    assert "Ray cannot be asked about Serve" in web.create().stderr


def test_a_suspended_service_is_not_waited_for(web):
    web.create()
    web.patch(suspend=True)
    assert "set spec.suspend to false" in web.deploy("app:app", code="two", exits=1).stderr


def test_kueues_admission_is_nobody_elses_change(world, web, meanwhile):
    def hold(obj):
        if obj["kind"] == "RayService":
            obj["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "default"}
            obj["spec"]["rayClusterConfig"]["suspend"] = True

    def admit(obj):
        obj["spec"]["rayClusterConfig"]["suspend"] = False
        template = obj["spec"]["rayClusterConfig"]["headGroupSpec"]["template"]
        template["metadata"] = {"labels": {"kueue.x-k8s.io/podset": "head"}}
        template["spec"]["nodeSelector"] = {"flavor": "spot"}

    world.store.webhook = hold
    meanwhile += [lambda: None, lambda: web.change(admit)]
    assert "serves at" in web.create().stdout
    assert world.head["spec"]["nodeSelector"] == {"flavor": "spot"}


@pytest.mark.parametrize(("event", "said"), [("edit", "Someone else has changed"), ("deletion", "was deleted before")])
def test_a_version_that_someone_replaces_is_not_reported_as_serving(web, meanwhile, event, said):
    web.create()
    first = web.spec
    meanwhile.append(web.delete if event == "deletion" else lambda: web.patch(**first))
    assert said in web.deploy("app:app", code="slow", exits=1).stderr


def test_ctrl_c_says_what_goes_on_and_how_to_wait_again(web, meanwhile):
    web.create()
    meanwhile.append(interrupt)
    said = web.deploy("app:app", code="two", exits=130).stderr
    assert "To wait for it: metaray wait rayservice/web -n team --context=test" in said
    assert web.metaray("wait", "rayservice/web").stdout.startswith("Version 2 of")
    assert web.metaray("deploy", "rayservice/web").stdout.startswith("Version 2 of")


def test_a_lost_connection_is_waited_out(api, web, meanwhile):
    meanwhile += [lambda: setattr(api, "refusal", (503, b"away")), lambda: setattr(api, "refusal", None)]
    assert "The connection to Kubernetes is lost" in web.create().stderr


def test_new_code_is_awaited_where_a_webhook_erases_the_added_fields(world, web, monkeypatch):
    def erased(obj):
        if obj["kind"] == "RayService":
            obj["spec"].pop("workingDirFrom", None)
        return obj

    update, world.store.webhook = world.store.update, erased
    monkeypatch.setattr(world.store, "update", lambda obj, *verb: update(erased(obj), *verb))
    web.create()
    assert web.deploy("app:app", code="two").stdout.startswith("Version 2 of")
    assert (web.files, web.object["metadata"]["generation"]) == ({"app.py": "two"}, 1)


def test_of_two_calls_at_once_one_is_refused_and_leaves_nothing(world, web, kubectl):
    web.create("-e", "A=1")
    kubectl.before["patch"] = lambda: web.patch(rayClusterDeletionDelaySeconds=1)
    before = web.spec
    assert "Someone else has just changed" in web.deploy("app:app", "-e", "A=2", code="two", exits=1).stderr
    assert web.spec == before | {"rayClusterDeletionDelaySeconds": 1}
    assert (len(web.secrets("code")), len(web.secrets("env"))) == (1, 1)
    kubectl.before["patch"] = lambda: web.change(lambda obj: obj["metadata"].update(labels={"team": "a"}))
    assert "Someone else has just changed" in web.deploy("app:app", exits=1).stderr
    kubectl.before["patch"] = lambda: world.store.write_status(web.object, web.status | {"numServeEndpoints": 7})
    assert web.deploy("app:app").stdout.startswith("Version 2 of")


def test_of_two_first_calls_one_is_refused(world, web, kubectl):
    kubectl.before["create"] = lambda: world.apply(service("web"))
    assert "Someone else has just created" in web.create(exits=1).stderr
    assert ("workingDirFrom" in web.spec, web.secrets("code")) == (False, [])


def test_the_code_goes_with_the_last_version_that_needs_it(web):
    web.create("--in-place", "-e", "A=0")
    first = web.secrets("code") + web.secrets("env")
    for number in range(1, 6):
        assert first == [web.secrets("code")[0], web.secrets("env")[0]]
        web.deploy("app:app", "-e", f"A={number}", code=str(number))
    left = web.secrets("code") + web.secrets("env")
    assert (len(left), [secret for secret in first if secret in left]) == (10, [])


def test_the_secrets_of_a_call_that_has_not_patched_stay_until_it_no_longer_can(world, web, kubectl):
    web.create()
    kubectl.before["patch"] = interrupt
    assert "It is safe to run this again" in web.deploy("app:app", code="two", exits=130).stderr
    web.deploy()
    assert len(web.secrets("code")) == 2
    web.deploy("--deadline=5m")
    assert (len(web.secrets("code")), web.files) == (1, {"app.py": "one"})


def test_a_secret_that_is_pruned_under_us_is_made_again(world, web, kubectl):
    web.create()
    kubectl.before["patch"] = lambda: world.store.delete(web.secrets("code")[-1])
    web.deploy("app:app", "-d", code="two")
    world.run(5)
    assert web.files == {"app.py": "two"}


def test_nothing_is_pruned_by_a_status_that_is_lost(world, web):
    web.create()
    web.deploy("app:app", code="raise", exits=1)
    world.store.edit(web.object, lambda obj: obj.pop("status"))
    web.deploy("--deadline=5m", "-d")
    assert len(web.secrets("code")) == 2


def test_a_new_service_whose_secrets_are_refused_is_deleted_again(world, web):
    world.store.refusals["Secret"] = "not for you"
    assert "rayservice/web is deleted again" in web.create(exits=1).stderr
    assert world.all(RAY_SERVICE) == []


def test_an_operator_without_versions_is_named_before_anything_is_written(world, api, web, kubectl):
    api.special[SCHEMA_PATH] = 404, {}
    assert "has no RayServices" in web.create(exits=1).stderr
    api.special[SCHEMA_PATH] = 200, {"components": {"schemas": {"io.ray.v1.RayService": {"type": "object"}}}}
    assert "no field for the code" in web.create(exits=1).stderr
    world.apply(service("web"))
    others = [condition for condition in web.status["conditions"] if condition["type"] == "Ready"]
    world.store.write_status(web.object, {"conditions": others})
    assert "keeps no versions" in web.create(exits=1).stderr
    assert (kubectl.calls, labels.SPEC in str(web.object)) == ([], False)


def test_an_operator_that_is_away_is_named(world, web, monkeypatch):
    monkeypatch.setattr(world.loop, "step", lambda: False)
    assert "has not handled the change yet. To check the installation: metaray doctor" in web.create(exits=1).stderr
