"""The list of everything: which rows a link asks for, and the links to the others."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from math import ceil
from urllib.parse import urlencode

from aiohttp import web

from metaray.console.inventory import Listing
from metaray.kube import names
from metaray.view.summary import Health, Summary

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
    "state": lambda row: row.state,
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

    def link(self, **changes: object) -> str:
        query = urlencode({name: value for name, value in (asdict(replace(self, page="")) | changes).items() if value})
        return f"/?{query}" if query else "/"

    def admits(self, row: Summary, but: str = "") -> bool:
        is_found = not self.search or self.search.lower() in f"{row.name} {row.cause} {row.message}".lower()
        return is_found and all(getattr(self, f) in ("", value_of(row)) for f, value_of in _FACETS.items() if f != but)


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
    def needing_attention(self) -> int:
        return self.totals[Health.ATTENTION]


def of(listing: Listing, choice: Choice) -> IndexPage:
    facets = {}
    for facet, value_of in _FACETS.items():
        counts = Counter({chosen: 0} if (chosen := getattr(choice, facet)) else {})
        counts.update(value_of(row) for row in listing.rows if choice.admits(row, but=facet))
        facets[facet] = sorted(counts.items())
    rows = sorted(filter(choice.admits, listing.rows), key=lambda row: row.order)
    pages = max(ceil(len(rows) / _ROWS), 1)
    page = min(max(int(choice.page or 1), 1), pages)
    shown, totals = rows[(page - 1) * _ROWS : page * _ROWS], Counter(row.health for row in rows)
    sections = [
        Section(health, heading, totals[health], own)
        for health, heading in _HEADINGS.items()
        if (own := [row for row in shown if row.health is health])
    ]
    return IndexPage(listing, choice, facets, sections, totals, page, pages)
