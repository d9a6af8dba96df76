"""The decisions that the hooks have made, so that stories which begin alike do not pay for that again.

A decision is pure: the same request, with the same answers to its questions, has the same outcome. So each is stored
under a digest of those. The world is still asked every question, in the hook's order.
"""

import hashlib

import msgspec

from metaray.reconcile.facts import Query

_MOST_ENTRIES = 200_000  # or a deep model check would fill the memory


def _digest(*values):
    return hashlib.sha256(msgspec.json.encode(values)).digest()


class Decisions:
    def __init__(self):
        self._next = {}
        """For a request and the answers so far: the hook's next question, or its outcome."""

    def outcome(self, request, read, decide):
        """What `decide(read)` returns. `request` has all else that it depends on."""
        if len(self._next) > _MOST_ENTRIES:
            self._next.clear()
        trail, answers = _digest(request), {}

        def ask(query):
            nonlocal trail
            if query not in answers:
                self._next[trail] = query
                answers[query] = read(query)
                trail = _digest(trail, answers[query])
            return answers[query]

        while isinstance(self._next.get(trail), Query):
            ask(self._next[trail])
        if trail not in self._next:
            outcome = decide(ask)
            self._next[trail] = outcome
        return self._next[trail]


class NoDecisions:
    """For a test that changes the hooks' code."""

    def outcome(self, _request, read, decide):
        return decide(read)
