"""Reads the rows of `list`, or says why there are none."""

from collections.abc import Sequence
from datetime import UTC, datetime

from metaray.client.session import not_found
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds
from metaray.kube.kinds import Kind
from metaray.run.errors import BadOption
from metaray.view import lookup
from metaray.view.listing import STATES, Filter, Lister, Listing, state_key
from metaray.view.spellings import kind_named


def filter_of(spellings: Sequence[str], selector: str, states: Sequence[str]) -> Filter:
    for word in states:
        if state_key(word) not in map(state_key, STATES):
            raise BadOption("--state", f"{word!r} is not one of {', '.join(STATES)}")
    return Filter(tuple(dict.fromkeys(map(_kind, spellings))) or kinds.RAY, selector, tuple(states))


def _kind(spelling: str) -> Kind:
    kind = kind_named(spelling) or kind_named(spelling.removesuffix("s"))
    if not kind:
        raise BadOption("KIND", f"{spelling!r} is not one of {', '.join(kind.name.lower() for kind in kinds.RAY)}")
    return kind


async def read(reader: Kubernetes, namespace: str, wanted: Filter) -> Listing:
    await _log_in(reader)
    lister = Lister(reader, namespace, wanted)
    await lister.load()
    listing = _checked(reader, lister)
    if missing := await missing_namespace(reader, listing):
        raise not_found(missing)
    return listing


async def start_watching(reader: Kubernetes, lister: Lister) -> Listing:
    await _log_in(reader)
    lister.watch()
    await lister.first_answers()
    return _checked(reader, lister)


async def missing_namespace(reader: Kubernetes, listing: Listing) -> lookup.Missing | None:
    if listing.rows or not listing.namespace:
        return None
    return await lookup.missing_namespace(reader, listing.namespace)


async def _log_in(reader: Kubernetes) -> None:
    """One request goes ahead of the others, so that a login that fails is asked for only once."""
    try:
        await reader.read("/version")
    except Unreadable as error:
        if error.code in (0, 401):
            raise


def _checked(reader: Kubernetes, lister: Lister) -> Listing:
    listing = lister.listing(datetime.now(UTC))
    for gap in listing.gaps:
        if gap.error and gap.code == 400:
            raise BadOption("--selector", gap.error.reason.removeprefix("400 "))
    if listing.lacks_every_crd:
        raise not_found(lookup.missing_crds(reader.context, list(listing.kinds)))
    if listing.outage:
        raise listing.outage
    if listing.refusal:
        what = "Ray objects" if listing.kinds == kinds.RAY else ", ".join(kind.plural for kind in listing.kinds)
        where = f"in the namespace {listing.namespace}" if listing.namespace else "in all namespaces"
        advice = "Name a namespace in which you may with -n, or ask for that right"
        raise Unreadable(f"you may not list {what} {where}. {advice}. {listing.refusal}", 403)
    return listing
