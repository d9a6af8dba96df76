"""A kubectl whose `exec` runs the command on this machine, as if in the head."""

import os
import shlex
import sys
from pathlib import Path

import pytest

_KUBECTL = """#!/bin/sh
printf '%s\\0' "$$" "$@" >"$POD/calls/$$"
if [ -e "$POD/refusal" ]; then cat "$POD/refusal" >&2; exit 1; fi
while [ "$1" != -- ]; do shift; done
shift
. "$POD/variables"
exec "$@"
"""


class FakeKubectl:
    def __init__(self, folder):
        self.folder = folder
        (folder / "calls").mkdir(parents=True)
        (folder / "kubectl").write_text(_KUBECTL)
        (folder / "kubectl").chmod(0o755)
        self.set_variables()

    def set_variables(self, **variables):
        """Those of the Ray container."""
        lines = [f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items()]
        (self.folder / "variables").write_text("".join(lines))

    def refuse(self, text):
        (self.folder / "refusal").write_text(text)

    @property
    def calls(self):
        """The arguments of each, by its process ID."""
        each = (path.read_text().split("\0")[:-1] for path in (self.folder / "calls").iterdir())
        return {int(words[0]): words[1:] for words in each if words}


@pytest.fixture
def kubectl(tmp_path, monkeypatch):
    fake = FakeKubectl(tmp_path / "pod")
    monkeypatch.setenv("POD", str(fake.folder))
    monkeypatch.setenv("PATH", os.pathsep.join([str(fake.folder), str(Path(sys.executable).parent), "/usr/bin:/bin"]))
    return fake
