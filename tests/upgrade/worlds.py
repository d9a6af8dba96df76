"""The recorded worlds, for the tests that let them go on under the checkout."""

import pytest

from tests.upgrade import release, stored
from tests.world import Handle
from tests.world.store import key_of

WORLDS = {
    f"{commit}/{story}": world
    for commit in release.COMMITS
    for story, world in stored.read(commit, stored.WORLDS).items()
}


def stories(*prefixes):
    """Runs a test for each story that begins with one of these, under each release that has it. With none, for all."""
    found = [name for name in WORLDS if name.partition("/")[2].startswith(prefixes or "")]
    assert found, prefixes
    return pytest.mark.parametrize("story", found)


def upgraded(story):
    world = stored.load(WORLDS[story])
    world.run(30)
    return world


def only(world, kind):
    return Handle(world, key_of(world.one(kind)))


def uids(objects):
    return {obj["metadata"]["uid"] for obj in objects}
