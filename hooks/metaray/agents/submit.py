"""Submits a job unless Ray has it, and follows it to its end. The exit code is about that, not the job's outcome."""

from __future__ import annotations

import json
import os
import sys
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

from metaray.agents.dashboard import Dashboard, end_on_sigterm, parsed, say, write_termination_message
from metaray.agents.expand import in_command, in_data
from metaray.agents.log_tail import LogTail
from metaray.agents.package import package_of

GIVE_UP_SECONDS = 600
RAY_IS_GONE = 3
SHORT_JOB_SECONDS = 20
SLOW_POLL_SECONDS = 60
REPORTED = ("status", "message", "start_time", "end_time", "error_type", "driver_exit_code")
NODES = "/api/v0/nodes?limit=10000&filter_keys=state&filter_predicates=%3D&filter_values=ALIVE"


def give_up(message: str, code: int = 1) -> None:
    write_termination_message(message=message)
    say(message)
    sys.exit(code)


def with_requirement_files_placed(job: dict[str, Any]) -> dict[str, Any]:
    """A file of requirements that is not in this pod is in the job's working directory, or on Ray's nodes."""
    env = dict(job.get("runtime_env", {}))
    for tool in ("pip", "uv"):
        path = env.get(tool)
        if isinstance(path, str) and not Path(path).is_file():
            is_inside = env.get("working_dir") and not Path(path).is_absolute()
            env[tool] = ["-r " + ("${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/" if is_inside else "") + path]
    return {**job, "runtime_env": env} if env else job


def has_local_paths(job: dict[str, Any]) -> bool:
    env = job.get("runtime_env", {})
    modules = env.get("py_modules")
    paths = [env.get("working_dir"), *(modules if isinstance(modules, list) else [])]
    requirement_files = [env.get("pip"), env.get("uv"), env.get("conda")]
    is_file = any(isinstance(path, str) and Path(path).is_file() for path in requirement_files)
    return is_file or any(isinstance(path, str) and "://" not in path for path in paths)


def upload_and_post(ray: Dashboard, job: dict[str, Any]) -> tuple[int, str]:
    """Only Ray's SDK can upload files."""
    from ray.job_submission import JobSubmissionClient  # type: ignore[import-not-found]

    os.environ.pop("RAY_ADDRESS", None)  # it would override the argument
    try:
        JobSubmissionClient("http://" + ray.address).submit_job(**job)
    except (ValueError, TypeError) as error:
        return 400, str(error)
    except Exception as error:
        return 0, str(error)
    return 200, ""


def await_nodes(ray: Dashboard, count: int, path: str) -> None:
    """Returns once Ray has so many nodes, or has the job from an earlier pod."""
    began = time.monotonic()
    while ray.call("GET", path)[0] != 200:
        listed: Any = parsed(ray.call("GET", NODES)[1])
        for key in ("data", "result", "result"):
            listed = listed.get(key) if isinstance(listed, dict) else None
        if isinstance(listed, list) and len(listed) >= count:
            return
        time.sleep(min(0.15 + (time.monotonic() - began) / 200, 2))


def submit(ray: Dashboard, job: dict[str, Any], path: str, uploads: bool, package: tuple[str, bytes] | None) -> None:
    began = said = time.monotonic()
    while True:
        code, text = ray.call("GET", path)
        is_new = code == 404
        if is_new and package:
            code, text = ray.call("PUT", "/api/packages/gcs/" + package[0], package[1])
        if is_new and (code == 200 or not package):
            local = uploads and has_local_paths(job)
            code, text = upload_and_post(ray, job) if local else ray.call("POST", "/api/jobs/", job)
        if code == 200:
            return
        waited = time.monotonic() - began
        if code in (400, 401, 403) or waited > GIVE_UP_SECONDS:
            give_up(f"Ray did not take the job ({code or 'no answer'}): {text}")
        if time.monotonic() - said > 15:
            said = time.monotonic()
            say(f"Waiting for Ray at {ray.address}: {text[-200:]}")
        time.sleep(min(0.1 + waited / 100, 2))


def follow(ray: Dashboard, path: str) -> None:
    tail = LogTail(ray, path)
    began = answered = time.monotonic()
    while True:
        tail.closed.clear()
        code, text = ray.call("GET", path)
        job = parsed(text) if code == 200 else {}
        if job.get("status") in ("SUCCEEDED", "FAILED", "STOPPED"):
            tail.finish()
            write_termination_message(**{key: job.get(key) for key in REPORTED})
            say(f"Job {job.get('submission_id')} ended as {job['status']}")
            return
        if code == 404:  # a failed pod would be replaced, and its successor would run the job a second time
            tail.stop()
            say("Ray no longer knows the job: its head has lost its state")
            return
        if job:
            answered = time.monotonic()
        elif time.monotonic() - answered > GIVE_UP_SECONDS:
            tail.stop()
            give_up(f"Ray has stopped answering: {text}", RAY_IS_GONE)
        age = time.monotonic() - began  # the log's stream ends a second or so after the job
        tail.closed.wait(max(age / 30, 0.1) if age < SHORT_JOB_SECONDS else SLOW_POLL_SECONDS)


def main(order: dict[str, Any]) -> None:
    ray = Dashboard(order["address"])
    values = {name: os.environ[name] for name in order.get("expand", []) if name in os.environ}
    job: dict[str, Any] = {
        key: (in_command if key == "entrypoint" else in_data)(item, values) for key, item in order["job"].items()
    }
    job["submission_id"] = order["id"]
    path = "/api/jobs/" + quote(order["id"], safe="")
    if order.get("nodes"):
        await_nodes(ray, order["nodes"], path)
    if not order.get("attach"):
        package = package_of(order["files"]) if order.get("files") else None
        if package:
            job["runtime_env"] = {**job.get("runtime_env", {}), "working_dir": "gcs://" + package[0]}
        submit(ray, with_requirement_files_placed(job), path, bool(order.get("follow")), package)
    if order.get("follow"):
        follow(ray, path)


if __name__ == "__main__":
    end_on_sigterm()
    main(json.loads(sys.argv[1]))
