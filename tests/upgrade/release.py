"""The released commit, which every later one must take over from."""

import subprocess

from tests.manifests import ROOT

COMMIT = "4c7c8b7"


def unpack(directory):
    """Puts the release's files in an empty directory. This needs the git history."""
    done = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, f"{done.stderr.decode()}A shallow clone needs `git fetch --unshallow` first."
    subprocess.run(["tar", "-x", "-C", str(directory)], input=done.stdout, check=True)
    return directory
