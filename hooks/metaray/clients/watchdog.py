"""A program that ends `kubectl proxy` when its user does, even one that is killed.

It reads the proxy's process ID as a line, and waits for a second line or the end of its input. Its arguments are
directories to remove.
"""

import shutil
import signal
import sys
from contextlib import suppress

import psutil


def _kill_with_descendants(process: psutil.Process) -> None:
    """The kubectl on PATH may be a wrapper around the real one, and that may be running a login plugin."""
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):
            each.kill()


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with suppress(ValueError, psutil.Error):  # the proxy was never started, or has ended by itself
        process = psutil.Process(int(sys.stdin.readline()))
        sys.stdin.readline()
        _kill_with_descendants(process)
    for directory in sys.argv[1:]:
        shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    main()
