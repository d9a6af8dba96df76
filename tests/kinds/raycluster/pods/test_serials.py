from itertools import islice

from hypothesis import given
from hypothesis import strategies as st

from metaray.api.raycluster import Serials
from metaray.kinds.raycluster.pods.serials import SerialRanges
from metaray.kube import names


@given(st.sets(st.integers(0, 60)), st.sets(st.integers(0, 9)))
def test_a_ledger_survives_its_stored_form(seen, taken):
    serial_ranges = SerialRanges(Serials())
    serial_ranges.see(seen)
    asked = serial_ranges.ask(list(islice(serial_ranges.unseen(), 10)), taken)
    again = SerialRanges(serial_ranges.stored())
    assert {serial for serial in range(99) if again.has_seen(serial)} == seen
    assert again.asked == asked
    assert seen.isdisjoint(asked)
    assert len(set(asked.values()) - taken) == 10


@given(st.text("0123456789-,@x", max_size=30), st.text("0123456789-,@x", max_size=8))
def test_any_stored_text_gives_a_usable_ledger(seen, asked):
    serial_ranges = SerialRanges(Serials(seen=seen, asked=asked))
    assert not serial_ranges.has_seen(next(serial_ranges.unseen()))


def test_suffixes_are_distinct_and_never_change():
    assert len({names.suffix("uid/head", serial) for serial in range(20_000)}) == 20_000
    assert [names.suffix("uid/head", serial) for serial in range(2)] == ["6lsl6", "rddbr"]
