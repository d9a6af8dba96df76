"""Submits a job unless Ray has it, and follows it to its end. The exit code is about that, not the job's outcome."""

from __future__ import annotations

import json
import os
import shlex
import sys
import time
import zipfile
from typing import Any, NoReturn
from urllib.parse import quote

from metaray.agents.dashboard import Dashboard, end_on_sigterm, parsed, say, write_termination_message
from metaray.agents.expand import in_command, in_data
from metaray.agents.hiding import HidingDashboard, hidden, hide_in_stdout
from metaray.agents.log_tail import LogTail
from metaray.agents.named_files import NamedFiles
from metaray.agents.pool_environment import over_pools
from metaray.agents.variables import check_environment, read_variables, with_variables

GIVE_UP_SECONDS = 600
RAY_IS_GONE = 3
ATTEMPT_KEY = "metaray.io/attempt-key"
SHORT_JOB_SECONDS = 20
SLOW_POLL_SECONDS = 60
REPORTED = ("status", "message", "start_time", "end_time", "error_type", "driver_exit_code")
NODES = "/api/v0/nodes?limit=10000&filter_keys=state&filter_predicates=%3D&filter_values=ALIVE"


def give_up(message: str, code: int = 1) -> NoReturn:
    write_termination_message(message=message)
    say(message)
    sys.exit(code)


def submission_of(order: dict[str, Any]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The job to post, and the packages that it names."""
    values = {name: os.environ[name] for name in order.get("expand", []) if name in os.environ}
    written = dict(order["job"])
    download = written.pop("download", None)
    job: dict[str, Any] = {
        key: (in_command if key == "entrypoint" else in_data)(item, values) for key, item in written.items()
    }
    job["submission_id"] = order["id"]
    env: dict[str, Any] = {}
    packages: dict[str, bytes] = {}
    if order.get("files") or job.get("runtime_env") or download:  # only such a job's program has NamedFiles
        files = NamedFiles(job.get("runtime_env", {}), order.get("files", ""))
        if download and download["is_shared"]:
            files.make_working_dir_private(os.urandom(16))
        env, packages = files.env, files.packages
    if "pool" in order:
        env = over_pools(env, order["pool"])
    if env:
        job["runtime_env"] = env
    job = with_variables(job, read_variables(order.get("variables", [])))
    if download:
        job = with_step_before_driver(job, download)
    check_environment([job.get("runtime_env"), job.get("metadata")])
    return job, packages


def with_step_before_driver(job: dict[str, Any], download: dict[str, Any]) -> dict[str, Any]:
    """Ray expands `$` in a variable's value, so this one has none."""
    attempt = {"id": job["submission_id"], "key": job.get("metadata", {}).get(ATTEMPT_KEY, "")}
    order = json.dumps({**attempt, "paths": download["paths"], "keep_seconds": download["keep_seconds"]})
    arguments = shlex.join(["-I", "-c", download["program"], order.replace("$", r"\u0024")])
    step = f'"`command -v python || command -v python3 || echo python`" {arguments}'
    env = job.get("runtime_env", {})
    variables = {**(env.get("env_vars") or {}), download["variable"]: step}
    return {**job, "entrypoint": download["prefix"] + job["entrypoint"], "runtime_env": {**env, "env_vars": variables}}


def has_local_paths(job: dict[str, Any]) -> bool:
    env = job.get("runtime_env", {})
    modules = env.get("py_modules")
    paths = [env.get("working_dir"), *(modules if isinstance(modules, list) else [])]
    return any(isinstance(path, str) and "://" not in path for path in paths)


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


def send(ray: Dashboard, job: dict[str, Any], uploads: bool, packages: dict[str, bytes]) -> tuple[int, str]:
    for name, content in packages.items():
        code, text = ray.call("PUT", "/api/packages/gcs/" + quote(name), content)
        if code != 200:
            return code, text
    if uploads and has_local_paths(job):
        return upload_and_post(ray, job)
    return ray.call("POST", "/api/jobs/", job)


def is_anothers(in_ray: dict[str, Any], job: dict[str, Any]) -> bool:
    key = job.get("metadata", {}).get(ATTEMPT_KEY)
    return bool(key and (in_ray.get("metadata") or {}).get(ATTEMPT_KEY) != key)


def submit(ray: Dashboard, job: dict[str, Any], path: str, uploads: bool, packages: dict[str, bytes]) -> None:
    began = said = time.monotonic()
    while True:
        code, text = ray.call("GET", path)
        if code == 200 and is_anothers(parsed(text), job):
            give_up(f"Ray has another job with the id {job['submission_id']}")
        if code == 404:
            code, text = send(ray, job, uploads, packages)
        if code == 200:
            return
        waited, text = time.monotonic() - began, hidden(job, text)
        if code in (400, 401, 403) or waited > GIVE_UP_SECONDS:
            give_up(f"Ray did not take the job ({code or 'no answer'}): {text}")
        if time.monotonic() - said > 15:
            said = time.monotonic()
            say(f"Waiting for Ray at {ray.address}: {text[-200:]}")
        time.sleep(min(0.1 + waited / 100, 2))


def await_start(ray: Dashboard, path: str) -> dict[str, Any]:
    """Ray's record of the job, once that is no longer pending. It is empty if Ray has lost the job."""
    began = answered = time.monotonic()
    while True:
        code, text = ray.call("GET", path)
        job = parsed(text) if code == 200 else {}
        if code == 404 or job.get("status", "PENDING") != "PENDING":
            return job
        if job:
            answered = time.monotonic()
        elif time.monotonic() - answered > GIVE_UP_SECONDS:
            give_up(f"Ray has stopped answering: {text}", RAY_IS_GONE)
        time.sleep(min(0.1 + (time.monotonic() - began) / 100, 2))


def report_failed_start(ray: Dashboard, job: dict[str, Any], path: str) -> None:
    """With no driver, the log has only Ray's error. That can repeat a value, as pip does with a bad requirement."""
    log = parsed(ray.call("GET", path + "/logs")[1]).get("logs") or job.get("message") or ""
    sys.stdout.buffer.write(hidden(job, log).rstrip("\n").encode(errors="replace") + b"\n")
    sys.stdout.flush()
    write_termination_message(**{key: job.get(key) for key in REPORTED})
    say(f"Job {job.get('submission_id')} ended as {job['status']}")


def follow(ray: Dashboard, path: str) -> None:
    tail = LogTail(ray, path)
    began = answered = time.monotonic()
    while True:
        tail.closed.clear()
        code, text = ray.call("GET", path)
        job = parsed(text) if code == 200 else {}
        if job.get("status") in ("SUCCEEDED", "FAILED", "STOPPED"):
            is_whole = tail.finish()
            write_termination_message(**{key: job.get(key) for key in REPORTED})
            end = f", after {tail.lines} lines" if is_whole else ". Ray did not give the end of its output"
            say(f"Job {job.get('submission_id')} ended as {job['status']}{end}")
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
    path = "/api/jobs/" + quote(order["id"], safe="")
    ray = HidingDashboard(order["address"], path)
    if order.get("nodes"):
        await_nodes(ray, order["nodes"], path)
    if not order.get("attach"):
        try:
            job, packages = submission_of(order)
        except (ValueError, OSError, zipfile.BadZipFile) as error:
            give_up(f"The job cannot be sent to Ray: {error}")
        submit(ray, job, path, bool(order.get("follow")), packages)
    if not order.get("follow"):
        return
    say(f"The output of job {order['id']} follows")
    if order.get("hide"):
        started = await_start(ray, path)
        if started.get("status") == "FAILED" and not started.get("driver_node_id"):
            report_failed_start(ray, started, path)
            return
        hide_in_stdout(started)
    follow(ray, path)


if __name__ == "__main__":
    end_on_sigterm()
    main(json.loads(sys.argv[1]))
