"""`download`: the results of a job that someone is to fetch, and what the operator and the command tell each other."""

from enum import StrEnum
from pathlib import PurePosixPath
from typing import Annotated

from metaray.api.base import Crd, Int32, Model
from metaray.kube import labels
from metaray.kube.json import compact, json_object

AWAITING_DOWNLOAD = "AwaitingDownload"
"""The condition of a finished job. Once it is False, it stays so."""
MOST_PATHS, LONGEST_PATH = 32, 255
SHORTEST_WAIT_SECONDS = 20
HEARTBEAT_SECONDS = 30
"""A transfer that makes progress says so at least this often."""


class Download(Model):
    paths: Annotated[list[str], Crd(minItems=1, maxItems=MOST_PATHS)]
    """Files and folders, relative to the driver's working directory."""
    wait_seconds: Annotated[Int32, Crd(minimum=SHORTEST_WAIT_SECONDS)] = 600
    """How long the finished job keeps its cluster while no download makes progress. The default is 600."""


class Stage(StrEnum):
    """The reasons of the condition."""

    AWAITED = "Awaited"
    UNDER_WAY = "UnderWay"
    DOWNLOADED = "Downloaded"
    INCOMPLETE = "Incomplete"
    TIMED_OUT = "TimedOut"
    LOST = "Lost"
    NOT_STARTED = "NotStarted"


class Report(Model):
    """The annotation in which a command says how far it has come."""

    uid: str = ""
    """The job's, since a copy of a job has its annotations too."""
    stage: str = Stage.AWAITED.value
    time: str = ""
    message: str = ""

    @classmethod
    def of(cls, uid: str, annotations: dict[str, str]) -> "Report":
        report = cls.from_stored(json_object(annotations.get(labels.DOWNLOAD, "")))
        return report if report.uid == uid else cls()

    def as_annotation(self) -> str:
        return f"{labels.DOWNLOAD}={compact(self.as_json())}"


def complaint_about(path: str) -> str:
    """What is wrong with an entry of `paths`, if anything."""
    parts = PurePosixPath(path).parts
    if path.startswith(("/", "~")) or ".." in parts:
        return "must be a relative path inside the working directory, without .."
    if not parts:
        return "must name a file or a folder inside the working directory"
    if "*" in path or "?" in path:
        return "cannot be a pattern. Name the folder that has the files"
    if not path.isprintable() or len(path) > LONGEST_PATH:
        return f"must be printable text of at most {LONGEST_PATH} characters"
    return ""
