"""The real commands of the Jobs that let requests finish, against a stand-in for Ray's dashboard."""

import json

from metaray.agents import send_config
from metaray.kube.kinds import JOB
from tests.agents import child_job
from tests.kinds.rayservice.test_draining import busy_old_cluster


def test_it_submits_one_driver_repeats_its_reports_and_ends_with_it(world, tmp_path):
    busy_old_cluster(world)
    submitted, lines = [], ['{"requests": 2}', '{"requests": 0, "isFinished": true}']

    def dashboard(request):
        if request.command == "POST":
            submitted.append(json.loads(request.body))
            return 200, {}
        if request.path.endswith("/logs"):
            return 200, {"logs": f"{lines.pop(0)}\nA warning of Ray's\n"}
        return (200, {"status": "RUNNING"}) if submitted else (404, b"")

    ending = child_job.run(world.one(JOB), dashboard, tmp_path)
    assert (ending.code, len(submitted)) == (0, 1)
    assert [json.loads(line)["requests"] for line in ending.output.splitlines()] == [2, 0]


class Serve:
    def __init__(self, application, timeouts):
        deployments = {name: {"deployment_config": {send_config.GRACE: seconds}} for name, seconds in timeouts.items()}
        self.live = {"applications": {"shop": {"deployed_app_config": application, "deployments": deployments}}}
        self.puts = []

    def call(self, method, path, body=None, timeout=0):
        if method == "PUT":
            self.puts.append(body)
        return 200, json.dumps(self.live)


def test_replicas_get_the_time_to_finish_before_the_capacity_falls(monkeypatch):
    monkeypatch.setattr(send_config.time, "sleep", lambda seconds: None)
    application = {"name": "shop", "import_path": "shop:app", "deployments": [{"name": "Till", "num_replicas": 2}]}
    serve = Serve(application, {"Till": 20, "Door": 20, "Patient": 3600})
    send_config.put(serve, {"applications": [application], "target_capacity": 50}, True, 900)
    lengthened = [{"name": "Till", "num_replicas": 2, send_config.GRACE: 900}, {"name": "Door", send_config.GRACE: 900}]
    sent = [(config["target_capacity"], config["applications"][0]["deployments"]) for config in serve.puts]
    assert sent == [(100, lengthened), (50, lengthened)]
