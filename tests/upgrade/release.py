"""The released commits, which every later one must take over from."""

import subprocess

from tests.manifests import ROOT

FIRST, WITH_POOLS = "4c7c8b7", "8f44e3f"
COMMITS = (FIRST, WITH_POOLS)
"""One for each format of the stored objects, oldest first."""


def has_pools(commit):
    """Whether a release has pools, and with them a record of each attempt and `failurePolicy`."""
    return commit != FIRST


def unpack(directory, commit=FIRST):
    """Puts a release's files in an empty directory. This needs the git history."""
    done = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, f"{done.stderr.decode()}A shallow clone needs `git fetch --unshallow` first."
    subprocess.run(["tar", "-x", "-C", str(directory)], input=done.stdout, check=True)
    return directory
