"""What a view lacks, and why. What could not be read is never shown as absent."""

from collections.abc import Iterable
from dataclasses import dataclass

from metaray.clients.errors import Unreadable


@dataclass(frozen=True)
class Gap:
    subject: str
    """A plural, such as `pods`."""
    error: Unreadable | None
    """None while the first answer is awaited."""
    is_stale: bool = False
    """Whether an earlier answer is shown in its place."""
    verb: str = "list"

    @property
    def code(self) -> int | None:
        return self.error.code if self.error else None

    @property
    def is_a_fault(self) -> bool:
        """Whether it is more than a right that the user lacks, or a kind that is not installed."""
        return self.code not in (403, 404)


def clauses(gaps: Iterable[Gap], where: str = "") -> list[str]:
    """One for all the gaps of each reason. `where` says how far a missing right was tried."""
    subjects: dict[str, dict[str, None]] = {}
    for gap in gaps:
        subjects.setdefault(_form(gap, where), {})[gap.subject] = None
    return [form.replace("{}", ", ".join(names), 1) for form, names in subjects.items()]


def _form(gap: Gap, where: str) -> str:
    if not gap.error:
        return "the list of {} has not come yet"
    if gap.code == 403:
        return f"you may not {gap.verb} {{}}{where}, so they are left out"
    if gap.code == 404:
        return "the cluster has no CRD for {}, so metaray is not fully installed"
    outcome = "may be out of date" if gap.is_stale else "are left out"
    return f"the {{}} {outcome}, since they cannot be read: {gap.error.reason}"
