from itertools import islice

from hypothesis import given
from hypothesis import strategies as st

from metaray.api.raycluster import Serials
from metaray.cluster.serials import Ledger
from metaray.kube import names


@given(st.sets(st.integers(0, 60)), st.sets(st.integers(0, 9)))
def test_a_ledger_survives_its_stored_form(seen, taken):
    ledger = Ledger(Serials())
    ledger.see(seen)
    asked = ledger.ask(list(islice(ledger.unseen(), 10)), taken)
    again = Ledger(ledger.stored())
    assert {serial for serial in range(99) if again.has_seen(serial)} == seen
    assert again.asked == asked
    assert seen.isdisjoint(asked)
    assert len(set(asked.values()) - taken) == 10


@given(st.text("0123456789-,@x", max_size=30), st.text("0123456789-,@x", max_size=8))
def test_any_stored_text_gives_a_usable_ledger(seen, asked):
    ledger = Ledger(Serials(seen=seen, asked=asked))
    assert not ledger.has_seen(next(ledger.unseen()))


def test_suffixes_are_distinct_and_never_change():
    assert len({names.suffix("uid/head", serial) for serial in range(20_000)}) == 20_000
    assert [names.suffix("uid/head", serial) for serial in range(2)] == ["6lsl6", "rddbr"]
