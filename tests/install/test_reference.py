"""The reference pages, held against the source that they describe."""

import re
from pathlib import Path

import click
import pytest

from tools import reference
from tools.generate import CHART, ROOT

# Neither a directory of that name in a path, nor an API version such as ray.io/v1.
KEY = re.compile(r"(?<![\w./-])(?:meta)?ray\.io/(?!v\d)\w(?:[\w.-]*\w)?")


def keys_in(*paths: Path) -> set[str]:
    return {key for path in paths for key in KEY.findall(path.read_text())}


def keys_of_the_source() -> set[str]:
    return keys_in(*ROOT.glob("hooks/metaray/**/*.py"), *CHART.glob("templates/*"))


def test_every_key_of_the_source_is_on_the_page_of_labels() -> None:
    keys = keys_of_the_source()
    assert {"ray.io/cluster", "metaray.io/serial"} <= keys
    assert keys - keys_in(ROOT / "docs/labels.md") == set()


def test_the_page_of_labels_has_no_key_that_the_source_lacks() -> None:
    assert keys_in(ROOT / "docs/labels.md") - keys_of_the_source() == set()


def described_in(text: str) -> list[list[str]]:
    """The words in the first cell of each row that has a meaning."""
    return [cell.replace(",", "").split() for cell in re.findall(r"(?m)^\| `(.+?)` \|.*\| \S.* \|$", text)]


@pytest.mark.parametrize("name", reference.commands())
def test_every_option_has_a_row_with_a_meaning(name: str) -> None:
    page = reference.commands_page()
    section = page.partition(f"\n## metaray {name}\n")[2].partition("\n## ")[0]
    named = re.findall(r"`(.+?)`", section.partition("\nCommon options: ")[2])
    common = [row for row in described_in(page.partition("\n## ")[0]) if row[0] in named]
    described = [word for row in (*described_in(section), *common) for word in row]
    options = (option for option in reference.commands()[name].params if isinstance(option, click.Option))
    flags = {flag for option in options if not option.hidden for flag in (*option.opts, *option.secondary_opts)}
    assert flags <= set(described)


@pytest.mark.parametrize(
    ("field", "type_name"),
    [
        ("headGroupSpec.disruptionBudget.minAvailable", "integer or string"),
        ("upgradeStrategy.rollingUpdate.maxSurge", "integer or string"),
        ("gcsFaultToleranceOptions.storage.size", "quantity"),
    ],
)
def test_a_count_or_percentage_is_not_called_a_quantity(field: str, type_name: str) -> None:
    assert f"| `{field}` | {type_name} |" in reference.fields_page()


def test_what_several_kinds_share_has_its_rows_once() -> None:
    page = reference.fields_page()
    assert page.count("| `pendingChild` |") == 1
    assert page.count("[Shared status](#shared-status)") == 5
    assert re.findall(r"`jobTemplate\.(\S+)` \|", page) == ["metadata", "spec"]


def test_the_page_of_settings_has_one_row_for_each() -> None:
    page = (ROOT / "docs/settings.md").read_text()
    rows = reference.settings_table().splitlines()[2:]
    assert [row for row in rows if page.count(row) != 1] == []
