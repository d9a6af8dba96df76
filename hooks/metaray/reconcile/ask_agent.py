"""The one question that Ray's dashboard cannot answer: when a log was last written."""

from dataclasses import dataclass

from metaray.reconcile.facts import AskRay


@dataclass(frozen=True, kw_only=True)
class AskAgent(AskRay):
    """A GET for the end of a file, to the dashboard's agent in one pod. `port` is the agent's.

    The reply's body has those bytes under `content`, the whole file's `size`, and its `age`: the seconds since its last
    change, by that pod's clock. An empty file has no age.
    """

    pod: str
    address: str
    last_bytes: int
