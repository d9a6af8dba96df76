"""Rewrites the stored files from the released commits: `python -m tests.upgrade.record`.

Run it after adding a story or a listing. This folder is copied into each release, and runs there with that release's
hooks and test helpers. The checkout's hooks take no part, so it cannot make a failing test pass.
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


def run_in_release(commit):
    with tempfile.TemporaryDirectory() as directory:
        root = release.unpack(Path(directory), commit)
        shutil.copytree(stored.HERE, root / "tests/upgrade", dirs_exist_ok=True)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("E2E_")}
        command = [sys.executable, "-m", "tests.upgrade.record", commit, str(stored.RECORDED / commit)]
        subprocess.run(command, cwd=root, env=environment | {"PYTHONPATH": str(root / "hooks")}, check=True)


def record(commit, destination):
    assert not destination.is_relative_to(ROOT), "this is the checkout"
    assert Path(metaray.__file__).resolve().is_relative_to(ROOT), f"{metaray.__file__} is not the release's"
    listings = interface.LISTINGS | {"python_names": interface.python_names}
    worlds = dict(stories.worlds())
    if release.has_pools(commit):
        from tests.upgrade import pool_stories  # the first release's test helpers lack what it imports

        worlds.update(pool_stories.worlds())
    destination.mkdir(exist_ok=True)
    stored.write(destination / stored.INTERFACE, {name: sorted(set(lines())) for name, lines in listings.items()})
    stored.write(destination / stored.WORLDS, {name: stored.dump(world) for name, world in worlds.items()})


if __name__ == "__main__":
    if len(sys.argv) > 1:
        record(sys.argv[1], Path(sys.argv[2]))
    else:
        for commit in release.COMMITS:
            run_in_release(commit)
