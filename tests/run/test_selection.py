"""Which files of a folder are sent. The real git is asked."""

import os
import shutil
import subprocess

import pytest

from metaray.run.errors import RunError
from metaray.run.selection import Reason, select

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    (tmp_path / "code").mkdir()
    return tmp_path / "code"


def put(folder, *empty, **ignore_files):
    """A name that ends in a slash is a folder. `gitignore="x"` writes `.gitignore`."""
    for name in empty:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).mkdir() if name.endswith("/") else (folder / name).touch()
    for name, content in ignore_files.items():
        (folder / f".{name}").write_bytes(content if isinstance(content, bytes) else content.encode())


def git(folder, *arguments):
    options = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always"]
    subprocess.run(["git", "-C", folder, *options, *arguments], check=True, capture_output=True)


def repository(folder, *tracked, **ignore_files):
    put(folder, *tracked, **ignore_files)
    git(folder, "init")
    git(folder, "add", "--force", "--", *tracked)


def sent(folder, *excludes, **options):
    return {name for name in select(folder, excludes, **options).sent if not name.endswith("ignore")}


@pytest.fixture(params=["plain", pytest.param("repository", marks=needs_git)])
def anywhere(request, folder):
    if request.param == "repository":
        git(folder, "init")
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("file", ["gitignore", "rayignore"])
def test_an_ignore_file_counts_however_it_was_saved(anywhere, file, encoding):
    put(anywhere, "a.log", "keep.log", "data/x", "é/data/x", "é/y", "é/b.log")
    put(anywhere, **{file: "*.log\r\n# café\r\n!\r\nbad\\\r\n[z-a\r\n/data/\r\n!keep.log\r\n".encode(encoding)})
    put(anywhere / "é", **{file: "y\n!b.log"})
    assert sent(anywhere) == {"keep.log", "é/data/x", "é/b.log"}


def test_what_ray_leaves_out_stays_here_and_empty_folders_go(anywhere):
    put(anywhere, "a.py", ".venv/x", "lib/venv/x", "lib/__pycache__/a.pyc", "env/pyvenv.cfg", gitignore="*.log\nbuild")
    put(anywhere, "out/", "logs/a.log", "logs/deep/er/", "build/", "lib/build/empty/")
    assert sent(anywhere) == {"a.py", "out/", "logs/deep/er/"}
    assert "lib/venv/x" in sent(anywhere, "!venv")


def test_each_thing_that_is_left_out_has_its_reason(anywhere):
    put(anywhere, "a.py", "data/x", "notes", ".env", "venv/x", "a\\b", gitignore=".env", rayignore="notes\n!.env")
    os.mkfifo(anywhere / "pipe")
    left_out = select(anywhere, ["/data/", "!notes"]).left_out
    assert left_out.pop(".env") in (Reason.GIT, Reason.GITIGNORE)
    assert left_out.pop("pipe") in (Reason.GIT, Reason.SPECIAL)
    assert left_out == {
        "data/": Reason.EXCLUDES,
        "notes": Reason.RAYIGNORE,
        "venv/": Reason.GENERATED,
        "a\\b": Reason.NAME,
    }


def test_a_link_is_sent_only_as_a_copy_of_what_is_sent_anyway(anywhere):
    put(anywhere, "a.py", ".env", "lib/b.py", "lib/.env", "../outside/password", gitignore=".env")
    links = {"copy.py": "a.py", "alias": "lib", "lib/c.py": "../a.py", "lib/loop": "..", "self": "self"}
    links |= {"settings": ".env", "file": "../outside/password", "folder": "../outside", "broken": "x"}
    for name, target in links.items():
        (anywhere / name).symlink_to(target)
    assert sent(anywhere) == {"a.py", "copy.py", "lib/b.py", "lib/c.py", "alias/b.py", "alias/c.py"}
    assert select(anywhere).left_out["settings"] == Reason.LINK_TO_LEFT_OUT


def test_a_module_keeps_what_the_working_directory_excludes_in_it_but_is_itself_sent(anywhere):
    put(anywhere, "lib/a.py", "lib/.env", "lib/key", "lib/notes", "lib/own", gitignore="lib/\n.env", rayignore="notes")
    assert sent(anywhere / "lib", "lib", "/lib/key", "/own", within=anywhere) == {"a.py"}


@needs_git
def test_git_decides_by_all_of_its_ignore_files_and_what_it_tracks(folder, tmp_path):
    repository(folder, "src/tracked.log", "src/build/tracked", "src/deleted", "src/private", gitignore="*.log\nbuild/")
    put(folder / "src", "new.py", "other.log", "build/other", "local", "global", "*", rayignore="private")
    (folder / "src/deleted").unlink()
    (folder / ".git/info/exclude").write_text("/src/local\n\\*")
    put(tmp_path, "home/git/")
    (tmp_path / "home/git/ignore").write_text("global")
    assert sent(folder / "src") == {"tracked.log", "build/tracked", "new.py"}


@needs_git
@pytest.mark.parametrize("pattern", ["scratch/", "/scratch/*", "try*"])
@pytest.mark.parametrize("file", ["gitignore", "rayignore"])
def test_in_a_folder_that_the_repository_ignores_its_other_patterns_count(folder, file, pattern):
    repository(folder, **{file: f"{pattern}\n.env\n/scratch/*/*.key"})
    put(folder / "scratch/try [1]", "train.py", ".env", "a.key", "deep/b.key", "out/")
    assert sent(folder / "scratch/try [1]") == {"train.py", "deep/b.key", "out/"}


@needs_git
def test_a_folder_in_which_git_ignores_everything_is_refused(folder):
    repository(folder, gitignore="*")
    put(folder, "mine/train.py", "mine/.env")
    with pytest.raises(RunError, match="git ignores every file"):
        select(folder / "mine")
    git(folder, "add", "--force", "mine/train.py")
    assert sent(folder / "mine") == {"train.py"}


@needs_git
def test_a_submodule_a_nested_repository_and_a_work_tree_have_their_own_rules_too(folder, tmp_path, monkeypatch):
    repository(tmp_path / "library", "lib.py", "sample.key", ".gitignore", gitignore="own")
    git(tmp_path / "library", "commit", "--message=first")
    repository(folder, "train.py", gitignore="*.key\nignored/")
    git(folder, "submodule", "add", str(tmp_path / "library"), "module")
    git(tmp_path / "library", "worktree", "add", str(folder / "tree"))
    for name in ("nested", "ignored"):
        git(folder, "clone", str(tmp_path / "library"), name)
    for exclude in ("code/.git/modules/module", "library/.git", "code/nested/.git"):
        (tmp_path / exclude / "info/exclude").write_text("local")
    inner = ("module", "nested", "tree")
    for name in inner:
        put(folder / name, "new.py", "own", "local", ":my.key")
    monkeypatch.setenv("GIT_DIR", str(folder / ".git"))  # as in a hook
    files = {f"{name}/{file}" for name in inner for file in ("lib.py", "sample.key", "new.py")}
    assert sent(folder) == {"train.py", ".gitmodules", *files}
    assert sent(folder / "tree") == {"lib.py", "sample.key", "new.py", ":my.key"}


@needs_git
@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (lambda folder, patch: patch.setenv("PATH", ""), "Install git"),
        (lambda folder, patch: patch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1"), "dubious ownership"),
        (lambda folder, patch: (folder / ".git/index").write_text("broken"), "index"),
        (lambda folder, patch: (folder / ".gitignore").symlink_to("train.py"), "unable to access"),
        (lambda folder, patch: put(folder / "lib", git="gitdir: /gone"), "not a git repository"),
    ],
)
def test_nothing_is_sent_where_git_cannot_answer(folder, monkeypatch, fault, complaint):
    repository(folder, "train.py", "lib/a.py")
    fault(folder, monkeypatch)
    with pytest.raises(RunError, match=complaint):
        select(folder)


def test_outside_a_repository_git_is_not_needed(folder, monkeypatch):
    put(folder, "train.py")
    monkeypatch.setenv("PATH", "")
    assert sent(folder) == {"train.py"}
