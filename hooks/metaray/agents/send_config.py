"""Sends a Serve config once. With no applications in the order, it changes only the capacity of those that run."""

from __future__ import annotations

import json
import sys
import time
from typing import Any, NoReturn
from urllib.parse import quote

from metaray.agents.dashboard import Dashboard, end_on_sigterm, parsed, write_termination_message
from metaray.agents.serve_inputs import BadInput, ServeInputs

PATH = "/api/serve/applications/"
GRACE = "graceful_shutdown_timeout_s"
UPDATE_SECONDS = 60
ERROR_SECONDS = 120


def with_running_applications(config: dict[str, Any], live: dict[str, Any]) -> dict[str, Any]:
    running = [app.get("deployed_app_config") for app in live.get("applications", {}).values()]
    return {**config, "applications": [app for app in running if app], "config_id": live.get("applied_config_id")}


def capacity(fields: dict[str, Any]) -> float:
    return 100 if fields.get("target_capacity") is None else float(fields["target_capacity"])


def hasty_deployments(live: dict[str, Any], app: dict[str, Any], seconds: int) -> list[str]:
    """Those of an application that kill a stopping replica sooner. Other code may have other deployments."""
    running = live.get("applications", {}).get(app.get("name") or "default", {})
    if (running.get("deployed_app_config") or {}).get("import_path") != app.get("import_path"):
        return []
    deployments = running.get("deployments", {}).items()
    return [name for name, deployment in deployments if deployment["deployment_config"].get(GRACE, 0) <= seconds]


def with_grace(config: dict[str, Any], live: dict[str, Any], seconds: int) -> dict[str, Any]:
    applications = []
    for app in config["applications"]:
        deployments = {deployment["name"]: deployment for deployment in app.get("deployments") or []}
        for name in hasty_deployments(live, app, seconds):
            deployments[name] = {**deployments.get(name, {"name": name}), GRACE: seconds}
        applications.append({**app, "deployments": list(deployments.values())} if deployments else app)
    return {**config, "applications": applications}


def await_update(ray: Dashboard) -> None:
    """A replica is stopped with the timeout that it has, so each must have the new one before the capacity falls."""
    deadline = time.monotonic() + UPDATE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.5)
        code, text = ray.call("GET", PATH)
        if code == 200 and all(app.get("status") != "DEPLOYING" for app in parsed(text)["applications"].values()):
            return


def upload(ray: Dashboard, packages: dict[str, bytes]) -> tuple[int, str]:
    """The GET pins a package, so that Ray keeps it while no actor uses it."""
    for name, content in packages.items():
        path = "/api/packages/gcs/" + quote(name)
        code, text = ray.call("GET", path)
        if code == 404:
            code, text = ray.call("PUT", path, content)
        if code != 200:
            return code, text
    return 200, ""


def put(ray: Dashboard, config: dict[str, Any], is_whole: bool, finish_seconds: int) -> tuple[int, str]:
    code, text = ray.call("GET", PATH)
    if code != 200:
        return code, text
    live = parsed(text)
    if not is_whole:
        config = with_running_applications(config, live)
    is_live = config.get("config_id") and live.get("applied_config_id") == config["config_id"]
    if is_live and live.get("target_capacity") == config.get("target_capacity"):
        return 200, ""  # a second PUT would restart imports that are under way
    is_same_config = live.get("applied_config_id") in (None, config.get("config_id"))
    if finish_seconds and is_same_config and capacity(config) < capacity(live):
        patient = with_grace(config, live, finish_seconds)
        if patient != config and ray.call("PUT", PATH, {**patient, "target_capacity": capacity(live)}, 300)[0] == 200:
            await_update(ray)
        config = patient
    return ray.call("PUT", PATH, config, timeout=300)


def refuse(message: str, **report: str) -> NoReturn:
    write_termination_message(refused=True, message=message[:2500], **report)
    sys.exit(f"The config cannot be sent: {message}")


def send(ray: Dashboard, order: dict[str, Any]) -> None:
    try:
        inputs = ServeInputs(order)
    except BadInput as error:
        refuse(str(error), field=error.field)
    began = last_silence = time.monotonic()
    while True:
        code, text = upload(ray, inputs.packages)
        if code == 200 and not order.get("onlyFiles"):
            code, text = put(ray, inputs.config, bool(order.get("whole")), order.get("finishSeconds", 0))
        if code == 200:
            print("Ray has the files" if order.get("onlyFiles") else "Ray has the config")
            return
        if code in (400, 501):
            refuse(inputs.hide(text))
        if not code:
            last_silence = time.monotonic()
        elif time.monotonic() - last_silence > ERROR_SECONDS:
            message = f"Ray keeps answering {code}: {inputs.hide(text)}"
            write_termination_message(message=message[:2500])
            sys.exit(message)
        time.sleep(min(0.1 + (time.monotonic() - began) / 100, 5))


if __name__ == "__main__":
    end_on_sigterm()
    order = json.loads(sys.argv[1])
    send(Dashboard(order["address"]), order)
