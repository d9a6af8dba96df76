"""A helper and the hooks each have their own copy of the rule, since neither may import the other."""

from urllib.parse import quote

import pytest

from metaray.agents.hiding import HIDDEN_NAMES, hidden
from metaray.kinds.inputs.hiding import without_values


@pytest.mark.parametrize("value", ["test", "hunter2 & more", "first line\nsecond line", "not UTF-8 \udcff"])
def test_both_hide_the_same(value):
    text = f"{value!r} in the latest {value}, ?key={quote(value, safe='', errors='replace')}"
    job = {"runtime_env": {"env_vars": {"KEY": value}}, "metadata": {HIDDEN_NAMES: "KEY"}}
    expected = "'[hidden:KEY]' in the latest [hidden:KEY], ?key=[hidden:KEY]"
    assert (hidden(job, text), without_values({"KEY": value}, text)) == (expected, expected)
