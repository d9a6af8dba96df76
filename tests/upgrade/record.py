"""Rewrites the stored files from the released commit: `python -m tests.upgrade.record`.

Run it after adding a story or a listing. The checkout's hooks take no part, so it cannot make a failing test pass.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import metaray
from tests.manifests import ROOT
from tests.upgrade import interface, release, stored, stories


def run_in_release():
    with tempfile.TemporaryDirectory() as directory:
        root = release.unpack(Path(directory))
        shutil.copytree(stored.HERE, root / "tests/upgrade", dirs_exist_ok=True)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("E2E_")}
        command = [sys.executable, "-m", "tests.upgrade.record", str(stored.HERE)]
        subprocess.run(command, cwd=root, env=environment | {"PYTHONPATH": str(root / "hooks")}, check=True)


def record(destination):
    assert destination != stored.HERE, "this is the checkout"
    assert Path(metaray.__file__).resolve().is_relative_to(ROOT), f"{metaray.__file__} is not the release's"
    listings = interface.LISTINGS | {"python_names": interface.python_names}
    stored.write(destination / stored.INTERFACE, {name: sorted(set(lines())) for name, lines in listings.items()})
    stored.write(destination / stored.WORLDS, {name: stored.dump(world) for name, world in stories.worlds()})


if __name__ == "__main__":
    if len(sys.argv) > 1:
        record(Path(sys.argv[1]))
    else:
        run_in_release()
