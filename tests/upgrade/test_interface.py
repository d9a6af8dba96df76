"""What the release offered is still there."""

import pytest

from tests.upgrade import interface, stored

RELEASED = stored.read(stored.INTERFACE)
WIDENED = {"raycronjobs.ray.io/v1.spec.jobTemplate.metadata.*: string"}
"""It takes any value now, since a job's `labels` may stand there. tests/cronjob shows that the strings still work."""
RENAMED = {"metaray.api.base:Model.salvage", "metaray.api.base:ParentStatus.holds"}
"""Methods that docs/python.md never showed."""


@pytest.mark.parametrize("topic", [topic for topic in RELEASED if topic != "python_names"])
def test_nothing_that_was_released_is_gone(topic):
    assert RELEASED[topic]
    assert sorted(set(RELEASED[topic]) - WIDENED - set(interface.LISTINGS[topic]())) == []


def test_every_released_python_name_can_be_imported():
    assert RELEASED["python_names"]
    assert [name for name in RELEASED["python_names"] if not interface.exists(name)] == sorted(RENAMED)


@pytest.mark.parametrize("name", ["metaray.api.gone:Model", "metaray.settings:Gone", "metaray.settings:Settings.gone"])
def test_a_missing_python_name_is_noticed(name):
    assert not interface.exists(name)
