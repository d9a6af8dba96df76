"""A command names all that leads to its cluster."""

import os

from metaray.clients.context import Context


def test_the_default_file_is_not_named(monkeypatch):
    monkeypatch.delenv("KUBECONFIG", raising=False)
    line = Context.of("far away", None).command("metaray", "run", "--", "ls", namespace="team")
    assert line == "metaray run -n team '--context=far away' -- ls"


def test_other_files_are_named_so_that_any_shell_in_any_folder_finds_them(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", f"a{os.pathsep}b")
    assert Context.of("x", "c").command("kubectl", "get") == f"kubectl get --context=x --kubeconfig={tmp_path}/c"
    both = f"{tmp_path}/a{os.pathsep}{tmp_path}/b"
    assert Context.of("x", None).command("kubectl", "get") == f"KUBECONFIG={both} kubectl get --context=x"


def test_a_pod_has_no_context_to_name():
    assert Context.of(None, None).command("kubectl", "get", namespace="team") == "kubectl get -n team"
