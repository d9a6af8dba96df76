"""A file of which only the last lines can be asked for is read on without a repeat or a gap."""

import itertools

import pytest

from metaray.view.output.serve.log_file import LogFile
from tests.cli.serve_logs import last_lines

LINES = {
    "distinct": lambda number: b"%d" % number,
    "equal": lambda number: b"tick",
    "in a short cycle": lambda number: b"%d" % (number % 7),
    "in a long cycle": lambda number: b"%d" % (number % 130),
    "in a cycle as long as a reading": lambda number: b"%d" % (number % 200),
    "equal from some point": lambda number: b"%d" % min(number, 3020),
}


def read(file, lines):
    content = b"".join(line + b"\n" for line in lines)
    return file.read(lambda count: last_lines(content, count), is_last=False)


@pytest.mark.parametrize("before", [0, 10, 3000])
@pytest.mark.parametrize("kind", LINES)
def test_each_line_is_new_once(kind, before):
    file, lines = LogFile(5), [LINES[kind](number) for number in range(before + 8000)]
    assert read(file, lines[:before]).lines[-5:] == lines[:before][-5:]
    ends = itertools.accumulate([0, 1, 30, 30, 0, 7, 130, 149, 151, 200, 260, 5000, 0, 1], initial=before)
    for start, end in itertools.pairwise(ends):
        reading = read(file, lines[:end])
        assert (reading.lines, reading.may_follow_a_gap) == (lines[start:end], False)


def test_a_long_file_is_not_fetched_whole():
    file, lines = LogFile(5), [b"%d" % number for number in range(5000)]
    assert (read(file, lines[:4900]).is_cut, file.cost) == (True, 1005)
    assert (len(read(file, lines).lines), file.cost) == (100, 200)


@pytest.mark.parametrize("before", [10, 3000])
def test_a_rotation_is_told(before):
    file = LogFile(5)
    read(file, [b"%d" % number for number in range(before)])
    reading = read(file, [b"new"] * 20)
    assert (reading.lines, reading.may_follow_a_gap) == ([b"new"] * 20, True)
