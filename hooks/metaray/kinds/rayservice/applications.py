"""Serve's state on one cluster, as Ray reports it."""

from dataclasses import dataclass
from typing import NamedTuple

from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import ApplicationStatus, DeploymentStatus, ServingStatus
from metaray.kinds.inputs.hiding import without_values
from metaray.kinds.raycluster import dashboard
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice import serve_config
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube.json import Json, dig

FAILED = ("DEPLOY_FAILED", "UNHEALTHY")
_MESSAGE_CHARACTERS = 3000
_HIDDEN_NAMES = "METARAY_HIDDEN_VARIABLES"
"""A variable that the sender adds. So Ray's echo of the config says which values to hide."""


@dataclass(frozen=True)
class ConfigState:
    is_applied: bool | None
    """Whether Ray has the config. None where Ray could not be asked."""
    reason: str
    message: str
    cause: Cause = Cause.DEPLOYING
    is_refused: bool = False
    """Whether Ray has rejected the config, so that to send it again is of no use."""

    @property
    def wait(self) -> Wait | None:
        return None if self.is_applied else Wait(self.cause, self.message)


class NotRunning(NamedTuple):
    reason: str
    """That of the condition `ApplicationsRunning`."""
    wait: Wait


def observe(rayservice: RayService, serving: ServingStatus, cluster: ObservedCluster) -> Json | ConfigState:
    """Ray's answer, copied into the status, or why there is none."""
    if not cluster.ray_is_ready(rayservice.sync):
        serving.application_statuses = {}
        return ConfigState(None, "HeadNotReady", cluster.not_ready.message, cluster.not_ready.cause)
    reply = dashboard.Dashboard(rayservice.sync, cluster.name).serve_applications()
    if reply.code != 200:
        cause = reply.error or f"it answers {reply.code}"
        return ConfigState(
            None, "RaySilent", f"Ray cannot be asked about Serve on {cluster.name}: {cause}", Cause.RAY_UNREACHABLE
        )
    serving.application_statuses = {name: _status(app) for name, app in serve_config.applications(reply.body).items()}
    return reply.body


def not_running(serving: ServingStatus) -> NotRunning | None:
    """For the first application that does not run, the failed ones first."""
    apps = serving.application_statuses
    if not apps:
        message = f"RayCluster {serving.ray_cluster_name} has no application"
        return NotRunning("NoApplications", Wait(Cause.DEPLOYING, message))
    failed = [name for name in sorted(apps) if apps[name].status in FAILED]
    starting = [name for name in sorted(apps) if apps[name].status != "RUNNING"]
    for name in (*failed, *starting):
        reason = apps[name].status.title().replace("_", "")
        return NotRunning(reason if reason.isalpha() else "Unknown", trouble(name, apps[name]))
    return None


def trouble(name: str, app: ApplicationStatus) -> Wait:
    """What an application that does not run says for itself."""
    unhealthy = [deployment for deployment in app.serve_deployment_statuses.values() if deployment.status != "HEALTHY"]
    sentences = [f"Application {name} is {app.status}.", app.message, *(deployment.message for deployment in unhealthy)]
    message = " ".join(sentence for sentence in sentences if sentence).strip()
    return Wait(Cause.APPLICATION_FAILED if app.status in FAILED else Cause.DEPLOYING, message)


def _status(app: Json) -> ApplicationStatus:
    sent = dig(app, "deployed_app_config", "runtime_env", "env_vars")
    hidden = {name: dig(sent, name) for name in str(dig(sent, _HIDDEN_NAMES) or "").split()}
    deployments = app.get("deployments")
    every = deployments.items() if isinstance(deployments, dict) else ()
    statuses = {name: DeploymentStatus(**_words(entry, hidden)) for name, entry in every if isinstance(entry, dict)}
    return ApplicationStatus(**_words(app, hidden), serve_deployment_statuses=statuses)


def _words(entry: Json, hidden: Json) -> Json:
    message = without_values(hidden, str(entry.get("message") or ""))
    return {"status": str(entry.get("status") or "")[:_MESSAGE_CHARACTERS], "message": _end_of(message)}


def _end_of(message: str) -> str:
    """A traceback has its error at the end. It is cut at a line, where it has any."""
    if len(message) <= _MESSAGE_CHARACTERS:
        return message
    return "…\n" + message[-_MESSAGE_CHARACTERS:].split("\n", 1)[-1]
