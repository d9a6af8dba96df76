"""The values of `envFrom` on their way to Ray, and out of its words."""

import json
import os
import re
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaray.agents import hiding
from metaray.agents.variables import check_variables, read_variables, with_variables
from metaray.kinds.rayjob.submission import hiding as in_the_hooks


def sent(variables, **environment):
    return with_variables({"runtime_env": environment}, variables)


def test_a_later_source_wins_and_a_prefix_goes_before_each_key(tmp_path):
    for number, files in enumerate([{"A": b"1", "B": b"1\r\n"}, {"A": "é".encode()}, {"A": b""}]):
        (tmp_path / str(number) / "..data").mkdir(parents=True)
        for name, content in files.items():
            (tmp_path / str(number) / name).write_bytes(content)
    sources = [{"path": str(tmp_path / str(number)), "prefix": prefix} for number, prefix in enumerate(["", "", "X_"])]
    assert read_variables(sources) == {"A": "é", "B": "1\r\n", "X_A": ""}


@pytest.mark.parametrize("value", ["a\0b", os.fsdecode(b"\xff"), "x" * 100_000, "é" * 20_000])
def test_a_value_with_which_no_driver_could_start_is_refused(value):
    with pytest.raises(ValueError, match="BAD"):
        check_variables({"GOOD": "1", "BAD": value})


@given(st.lists(st.sampled_from(["$", "{", "}", "SET", "UNSET", "a", "\\", "\n", "${METARAY_NOTHING}"])).map("".join))
def test_a_value_is_itself_again_once_ray_has_expanded_it(value):
    with patch.dict(os.environ, SET="expanded"):  # what Ray's update_envs does
        expanded = os.path.expandvars(sent({"A": value})["runtime_env"]["env_vars"]["A"])
    assert re.sub(r"\$\{[A-Z0-9_]+\}", "", expanded) == value


@pytest.mark.parametrize(
    ("name", "environment"),
    [
        ("A", {"image_uri": "app"}),
        ("PIP_INDEX_URL", {"pip": ["a"]}),
        ("https_proxy", {"uv": ["a"]}),
        ("A", {"pip": {"packages": ["-i https://me:${A}@index"]}}),
    ],
)
def test_what_ray_passes_on_without_expanding_it_is_sent_as_it_is(name, environment):
    assert sent({name: "pa$word"}, **environment)["runtime_env"]["env_vars"] == {name: "pa$word"}


KEY = '-----BEGIN-----\nMIIEvQ"IBé\n-----END-----\n'


@pytest.mark.parametrize("hidden", [hiding.hidden, in_the_hooks.hidden], ids=["submitter", "hooks"])
@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("hf_0123456789", "Bearerhf_0123456789x", "Bearer[hidden:A]x"),
        ("token\n", "'token'", "'[hidden:A]'"),
        ("test", "latest test_1", "latest [hidden:A]_1"),
        ("1", "exit code 1", "exit code 1"),
        ("pa$word/1", "pa$word/1 pa%24word%2F1 pa$${METARAY_NOTHING}word/1", "[hidden:A] [hidden:A] [hidden:A]"),
        (KEY, json.dumps(KEY), '"[hidden:A]\\n"'),
        (KEY, repr(KEY), "'[hidden:A]\\n'"),
        (KEY, '    MIIEvQ"IBé\n    -----END-----', "    [hidden:A]\n    [hidden:A]"),
        ("hidden", "hidden in the-spec", "[hidden:A] in the-spec"),
    ],
)
def test_a_value_is_hidden_in_the_forms_that_errors_give_it(hidden, value, text, expected):
    assert hidden(sent({"A": value}, env_vars={"B": "the-spec"}), text) == expected
    assert hidden({"runtime_env": None, "metadata": None}, text) == text
