"""The list of everything: which rows a link asks for, and the links to the others."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from math import ceil

from aiohttp import web

from metaray.kube import names
from metaray.view.listing import Listing
from metaray.view.spellings import kind_named
from metaray.view.state import Health
from metaray.view.summary import Reference, Summary

_ROWS = 100
_HEADINGS = {
    Health.ATTENTION: "Needs attention",
    Health.BUSY: "Under way",
    Health.WELL: "Running well",
    Health.AT_REST: "Finished or at rest",
}
_FACETS: dict[str, Callable[[Summary], str]] = {
    "namespace": lambda row: row.namespace,
    "kind": lambda row: row.kind.name,
    "state": lambda row: row.state.word,
}


@dataclass(frozen=True)
class Choice:
    """All that a reader has chosen. It is the link's query, so a link shows someone else the same."""

    namespace: str = ""
    kind: str = ""
    state: str = ""
    search: str = ""
    page: str = ""

    @classmethod
    def read(cls, query: Mapping[str, str]) -> "Choice":
        choice = cls(*(query.get(name, "").strip() for name in asdict(cls())))
        if choice.namespace and not names.is_dns_1123(choice.namespace):
            raise web.HTTPBadRequest(reason="Its namespace must be lower-case letters, digits and inner dashes.")
        if choice.page and not (choice.page.isdecimal() and len(choice.page) < 10):
            raise web.HTTPBadRequest(reason="Its page must be a number.")
        return choice

    @property
    def is_narrowed(self) -> bool:
        return bool(self.namespace or self.kind or self.state or self.search)

    def changed(self, **changes: object) -> dict[str, object]:
        """The query of a link. It leads to the first page, unless it names another."""
        return asdict(replace(self, page="")) | changes

    def admits(self, row: Summary, but: str = "") -> bool:
        for facet, value_of in _FACETS.items():
            if facet != but and getattr(self, facet) not in ("", value_of(row)):
                return False
        return all(_has_word(row, word) for word in self.search.lower().split())


def _has_word(row: Summary, word: str) -> bool:
    spelling, has_a_slash, name = word.partition("/")
    if has_a_slash and kind_named(spelling) is row.kind and name in row.name:
        return True
    return word in f"{row.namespace}/{row.name} {row.kind.name} {row.state.word} {row.cause} {row.message}".lower()


@dataclass(frozen=True)
class Section:
    health: Health
    heading: str
    total: int
    rows: list[Summary]


@dataclass(frozen=True)
class IndexPage:
    listing: Listing
    choice: Choice
    facets: dict[str, list[tuple[str, int]]]
    """For each of them, how many rows each value would leave."""
    sections: list[Section]
    totals: Counter[Health]
    page: int
    pages: int

    @property
    def namespace(self) -> str:
        return self.choice.namespace or self.listing.namespace

    @property
    def needing_attention(self) -> int:
        return self.totals[Health.ATTENTION]

    @property
    def has_rows_here(self) -> bool:
        """In the namespace, whatever else is chosen."""
        return any(self.namespace in ("", row.namespace) for row in self.listing.rows)

    @property
    def unlisted_target(self) -> Reference | None:
        """The object that a search for `KIND/NAME` means, if its kind is left out. The user may still get it."""
        spelling, _, name = self.choice.search.partition("/")
        kind = kind_named(spelling)
        if not kind or not name or not self.namespace:
            return None
        is_unlisted = any(gap.subject == kind.plural and not gap.is_stale for gap in self.listing.gaps)
        return Reference(kind, self.namespace, name) if is_unlisted else None


def of(listing: Listing, choice: Choice) -> IndexPage:
    rows = list(filter(choice.admits, listing.rows))
    pages = max(ceil(len(rows) / _ROWS), 1)
    page = min(max(int(choice.page or 1), 1), pages)
    shown, totals = rows[(page - 1) * _ROWS : page * _ROWS], Counter(row.health for row in rows)
    sections = [
        Section(health, heading, totals[health], [row for row in shown if row.health is health])
        for health, heading in _HEADINGS.items()
    ]
    facets = {facet: _counts(listing, choice, facet) for facet in _FACETS}
    return IndexPage(listing, choice, facets, [section for section in sections if section.rows], totals, page, pages)


def _counts(listing: Listing, choice: Choice, facet: str) -> list[tuple[str, int]]:
    counts = Counter(_FACETS[facet](row) for row in listing.rows if choice.admits(row, but=facet))
    if chosen := getattr(choice, facet):
        counts.setdefault(chosen, 0)
    return sorted(counts.items())
