"""What can be read from Ray's message for a job, and from a driver's log. Older releases have nothing else."""

import re

from metaray.kinds.rayjob.submission import before_driver

SETTING_UP_NOTE = r"\S+ \S+\s+INFO job_manager\.py:\d+ -- Runtime env is setting up\."
RUNNING_NOTE = r"Running entrypoint for job \S+: "
_SETUP_LINES, _SETUP_CHARACTERS = 3, 500
_EXIT = re.compile(
    r"Job (?:entrypoint command )?failed (?:with exit code (-?\d{1,9})|due to an application error)[^\n]*\n?"
)
_MONITOR = re.compile(r"killed due to the node running low on memory\.\s+Memory on the node \(IP: ([^,\s]+),")
_LOSS = re.compile(
    r"ray\.exceptions\.(OutOfMemoryError|WorkerCrashedError|NodeDiedError|LocalRayletDiedError|RayActorError|"
    r"Actor(?:Died|Unavailable)Error|OwnerDiedError|Object(?:Lost|ReconstructionFailed\w*|FetchTimedOut)Error)\b"
)
_ADDRESS = re.compile(r"(?:\bip: |Node IP: |\(IP: |IP address )([0-9a-fA-F.:]+[0-9a-fA-F])")
_TRACEBACK = re.compile(
    r"(?<!exception occurred:\n\n)(?<!following exception:\n\n)^Traceback \(most recent", re.MULTILINE
)
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception|Exit|Interrupt)\b(?:: .*)?$", re.MULTILINE)
_FORWARDED = re.compile(r"\((?:raylet|autoscaler|gcs_server|[^()]*\bpid=\d+)[^()]*\)|\[state-dump]|\s|$")
"""What Ray passes on to a driver from its other processes. Only a message's first line names the process."""
_ABOUT_THE_CLUSTER = re.compile(r"\((?:raylet|autoscaler|gcs_server)(?:[ ,][^()]*)?\) ")
_OWN_LINES = 100
SEARCHED_LINES = 2000
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def exit_code(message: str) -> int | None:
    found = _EXIT.match(message)
    return int(found[1]) if found and found[1] else None


def is_drivers_exit(message: str) -> bool:
    return bool(_EXIT.match(message))


def log_in(message: str) -> str:
    return _EXIT.sub("", message, count=1)


def plain(log: str) -> str:
    return _COLOUR.sub("", log).replace("\r\n", "\n").replace("\0", "")


def is_about_the_cluster(line: str) -> bool:
    """Whether Ray's own processes have written a line of the driver's log. What a task prints is the job's output."""
    return bool(_ABOUT_THE_CLUSTER.match(plain(line)))


def without_notes(log: str, entrypoint: str) -> str:
    """Ray's copy of the command can come after all that a quick driver prints."""
    whole = f"(?:{re.escape(before_driver.PREFIX)})?{re.escape(entrypoint.strip())}$"
    command = rf"{RUNNING_NOTE}(?:{whole}|.*)"
    return re.sub(rf"(?:^{SETTING_UP_NOTE}$|{command})\n?", "", log, flags=re.MULTILINE)


def last_error(log: str) -> str:
    """The latest traceback with those that led to it. An error that the driver survived comes before."""
    starts = [found.start() for found in _TRACEBACK.finditer(log)]
    return log[starts[-1] :] if starts else log


def drivers_end(log: str) -> str:
    """From the driver's own last hundred lines on. An error before those is one that it has survived."""
    lines, own = log.splitlines(keepends=True), 0
    for index in reversed(range(len(lines))):
        own += not _FORWARDED.match(lines[index])
        if own > _OWN_LINES:
            return "".join(lines[index + 1 :])
    return log


def around_last_error(log: str) -> tuple[str, str] | None:
    """The log up to the end of its last exception, and what follows that."""
    error = last_error(log)
    exceptions = list(_EXCEPTION.finditer(error)) if _TRACEBACK.match(error) else []
    if not exceptions:
        return None
    end = len(log) - len(error) + exceptions[-1].end()
    return log[:end], log[end:]


def last_line(log: str) -> str:
    """The exception, or else whatever was printed last."""
    exceptions = _EXCEPTION.findall(last_error(log))
    return str(exceptions[-1]) if exceptions else log.strip().rpartition("\n")[2].strip()


def end_of_setup_error(message: str) -> str:
    """Ray's message for a runtime environment is its own traceback, and only then the installer's output."""
    lines = [line.strip() for line in plain(message).splitlines() if line.strip()]
    return " ".join(lines[-_SETUP_LINES:])[-_SETUP_CHARACTERS:].rstrip(".")


def killed_by_monitor(text: str) -> str:
    """The address of the node on which Ray's memory monitor has killed something."""
    found = _MONITOR.search(text)
    return found[1] if found else ""


def lost_worker_error(error: str) -> str:
    """The name of the exception, if it says that a worker went away."""
    found = _LOSS.search(error)
    return found[1] if found else ""


def addresses(error: str) -> list[str]:
    return _ADDRESS.findall(error)
