"""Someone who looks at the cluster with the commands, and with the console in a browser."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

_PROGRAMS = Path(sys.executable).parent


class Viewer:
    def __init__(self, page, kubeconfig, folder):
        self.page, self._folder = page, folder
        self._environment = os.environ | {"PATH": f"{_PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
        self._own_environment = self._environment | {"KUBECONFIG": str(kubeconfig)}
        self.console = self.address = None

    def metaray(self, *arguments):
        return subprocess.run(
            ["metaray", *arguments], env=self._own_environment, capture_output=True, text=True, timeout=120
        )

    def json(self, *arguments):
        return json.loads(self.metaray(*arguments, "-o", "json").stdout)

    @contextmanager
    def running(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(["metaray", *arguments], env=self._own_environment, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()
                process.send_signal(signal.SIGCONT)

    @contextmanager
    def with_a_console(self):
        with self.running("console", "--port=0") as self.console:
            printed = self.console.stdout.readline().split()[4]
            self.address = printed.partition("/?")[0]
            self.page.context.request.get(printed, max_redirects=0)
            yield self

    def open(self, path):
        self.page.goto(self.address + path)
        return self.page

    def offered(self):
        """The commands on the page, each under its purpose."""
        pairs = "all => all.map(each => ['dt', 'code'].map(tag => each.querySelector(tag).textContent))"
        return dict(self.page.locator(".commands > div").evaluate_all(pairs))

    def paste(self, line, **variables):
        """Into another shell, in an empty folder."""
        environment = self._environment | variables
        done = subprocess.run(
            ["bash", "-c", line], cwd=self._folder, env=environment, capture_output=True, text=True, timeout=240
        )
        assert done.returncode == 0, f"{line}: {done.stderr}"
        return done.stdout
