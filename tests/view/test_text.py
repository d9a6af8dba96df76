"""Text from a cluster has no colour codes, and is cut between words."""

import pytest

from metaray.view import text


@pytest.mark.parametrize(
    "escape", ["\x1b[31m", "\x1b[38;5;208m", "\x1b[2K", "\x1b[?25l", "\x1b(B", "\x1b]0;title\x07", "\x1b]8;;a\x1b\\"]
)
def test_what_steers_a_terminal_is_left_out(escape):
    assert text.plain(f"a{escape}[b]\n`c`") == "a[b]\n`c`"


@pytest.mark.parametrize(
    ("line", "short"),
    [("one two four", "one two four"), ("one two three", "one two …"), ("one second and", "one second …")],
)
def test_a_line_is_cut_between_words(line, short):
    assert text.shortened(line, 12) == short


def test_only_a_single_word_is_cut_inside():
    assert text.shortened("a" * 20, 5) == "aaaa…"
