"""A model of Metacontroller's sync loop, for quick tests. It syncs only on the events that the real one would get."""

import json
from collections import namedtuple
from datetime import timedelta
from functools import partial

import msgspec

from metaray.api.base import timestamp
from metaray.install import controllers
from metaray.kube import kinds, labels
from metaray.protocol.response import NotNow
from metaray.reconcile.facts import Facts
from metaray.reconcile.lifecycle import OUR_FINALIZER
from metaray.reconcile.sync import Sync
from metaray.routes import ROUTES
from tests.world.decisions import Decisions
from tests.world.store import NAMESPACE, Refused, as_sent, controller_of, is_terminating, key_of, matches

PARENTS = {kind.name: kind for kind in kinds.CHILDREN}
MERGE_KEYS = ("containerPort", "port", "mountPath", "name", "uid", "ip", "path")
Outcome = namedtuple("Outcome", "body changes foreign wake_after tokens")


def merged(observed, last, desired):
    """The three-way merge of an update in place, with its guess at the key of a list. It copies only what it merges."""
    if isinstance(observed, dict) and isinstance(desired, dict):
        last = last if isinstance(last, dict) else {}
        kept = {key: value for key, value in observed.items() if key in desired or key not in last}
        return kept | {key: merged(observed.get(key), last.get(key), value) for key, value in desired.items()}
    if isinstance(observed, list) and isinstance(desired, list):
        lists = observed, last or [], desired
        items = [item for entries in lists for item in entries]
        for key in MERGE_KEYS:
            if items and all(isinstance(item, dict) and key in item for item in items):
                by_key = merged(*({item[key]: item for item in entries} for entries in lists))
                kept = [item[key] for item in observed if item[key] in by_key]  # a repeated key stays repeated
                return [by_key[value] for value in (*kept, *(value for value in by_key if value not in kept))]
    return desired


def _as_annotation(child):
    return json.dumps(child, sort_keys=True)


def _decorated(obj, part, wanted):
    """Labels or annotations with a decorator's over them. A null removes one."""
    return {key: value for key, value in (obj["metadata"].get(part, {}) | wanted).items() if value is not None}


def selects(controller, obj):
    return matches(obj, controller.selector) and controller.without not in obj["metadata"].get("labels", {})


def _finalizer_of(composite):
    return f"{OUR_FINALIZER}{composite.name}"


def _has_finalizer_of(composite, obj):
    return _finalizer_of(composite) in obj["metadata"].get("finalizers", [])


def _without_status(obj):
    """What has to change for a call under `ignoreStatusChanges`."""
    return obj if is_terminating(obj) else [obj["metadata"].get(key) for key in ("generation", "labels", "annotations")]


class Loop:
    decisions = Decisions()

    def __init__(self, store, settings, answer):
        self.store, self.settings, self.answer = store, settings, answer
        self.frozen = {}
        """The stale cache of each kind that lags."""
        self.loses_status_of = self.loses_updates_of = ()
        """The kinds whose writes end in a conflict, which Metacontroller swallows."""
        self.before_applying = self.on_create = self.on_delete = lambda *_: None
        self.lacks_kinds = None
        """The optional kinds that the cluster lacks. With None the request lists no kinds, as one written by hand."""
        self.stalled = ()
        """The paths of the hooks that are not called."""
        self.hidden = {labels.ARCHIVED: None}
        """The labels of the children that the proxy keeps out of the cache."""
        self.applying = {}
        """The children of the latest answer."""
        self.created = set()
        self.log = []
        self.wakes = {}
        self._synced_on, self._rules = {}, {}
        self._up_to_date = {}
        """Each child as observed and as desired, when merging the two last changed nothing."""
        self._tokens = 0

    def cached(self, kind):
        return self.frozen[kind.key] if kind.key in self.frozen else self.store.all(kind)

    def step(self):
        """Syncs everything that has had an event or is due. Says whether there was any."""
        busy = False
        for composite in (one for one in controllers.COMPOSITES if one.hooks["sync"] not in self.stalled):
            kind = composite.kind
            for parent in self.cached(kind):
                if not selects(composite, parent) and not _has_finalizer_of(composite, parent):
                    self._synced_on.pop((composite.name, parent["metadata"]["uid"]), None)
                    continue
                children = self._children(kind, parent)
                metadata = parent["metadata"]
                seen = _without_status(parent)
                versions = [
                    child["metadata"]["resourceVersion"] for group in children.values() for child in group.values()
                ]
                related = self._related(kind, parent)
                versions += [obj["metadata"]["resourceVersion"] for obj in related]
                if self._is_due((composite.name, metadata["uid"]), (seen, versions)):
                    busy = True
                    self._sync(composite, parent, children, related)
        for route in (route for route in ROUTES.values() if route.is_decorator and route.path not in self.stalled):
            for obj in self.cached(route.kind):
                seen = _without_status(obj) if route.ignores_status else obj["metadata"]["resourceVersion"]
                if selects(route, obj) and self._is_due((route.path, obj["metadata"]["uid"]), seen):
                    busy = True
                    self._decorate(route, obj)
        return busy

    def _related(self, kind, parent):
        """The objects that the customize hook names."""
        route = ROUTES.get(f"/{kind.name.lower()}/customize")
        if route and parent["metadata"]["uid"] not in self._rules:
            self._rules[parent["metadata"]["uid"]] = self._call(route, None, {"parent": parent})["relatedResources"]
        return [
            obj
            for rule in self._rules.get(parent["metadata"]["uid"], [])
            for obj in self.cached(next(kind for kind in kinds.CHILDREN if kind.plural == rule["resource"]))
            if matches(obj, rule["labelSelector"]["matchLabels"])
        ]

    def restart(self):
        """Forgets every timer, and syncs everything once."""
        self.wakes.clear()
        self._synced_on.clear()

    def _is_due(self, key, state):
        is_due = key in self.wakes and self.wakes[key] <= self.store.now
        if is_due:
            del self.wakes[key]
        is_due = is_due or self._synced_on.get(key) != state
        self._synced_on[key] = state
        return is_due

    def _wake(self, key, seconds):
        if seconds:
            moment = self.store.now + timedelta(seconds=seconds)
            self.wakes[key] = min(moment, self.wakes.get(key, moment))

    def _call(self, route, key, body):
        request = msgspec.json.encode(body)
        given = route.path, msgspec.Raw(request), self.settings.model_dump_json(), self.store.now, self._tokens
        outcome = self.decisions.outcome(given, self.answer, partial(self._decide, route, request))
        assert not [name for name, uid in outcome.foreign if uid in self.created], "a child's name is not known as ours"
        self._tokens = outcome.tokens
        self.log += outcome.changes
        self._wake(key, outcome.wake_after)
        return msgspec.json.decode(outcome.body)

    def _decide(self, route, body, read):
        request, facts = route.parse(body), Facts(read)
        sync = Sync(
            request.parent, request.children, request.controller, self.settings, self.store.now, self._random, facts
        )
        sync.related = request.related
        try:
            answer = route.decide(sync)
        except NotNow as refusal:
            return Outcome("null", [], [], refusal.retry_after, self._tokens)
        children = [
            *sync.foreign.pods.values(),
            *(c for k in sync.foreign.keys for c in sync.foreign.by_key(k).values()),
        ]
        foreign = [(child.name, child.metadata.uid) for child in children]
        wake_after = answer.body.get("resyncAfterSeconds")
        return Outcome(json.dumps(answer.body), answer.changes, foreign, wake_after, self._tokens)

    def _random(self, size):
        self._tokens += 1
        return self._tokens.to_bytes(size)

    def _children(self, kind, parent):
        uid = parent["metadata"]["uid"]
        selector = parent["spec"]["selector"]["matchLabels"] if kind is kinds.JANITOR else {labels.CONTROLLER_UID: uid}
        reference = {"kind": kind.name, "name": parent["metadata"]["name"], "uid": uid, "controller": True}
        children = {}
        for child_kind in kinds.CHILDREN[kind]:
            group = children[child_kind.key] = {}
            for child in self.cached(child_kind):
                owner = controller_of(child)
                if (owner and owner["uid"] != uid) or matches(child, self.hidden):
                    continue
                is_selected = matches(child, selector)
                if owner and not is_selected and not is_terminating(parent):
                    self._set_owners(child, lambda owners: [o for o in owners if o["uid"] != uid])
                elif not owner and is_selected and not is_terminating(parent) and not is_terminating(child):
                    if self._adopt(parent, child, reference):
                        group[child["metadata"]["name"]] = child
                elif owner and is_selected:
                    group[child["metadata"]["name"]] = child
        return children

    def _adopt(self, parent, child, reference):
        """Metacontroller first checks the live parent, and the API server allows a child only one controller."""
        live, holder = self._live(child), self._live(parent)
        if not holder or is_terminating(holder) or not live or controller_of(live) not in (None, reference):
            return False
        self._set_owners(child, lambda owners: owners if reference in owners else [*owners, reference])
        return True

    def _set_owners(self, child, change):
        if live := self._live(child):
            owners = change(live["metadata"].get("ownerReferences", []))
            self.store.edit(live, lambda obj: obj["metadata"].update(ownerReferences=owners), "claim")

    def _live(self, obj):
        live = self.store.objects.get(key_of(obj))
        return live if live and live["metadata"]["uid"] == obj["metadata"]["uid"] else None

    def _sync(self, composite, parent, children, related):
        kind, finalizer, key = composite.kind, _finalizer_of(composite), (composite.name, parent["metadata"]["uid"])
        finalizes, live = "finalize" in composite.hooks, self._live(parent)
        lacks_finalizer = not _has_finalizer_of(composite, parent)
        can_take_it = live and not is_terminating(live) and not _has_finalizer_of(composite, live)
        if finalizes and lacks_finalizer and can_take_it:
            parent = self.store.edit(
                live, lambda obj: obj["metadata"].setdefault("finalizers", []).append(finalizer), "finalizer"
            )
        request = {"parent": parent, "children": children, "controller": {"spec": {"hooks": dict(composite.hooks)}}}
        for obj in related:
            key_of_kind, name = key_of(obj)
            request.setdefault("related", {}).setdefault(key_of_kind, {})[name] = obj
        if self.lacks_kinds is not None:
            listed = [controllers.resource(child) for child in kinds.CHILDREN[kind] if child not in self.lacks_kinds]
            request["controller"]["spec"]["childResources"] = listed
        is_finalizing = finalizes and (is_terminating(parent) or not selects(composite, parent))
        body = self._call(ROUTES[composite.hooks["finalize" if is_finalizing else "sync"]], key, request)
        if body is None:
            return
        is_released = body.get("finalized") and _has_finalizer_of(composite, self._live(parent))
        if is_released:
            self.store.edit(parent, lambda obj: obj["metadata"]["finalizers"].remove(finalizer), "finalizer")
        if not is_terminating(parent) or not (is_released or lacks_finalizer):
            self._apply(parent, children, body["children"])
        status = {**body["status"], "observedGeneration": parent["metadata"]["generation"]}
        if (live := self._live(parent)) and live.get("status") != status:
            if kind in self.loses_status_of:
                self.wakes[key] = self.store.now + timedelta(seconds=1)
            else:
                self.store.write_status(live, status)

    def _apply(self, parent, children, desired):
        wanted = {key_of(child): child for child in desired}
        assert len(wanted) == len(desired), "a child is listed twice"
        selector = parent["spec"].get("selector", {}).get("matchLabels", {})
        assert all(matches(child, selector) for child in desired), "Metacontroller refuses a child that is not selected"
        self.applying = wanted
        self.before_applying()
        for kind_key, group in children.items():
            for name, child in group.items():
                if (kind_key, name) not in wanted and not is_terminating(child) and self._live(child):
                    if not is_terminating(self._live(child)):
                        self.on_delete(self._live(parent), self._live(child))
                    self.store.delete(child)
        errors = []
        for (kind_key, name), child in sorted(wanted.items(), key=lambda item: (item[1]["apiVersion"], item[0])):
            child["metadata"].setdefault("namespace", parent["metadata"].get("namespace"))
            child["metadata"].setdefault("labels", {}).setdefault(labels.CONTROLLER_UID, parent["metadata"]["uid"])
            try:
                self._apply_one(parent, children.get(kind_key, {}).get(name), child)
            except Refused as refusal:
                errors.append(str(refusal))
        if errors:
            self._report(parent, errors)

    def _apply_one(self, parent, observed, child):
        if not observed:
            applied = _as_annotation(child)
            owner = {
                "kind": parent["kind"],
                "name": parent["metadata"]["name"],
                "uid": parent["metadata"]["uid"],
                "controller": True,
            }
            child["metadata"].setdefault("annotations", {})[labels.LAST_APPLIED] = applied
            child["metadata"].setdefault("ownerReferences", []).append(owner)
            if created := self.store.create(child):
                self.created.add(created["metadata"]["uid"])
                self.on_create(created)
        elif controllers.is_updated(PARENTS[parent["kind"]], kinds.kind_of(child)) and not is_terminating(observed):
            self._update(observed, child)

    def _update(self, observed, child):
        if self._up_to_date.get(key_of(child)) == (observed, child):
            return
        last = msgspec.json.decode(observed["metadata"].get("annotations", {}).get(labels.LAST_APPLIED, "{}"))
        updated = as_sent(merged(observed, last, child))
        if child != last:
            updated["metadata"].setdefault("annotations", {})[labels.LAST_APPLIED] = _as_annotation(child)
        if updated == observed:
            self._up_to_date[key_of(child)] = observed, child
        elif self._live(observed) is observed and kinds.kind_of(child) not in self.loses_updates_of:
            self.store.update(updated)

    def _report(self, parent, errors):
        metadata, text = parent["metadata"], errors[0] if len(errors) == 1 else f"[{', '.join(errors)}]"
        event = kinds.EVENT.new(metadata["uid"], lastTimestamp=timestamp(self.store.now))
        event["message"] = f"Sync error: can't reconcile children for {parent['kind']} team/{metadata['name']}: {text}"
        event["metadata"] |= {"uid": f"event-{metadata['uid']}", "namespace": NAMESPACE}
        self.store.keep(event)

    def _decorate(self, route, obj):
        body = self._call(route, (route.path, obj["metadata"]["uid"]), {"object": obj})
        changed = {
            part: _decorated(obj, part, body[part]) for part in ("labels", "annotations") if part in (body or {})
        }
        if changed and self._live(obj) is obj:
            self.store.edit(obj, lambda copy: copy["metadata"].update(changed), "label")
