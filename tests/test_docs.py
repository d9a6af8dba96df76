"""The links and commands of the docs, and the pages that the source names."""

import re
from functools import cache

import click
import pytest
from markdown_it import MarkdownIt

from metaray.cli.main import main
from tests.manifests import ROOT

MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [*MANUAL, *ROOT.glob("*.md"), ROOT / "benchmarks/README.md", ROOT / "tests/testbed/README.md"]


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links_of(page):
    inline = [child for token in tokens_of(page) for child in token.children or []]
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    return [target for target in targets if target and "://" not in target]


def anchors_of(page):
    """As GitHub derives them from the headings."""
    tokens = tokens_of(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = (page.parent / path).resolve() if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_its_heading(page):
    assert [link for link in links_of(page) if not leads_somewhere(link, page)] == []


def code_of(page):
    """Each line of a block of code, and each piece of code within a sentence."""
    tokens = tokens_of(page)
    blocks = [token.content.replace("\\\n", "") for token in tokens if token.type == "fence"]
    pieces = [child.content for token in tokens for child in token.children or [] if child.type == "code_inline"]
    return [line.removeprefix("$ ") for text in (*blocks, *pieces) for line in text.splitlines()]


def is_a_call_of_metaray(words):
    """Whether the command exists, and has the long options."""
    context, command = click.Context(main), main
    while isinstance(command, click.Group) and words and words[0].isalpha():
        command = command.get_command(context, words.pop(0))
    if not command:
        return False
    known = {name for option in command.get_params(context) for name in (*option.opts, *option.secondary_opts)}
    return {word.partition("=")[0] for word in words if word.startswith("--")} <= known


def test_every_target_of_make_exists():
    targets = re.search(r"\.PHONY: (.*)", (ROOT / "Makefile").read_text())[1].split()
    lines = [line for page in PAGES for line in code_of(page)]
    assert {target for line in lines for target in re.findall(r"(?:^|exec )make ([\w-]+)", line)} == set(targets)


def test_every_command_exists_and_has_the_options():
    lines = [line for page in PAGES for line in code_of(page) if line.startswith("metaray ")]
    calls = {line: re.split(r" -- | \| | # |$", line)[0].split()[1:] for line in lines}
    assert "metaray doctor" in calls
    assert [line for line, words in calls.items() if not is_a_call_of_metaray(words)] == []


def test_the_readme_links_every_page():
    linked = links_of(ROOT / "README.md")
    assert [page.name for page in MANUAL if f"docs/{page.name}" not in linked] == []


def test_the_pages_that_the_source_names_exist():
    patterns = ("hooks/metaray/**/*.py", "tools/*.py", "metacontroller/templates/*", "examples/*.yaml")
    sources = [path.read_text() for pattern in patterns for path in ROOT.glob(pattern)]
    named = {link for source in sources for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", source)}
    assert "docs/settings.md" in named
    assert [link for link in named if not leads_somewhere(link, ROOT / "README.md")] == []
