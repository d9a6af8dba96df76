"""Runs a program on our own standard input, output and terminal."""

import signal
import subprocess
from dataclasses import dataclass
from types import FrameType

_ENDING = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class Ending:
    exit_code: int
    """As a shell would give it."""
    was_interrupted: bool


def run(line: list[str]) -> Ending:
    """A signal that ends us ends the program too. Only the main thread can call this."""
    received: list[int] = []

    def end(number: int, _: FrameType | None) -> None:
        received.append(number)
        process.terminate()

    with subprocess.Popen(line) as process:
        before = {number: signal.signal(number, end) for number in _ENDING}
        try:
            code = process.wait()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
    if received:
        return Ending(128 + received[0], was_interrupted=True)
    if code < 0:
        return Ending(128 - code, was_interrupted=True)
    return Ending(code, was_interrupted=False)
