"""Run jobs and deploy services from Python.

    job = Client(namespace="team").run(["python", "train.py"], pool="small", working_dir=".")
    for line in job.logs(follow=True):
        print(line, end="")
    result = job.wait()

These modules import what reads a cluster only when it is used, so that `metaray run` creates its job sooner.
"""

from metaray.client.client import Client
from metaray.client.errors import Closed, NotFound, NotReady, NotStopped, PartlyStarted, Timeout
from metaray.client.job import Job
from metaray.client.keywords import DeployOptions, PoolOptions, Run, RunOptions
from metaray.client.logs import Logs
from metaray.client.objects import RayObject, Resource
from metaray.client.pool import Pool
from metaray.client.progress import Progress
from metaray.client.results import JobResult
from metaray.client.service import Service
from metaray.clients.errors import NoCluster, Unreadable
from metaray.clients.kubectl import KubectlError
from metaray.deploy.errors import (
    Conflict,
    DeployError,
    NoSuchService,
    NoSuchVersion,
    Replaced,
    Stuck,
    Unsupported,
    VersionFailed,
)
from metaray.deploy.serving import Serving
from metaray.errors import MetarayError
from metaray.run.errors import AlreadyExists, BadCommand, BadOption, InvalidObject

__all__ = [
    "AlreadyExists",
    "BadCommand",
    "BadOption",
    "Client",
    "Closed",
    "Conflict",
    "DeployError",
    "DeployOptions",
    "InvalidObject",
    "Job",
    "JobResult",
    "KubectlError",
    "Logs",
    "MetarayError",
    "NoCluster",
    "NoSuchService",
    "NoSuchVersion",
    "NotFound",
    "NotReady",
    "NotStopped",
    "PartlyStarted",
    "Pool",
    "PoolOptions",
    "Progress",
    "RayObject",
    "Replaced",
    "Resource",
    "Run",
    "RunOptions",
    "Service",
    "Serving",
    "Stuck",
    "Timeout",
    "Unreadable",
    "Unsupported",
    "VersionFailed",
]
