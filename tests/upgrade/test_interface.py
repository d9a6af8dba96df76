"""What the releases offered is still there."""

import pytest

from tests.upgrade import interface, release, stored

RELEASED = {commit: stored.read(commit, stored.INTERFACE) for commit in release.COMMITS}
WIDENED = {"raycronjobs.ray.io/v1.spec.jobTemplate.metadata.*: string"}
"""It takes any value now, since a job's `labels` may stand there. The strings still work."""
RENAMED = {release.FIRST: {"metaray.api.base:Model.salvage", "metaray.api.base:ParentStatus.holds"}}
"""Methods that docs/python.md never showed."""


@pytest.mark.parametrize("topic", interface.LISTINGS)
def test_nothing_that_was_released_is_gone(topic):
    present = set(interface.LISTINGS[topic]())
    for commit, released in RELEASED.items():
        assert released[topic], commit
        assert sorted(set(released[topic]) - WIDENED - present) == [], commit


@pytest.mark.parametrize("commit", release.COMMITS)
def test_every_released_python_name_can_be_imported(commit):
    released = RELEASED[commit]["python_names"]
    assert released
    assert [name for name in released if not interface.exists(name)] == sorted(RENAMED.get(commit, ()))


@pytest.mark.parametrize("commit", release.COMMITS)
def test_every_recorded_listing_is_checked(commit):
    assert set(RELEASED[commit]) == {*interface.LISTINGS, "python_names"}


@pytest.mark.parametrize("name", ["metaray.api.gone:Model", "metaray.settings:Gone", "metaray.settings:Settings.gone"])
def test_a_missing_python_name_is_noticed(name):
    assert not interface.exists(name)
