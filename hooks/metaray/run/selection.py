"""Which files of a folder are sent, and why the others are not."""

import ntpath
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path

from metaray.run import git, patterns
from metaray.run.errors import RunError
from metaray.run.patterns import Patterns

MAX_FILES = 50_000
_RAYS_DEFAULTS = (".venv", "venv", "__pycache__")


class Reason(StrEnum):
    GIT = "git ignores it"
    GITIGNORE = ".gitignore excludes it"
    RAYIGNORE = ".rayignore excludes it"
    EXCLUDES = "the runtime environment excludes it"
    ENV_FILE = "its variables are sent in its place"
    GENERATED = "it is a virtual environment or a cache"
    STRAY_LINK = "it is a link that leads out of the folder, or nowhere"
    LINK_TO_LEFT_OUT = "it is a link to something that is left out"
    SPECIAL = "it is neither a file nor a folder"
    NAME = "Ray takes its name for a path of Windows"

    @property
    def is_unexpected(self) -> bool:
        """Whether the user has done nothing to exclude it."""
        return self in (Reason.STRAY_LINK, Reason.LINK_TO_LEFT_OUT, Reason.NAME)


@dataclass
class Selection:
    """Names are relative to the folder, and a folder's ends in a slash."""

    sent: dict[str, Path] = field(default_factory=dict)
    """Files and empty folders. Past `MAX_FILES` it is cut short."""
    left_out: dict[str, Reason] = field(default_factory=dict)

    def leave_out(self, file: Path, reason: Reason) -> None:
        """With every link to it."""
        target = file.resolve()
        for name in [name for name, path in self.sent.items() if path == target]:
            del self.sent[name]
            self.left_out[name] = reason


def select(folder: Path, excludes: Sequence[str] = (), within: Path | None = None) -> Selection:
    """`within` is the working directory, when the folder is a module. What is excluded there is excluded here."""
    try:
        root = folder.resolve()
        outer = within.resolve() if within and root.is_relative_to(within.resolve()) else root
        rules = _Rules.above(root, outer, list(excludes))
        selection = _Walk(root).select(rules)
    except OSError as error:
        raise RunError(f"{error.filename}: {error.strerror}. Exclude it in .rayignore") from error
    is_ignored = rules.repository and rules.repository.is_ignored
    if is_ignored and not selection.sent and Reason.GIT in selection.left_out.values():
        advice = "Add those to send with `git add --force`, run `git init` there, or pass --no-working-dir"
        raise RunError(f"git ignores every file in {root}. {advice}")
    return selection


@dataclass(frozen=True)
class _Rules:
    """What is in force in one folder."""

    repository: git.Repository | None
    excludes: tuple[Patterns, ...]
    gitignore: tuple[Patterns, ...] = ()
    rayignore: tuple[Patterns, ...] = ()

    @classmethod
    def above(cls, root: Path, outer: Path, excludes: list[str]) -> "_Rules":
        """Ignore files count up to the top of the repository, or to `outer` if that is higher."""
        folders = [root, *root.parents]
        top = next((folder for folder in folders if (folder / ".git").exists()), root)
        repository = git.Repository(root) if any(map(git.is_repository, folders)) else None
        excluding = patterns.applied_in(root, root, excludes)
        if outer != root:
            excluding = patterns.applied_in(root, outer, excludes) + excluding
        rules = cls(repository, excluding)
        for folder in reversed(folders):
            if folder.is_relative_to(top) or folder.is_relative_to(outer):
                rules = rules.with_files_of(folder, root)
        return rules

    def inside(self, folder: Path) -> "_Rules":
        rules = self
        if git.is_repository(folder):
            rules = replace(self, repository=git.Repository(folder, self.repository))
        return rules.with_files_of(folder, folder)

    def with_files_of(self, base: Path, folder: Path) -> "_Rules":
        """A `.gitignore` is left to git unless git cannot read it, or it may make exceptions from one of those."""
        is_gits = self.repository and not self.gitignore and not patterns.is_utf_16(base / ".gitignore")
        gitignore = [] if is_gits else patterns.lines_in(base / ".gitignore")
        return replace(
            self,
            gitignore=self.gitignore + patterns.applied_in(folder, base, gitignore),
            rayignore=self.rayignore + patterns.applied_in(folder, base, patterns.lines_in(base / ".rayignore")),
        )

    def reason_against(self, path: Path, *, is_folder: bool) -> Reason | None:
        if patterns.verdict(self.rayignore, path, is_folder=is_folder):
            return Reason.RAYIGNORE
        is_excluded = patterns.verdict(self.excludes, path, is_folder=is_folder)
        if is_excluded:
            return Reason.EXCLUDES
        if self.repository and self.repository.ignores(path, is_folder=is_folder and not path.is_symlink()):
            return Reason.GIT
        is_tracked = self.repository and self.repository.tracks(path)
        if not is_tracked and patterns.verdict(self.gitignore, path, is_folder=is_folder):
            return Reason.GITIGNORE
        is_asked_for = is_excluded is False  # as for Ray, `!venv` among the excludes overrides the default
        is_generated = path.name in _RAYS_DEFAULTS or (is_folder and (path / "pyvenv.cfg").is_file())
        return Reason.GENERATED if is_generated and not is_asked_for else None


class _Walk:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.left_out: dict[str, Reason] = {}
        self.links: dict[str, Path] = {}

    def select(self, rules: _Rules) -> Selection:
        """Links come last, since one is sent only as a copy of what is sent anyway."""
        real = dict(islice(self._real(self.root, rules), MAX_FILES + 1))
        linked = chain.from_iterable(self._linked(name, name, real, ()) for name in self.links)
        sent = dict(islice(chain(real.items(), linked), MAX_FILES + 1))
        return Selection(dict(sorted(sent.items())), dict(sorted(self.left_out.items())))

    def _real(self, folder: Path, rules: _Rules) -> Iterator[tuple[str, Path]]:
        paths = sorted(folder.iterdir())
        if not paths and folder != self.root:
            yield f"{self._name(folder)}/", folder
        for path in paths:
            if path.name == ".git":
                continue
            name, is_folder = self._name(path), os.path.isdir(path)  # noqa: PTH112 (a link may lead anywhere)
            reason = rules.reason_against(path, is_folder=is_folder)
            if not reason and ("\\" in name or ntpath.splitdrive(name)[0]):
                reason = Reason.NAME
            if reason:
                self.left_out[f"{name}/" if is_folder else name] = reason
            elif Path(os.path.realpath(path)) != path:
                self.links[name] = Path(os.path.realpath(path))
            elif is_folder:
                yield from self._real(path, rules.inside(path))
            elif path.is_file():
                yield name, path
            else:
                self.left_out[name] = Reason.SPECIAL

    def _linked(
        self, name: str, link: str, real: dict[str, Path], through: tuple[str, ...]
    ) -> Iterator[tuple[str, Path]]:
        """What a link leads to, under `name`. That is its own, unless it was reached through other links."""
        target = self.links[link]
        is_loop = link in through or (self.root / link).is_relative_to(target)
        if is_loop or not target.is_relative_to(self.root) or not os.path.exists(target):  # noqa: PTH110
            self.left_out[name] = Reason.STRAY_LINK
            return
        if self._name(target) in real:
            yield name, target
            return
        start = f"{self._name(target)}/"
        files = [other for other in real if other.startswith(start)]
        links = [other for other in self.links if other.startswith(start)]
        if not files and not links:
            self.left_out[name] = Reason.LINK_TO_LEFT_OUT
        for other in files:
            yield f"{name}/{other.removeprefix(start)}", real[other]
        for other in links:
            yield from self._linked(f"{name}/{other.removeprefix(start)}", other, real, (*through, link))

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()
