"""Facts for where there is no cluster to read, as in `make run`: the request is true, and is all that is known."""

from typing import Any

from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod
from metaray.protocol.request import CompositeRequest
from metaray.reconcile.facts import Facts, Get, HasGroup, List, Query, RayReply, ReadLog


class RequestFacts(Facts):
    writes_can_fail = False

    def __init__(self, request: CompositeRequest) -> None:
        super().__init__(self._answer)
        self._request = request

    def is_missing(self, query: Get) -> bool:
        """Whatever the request refers to is taken to exist."""
        return False

    def _answer(self, query: Query) -> Any:
        if isinstance(query, Get):
            return self._get(query)
        if isinstance(query, List):
            return self._list(query)
        if isinstance(query, HasGroup):
            return False
        if isinstance(query, ReadLog):
            return None
        return RayReply(error="no cluster is configured", was_asked=False)

    def _get(self, query: Get) -> Json | None:
        parent = self._request.parent
        if query.name == parent.name and query.kind in kinds.RAY and parent.kind in ("", query.kind.name):
            return parent.as_json()
        if query.kind is kinds.POD:  # a request's view of a pod lacks what a decision reads the live one for
            return None
        for child in self._children(query.kind):
            is_there = query.namespace in (child.metadata.namespace, parent.metadata.namespace)
            if child.name == query.name and is_there:
                return self._as_claimed(child)
        return None

    def _list(self, query: List) -> list[Json]:
        selector = dict(pair.split("=", 1) for pair in query.labels.split(",") if pair)
        children = map(self._as_claimed, self._children(query.kind))
        return [child for child in children if selector.items() <= child["metadata"]["labels"].items()]

    def _children(self, kind: Kind) -> list[Pod | Object]:
        children = self._request.children
        return list((children.pods if kind is kinds.POD else children.of(kind)).values())

    def _as_claimed(self, child: Pod | Object) -> Json:
        """One that was written by hand may lack what makes it a child."""
        found, uid = child.as_json(), self._request.parent.metadata.uid
        found["metadata"]["labels"] = child.metadata.labels | {labels.CONTROLLER_UID: uid}
        found["metadata"]["ownerReferences"] = [{"kind": self._request.parent.kind, "uid": uid, "controller": True}]
        return found
