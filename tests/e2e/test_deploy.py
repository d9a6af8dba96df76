"""`metaray deploy` and `metaray rollback` with the real kubectl, on real Ray."""

from metaray.kube.kinds import POD, RAY_SERVICE, SECRET
from tests.e2e.kube import until
from tests.e2e.serving import Load
from tests.manifests import IMAGE, ROOT, holds

APP = (ROOT / "examples/serve-app/app.py").read_text()


def test_a_folder_is_shipped_changed_broken_and_rolled_back_and_no_request_fails(kube, tmp_path, metaray):
    def deploy(code, *options):
        (tmp_path / "app.py").write_text(code)
        return metaray("deploy", "shop", "app:app", *options)

    def serves(number):
        return 0, f"Version {number} of rayservice/shop serves at http://shop-serve-svc.{kube.namespace}:8000\n"

    first = [f"--image={IMAGE}", "--env=GREETING=Good day"]
    assert deploy(APP, *first)[:2] == serves(1)
    assert deploy(APP, *first) == (*serves(1), "rayservice/shop is unchanged\n")
    assert kube.get(RAY_SERVICE, "shop")["metadata"]["generation"] == 1
    kube.patch(RAY_SERVICE, "shop", {"spec": {"rayClusterDeletionDelaySeconds": 5}})
    load = Load(kube)
    load.wait_for("Good day, world!")

    assert deploy(APP.replace("world", "all"), "--unset-env=GREETING")[:2] == serves(2)
    load.wait_for("Hello, all!")
    code, _, said = deploy(APP + "raise ValueError('no such model')")
    assert (code, "ValueError: no such model" in said, "Version 2 still serves." in said) == (1, True, True)

    assert metaray("rollback", "rayservice/shop")[:2] == serves(2)
    assert metaray("rollback", "rayservice/shop")[:2] == serves(4)
    load.wait_for("Good day, world!", load.answers["Good day, world!"] + 10)
    answers = load.answers
    print(f"{sum(answers.values())} requests: {answers}")
    assert set(answers) == {"Good day, world!", "Hello, all!"}
    kube.delete(RAY_SERVICE, "shop")
    until(lambda: not kube.list(SECRET), "its Secrets to go")


def test_the_code_reaches_a_worker_that_the_autoscaler_adds_and_outlasts_the_head(kube, tmp_path, metaray):
    (tmp_path / "app.py").write_text(APP)
    options = [f"--image={IMAGE}", "--workers=0", "--max-workers=1", "--env=GREETING=$HOME $(A) ${B}"]
    assert metaray("deploy", "shop", "app:app", *options)[0] == 0
    load, answer = Load(kube), "$HOME $(A) ${B}, world!"
    load.wait_for(answer)
    (head,) = kube.heads()
    kube.delete(POD, head["metadata"]["name"], "gracePeriodSeconds=1")
    until(lambda: not holds(kube.get(RAY_SERVICE, "shop"), "UpToDate"), "the loss to show", 60)
    assert metaray("deploy", "shop")[0] == 0
    load.wait_for(answer, load.answers[answer] + 10)
    assert (len(kube.workers()), kube.status(RAY_SERVICE, "shop")["servingVersion"]) == (1, 1)
