"""One connection to a head's dashboard, over the standard input and output of a `kubectl exec`.

`kubectl port-forward` would open a port to every user of this machine. The API server's proxy is stopped by a
NetworkPolicy, cannot reach a dashboard on the pod's loopback address, and would need the token from its Secret.
"""

import asyncio
import re
import socket
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

from metaray.access import kubectl_exec
from metaray.access.head import Head
from metaray.agents.tunnel import CHUNK, GREETING
from metaray.clients.kubectl import Kubectl
from metaray.errors import MetarayError
from metaray.kinds.raycluster import ray_ports
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kube.containers import named, value_of

_OPENING_SECONDS, _CLOSING_SECONDS = 60, 2
_EXIT_NOTE = re.compile(r"(?m)^command terminated with exit code \d+$")


class TunnelError(MetarayError):
    pass


class Tunnels:
    def __init__(self, kubectl: Kubectl) -> None:
        self._kubectl = kubectl
        self._carriers: set[asyncio.Task[None]] = set()

    async def open(self, head: Head) -> socket.socket:
        """A socket that leads to the dashboard, signed in. The tunnel ends when either side closes."""
        source = program("dashboard", "tunnel").encode()
        # kubectl puts the command into a URL, which a gateway limits. So the program goes ahead of the requests.
        command = ["python", "-I", "-c", f"import sys; exec(sys.stdin.buffer.read({len(source)}))", *_address(head)]
        line = kubectl_exec.line(self._kubectl, head, command)
        process = await asyncio.create_subprocess_exec(*line, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        try:
            await _start(process, source, head)
        except BaseException:
            await _end(process)
            raise
        near, far = socket.socketpair()
        carrier = asyncio.create_task(_carry(process, far))
        self._carriers.add(carrier)
        carrier.add_done_callback(self._carriers.discard)
        return near

    async def wait_closed(self) -> None:
        """For when every socket has been closed."""
        await asyncio.gather(*self._carriers)


def _address(head: Head) -> tuple[str, str]:
    """Where the dashboard listens, by the live pod, which may be older than the spec."""
    host, port = _start_parameter(head, "dashboard-host"), _start_parameter(head, ray_ports.DASHBOARD)
    if not port.isdecimal():
        declared = named(head.container.get("ports", []), "dashboard") or {}
        port = str(declared.get("containerPort", ray_ports.DEFAULTS[ray_ports.DASHBOARD]))
    if host in ("", "0.0.0.0", "127.0.0.1", "localhost"):
        return "127.0.0.1", port
    return "::1" if host in ("::", "::1") else head.pod.status.pod_ip, port


def _start_parameter(head: Head, name: str) -> str:
    """A script of the user's may take the line of `ray start` from the variable."""
    own = " ".join([*head.container.get("command", []), *head.container.get("args", [])])
    line = own if "ray start" in own else value_of(head.container.get("env", []), "KUBERAY_GEN_RAY_START_CMD")
    found = re.search(rf"""--{name}[= ]['"]?([^\s'";&]+)""", line)
    return found[1] if found else ""


async def _start(process: Process, source: bytes, head: Head) -> None:
    assert process.stdin and process.stdout and process.stderr
    process.stdin.write(source)
    problem = f"cannot reach the dashboard in pod {head.pod.name}"
    try:
        async with asyncio.timeout(_OPENING_SECONDS):
            with suppress(asyncio.IncompleteReadError):
                await process.stdout.readuntil(GREETING)
                return
            process.stdin.close()
            complaint = (await process.stderr.read()).decode(errors="replace")
    except TimeoutError as error:
        raise TunnelError(f"{problem}: kubectl exec had no answer within {_OPENING_SECONDS} seconds") from error
    raise TunnelError(f"{problem}: {_EXIT_NOTE.sub('', complaint).strip() or 'kubectl exec has ended'}")


async def _carry(process: Process, far: socket.socket) -> None:
    assert process.stdin and process.stdout
    requests, answers = await asyncio.open_connection(sock=far)
    copies = [asyncio.create_task(_copy(*ends)) for ends in ((requests, process.stdin), (process.stdout, answers))]
    try:
        await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
    finally:
        answers.close()
        for copy in copies:
            copy.cancel()
        await asyncio.wait(copies)
        await _end(process)


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await source.read(CHUNK):
            target.write(chunk)
            await target.drain()


async def _end(process: Process) -> None:
    """The program in the pod ends with its input, and kubectl with that program."""
    assert process.stdin
    process.stdin.close()
    try:
        await asyncio.wait_for(process.communicate(), _CLOSING_SECONDS)
    except TimeoutError:
        with suppress(ProcessLookupError):
            process.kill()
