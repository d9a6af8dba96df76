"""YAML, quantities and durations."""

import json
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaray.kube import duration, quantity, yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[
            ("1e-5", 1e-5),
            ("10:30", "10:30"),
            ("2030-01-01", "2030-01-01"),
            ("0755", 493),
            ("0x1F", 31),
            ("1_000", 1000),
        ],
        *[
            ("yes", True),
            ("n", False),
            ("~", None),
            ("'1'", "1"),
            ("!!str 1", "1"),
            ("1.2.3", "1.2.3"),
            ("1e999", "1e999"),
        ],
    ],
)
def test_scalars_have_the_types_that_go_gives_them(text, value):
    read = yaml.embedded_mapping(f"a: {text}\nenv_vars:\n  A: {text}")
    assert (read["a"], type(read["a"])) == (value, type(value))
    assert read["env_vars"]["A"] == text.strip("'").removeprefix("!!str ")


def test_merges_and_aliases_work():
    assert yaml.embedded_mapping("a: &x {p: 1, q: 1}\nb: {q: 2, <<: *x}")["b"] == {"p": 1, "q": 2}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)),
            "expands to over",
        ),
        ("a: &a [*a]", "nested deeper"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("- " * 5000, "nested deeper"),
        ("a: \x00", "line 1"),
        ("? [a]\n: b", "a key must be a scalar"),
    ],
    ids=["aliases", "a cycle", "brackets", "dashes", "a null byte", "a key"],
)
def test_yaml_past_a_limit_is_refused(text, complaint):
    with pytest.raises(yaml.YamlError, match=complaint):
        yaml.embedded_mapping(text)


@pytest.mark.parametrize("opening", ["[", "{a: "])
def test_brackets_past_the_limit_are_refused_before_the_rest_is_read(opening):
    with pytest.raises(yaml.YamlError, match="line 2: nested deeper than 100 levels"):
        yaml.embedded_mapping(f"a:\n  {opening * 102} @not YAML")


def test_brackets_up_to_the_limit_are_read():
    text = "[" * 101 + "]" * 101
    assert [document.value for document in yaml.documents(text)] == [json.loads(text)]


@given(st.text("a1: -[]{}&*<!\"'\\Uu\n#|>%", max_size=25))
def test_any_text_is_a_mapping_or_a_yaml_error(text):
    with suppress(yaml.YamlError):
        assert isinstance(yaml.embedded_mapping(text), dict)


@given(
    st.dictionaries(
        st.sampled_from(["a", "y", "1"]), st.text("yn01e.:x \n_", max_size=4) | st.integers(-9, 9) | st.booleans()
    )
)
def test_what_we_print_reads_back_the_same(value):
    assert next(yaml.documents(yaml.dump([value]))).value == value


@given(st.integers(0, 10**13), st.sampled_from(["m", "", "k", "Ki", "Gi"]))
def test_a_quantity_survives_its_short_form(number, unit):
    parsed = quantity.parse(f"{number}{unit}")
    assert quantity.parse(quantity.text(parsed)) == parsed


def test_quantities_and_durations_are_read_strictly():
    assert [quantity.parse(text) for text in ("1.5", "1e3", "NaN", "1e999999999", "1 Gi", "")] == [
        Decimal("1.5"),
        1000,
        *[None] * 4,
    ]
    assert [duration.parse(text) for text in ("1h30m", "1.5s", "5", "-1s", "0s", "")] == [
        timedelta(minutes=90),
        timedelta(seconds=1.5),
        *[None] * 4,
    ]
