"""Sends a Serve config once. With no applications in the order, it changes only the capacity of those that run."""

from __future__ import annotations

import json
import sys
import time
from typing import Any

from metaray.agents.dashboard import Dashboard, end_on_sigterm, parsed, write_termination_message

PATH = "/api/serve/applications/"


def with_running_applications(config: dict[str, Any], live: dict[str, Any]) -> dict[str, Any]:
    running = [app.get("deployed_app_config") for app in live.get("applications", {}).values()]
    return {**config, "applications": [app for app in running if app], "config_id": live.get("applied_config_id")}


def send(ray: Dashboard, order: dict[str, Any]) -> None:
    began = time.monotonic()
    while True:
        code, text = ray.call("GET", PATH)
        live = parsed(text)
        config = order["config"] if order.get("whole") else with_running_applications(order["config"], live)
        is_live = config.get("config_id") and live.get("applied_config_id") == config["config_id"]
        if is_live and live.get("target_capacity") == config.get("target_capacity"):
            return  # a second PUT would restart imports that are under way
        if code == 200:
            code, text = ray.call("PUT", PATH, config, timeout=300)
        if code == 200:
            print("Ray has accepted the config")
            return
        if code in (400, 501):
            write_termination_message(refused=True, message=text[:2500])
            sys.exit(f"Ray has refused the config: {text}")
        time.sleep(min(0.1 + (time.monotonic() - began) / 100, 5))


if __name__ == "__main__":
    end_on_sigterm()
    order = json.loads(sys.argv[1])
    send(Dashboard(order["address"]), order)
