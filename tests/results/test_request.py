"""What is refused before a job is created."""

from pathlib import Path

import pytest

from metaray.clients.kubectl import Kubectl
from metaray.results import request
from metaray.results.errors import ResultError


def test_each_path_is_named_once(tmp_path):
    assert request.checked_paths(["./out/", Path("out"), "a//b"], tmp_path) == ["out", "a/b"]


@pytest.mark.parametrize(
    ("path", "complaint"),
    [
        *((path, "relative path") for path in ("/tmp/out", "../out", "a/../b", "~/out")),
        *((path, "must name a file") for path in ("", ".")),
        ("*.csv", "pattern"),
        ("a\nb", "printable"),
        ("link", "symbolic link"),
        ("link/out", "symbolic link"),
        ("file/out", "file is a file here"),
    ],
)
def test_a_path_that_could_not_arrive_is_refused(tmp_path, path, complaint):
    (tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(ResultError, match=complaint):
        request.checked_paths([path], tmp_path)


def test_what_is_given_replaces_the_templates():
    job = {"spec": {"download": {"paths": ["a"], "waitSeconds": 60}}}
    request.mark(job, ["b"])
    assert job["spec"]["download"] == {"paths": ["b"], "waitSeconds": 60}
    with pytest.raises(ResultError, match="needs a path"):
        request.mark({"spec": {}}, [], 60)


def test_a_user_who_may_not_exec_is_refused(cluster, monkeypatch):
    request.check_rights(Kubectl(namespace="own"))
    monkeypatch.setenv("DENIED", "exec")
    with pytest.raises(ResultError, match="you may not create pods/exec there"):
        request.check_rights(Kubectl(namespace="other"))
