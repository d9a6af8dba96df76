"""Each protective rule is removed in turn, and the model check must notice. `make mutants` runs this."""

import itertools

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from metaray import routes
from metaray.cluster import auth_options, roster, serials
from metaray.cronjob import sync as cronjob
from metaray.decision import draft, lifecycle
from metaray.decision.sync import Sync
from metaray.job import record, stop
from metaray.job.run import Run
from metaray.kube import names
from metaray.protocol.objects import Meta
from metaray.service import traffic
from tests.model.machines import Clusters, CronJobs, Jobs, Services

_answer, _unchanged, _suffix = draft.Draft.answer, draft._unchanged, names.suffix
_provide_secret, _drop, _stamped = auth_options.provide_secret, cronjob._drop, lifecycle.stamped
_calls = itertools.count()


def nothing(*_):
    return None


def omit_when_invalid(self, status, **options):
    answer = _answer(self, status, **options)
    if any(condition["type"] == "SpecValid" for condition in status.get("conditions", [])):
        answer.body["children"] = []
    return answer


def echo_what_was_applied(key, child):
    return child.metadata.last_applied if key.startswith("RayCluster") else _unchanged(key, child)


def random_suffix(self, series, serial):
    return _suffix(series, next(_calls))


def stamp_always(sync, status):
    return _stamped(sync, status) | {"lastUpdateTime": sync.now.strftime("%Y-%m-%dT%H:%M:%SZ")}


MUTANTS = {
    "an invalid spec keeps every child": (Clusters, draft.Draft, "answer", omit_when_invalid),
    "a cluster's observed spec is echoed": (Jobs, draft, "_unchanged", echo_what_was_applied),
    "names are derived": (Clusters, roster.Roster, "suffix", random_suffix),
    "the status holds the serials seen": (Clusters, serials.Ledger, "stored", lambda _: serials.Serials()),
    "a pod is recorded before it is dropped": (Clusters, roster.Roster, "_is_recorded", lambda *_: True),
    "an outcome is recorded before the cluster is dropped": (Jobs, Run, "is_recorded", lambda _: True),
    "a tick is recorded before its job is dropped": (
        *(CronJobs, cronjob, "_drop"),
        lambda answer, child, _, reason: _drop(answer, child, child.tick, reason),
    ),
    "prerequisites come first": (Clusters, auth_options, "provide_secret", lambda *a: _provide_secret(*a) or True),
    "the answer is a fixed point": (Clusters, lifecycle, "stamped", stamp_always),
    "a change asks for a resync": (Clusters, draft.Draft, "wake_in", nothing),
    "a lost status is rebuilt": (Jobs, record, "restore", nothing),
    "the parent is read live": (Clusters, routes, "_use_live_parent", nothing),
    "the children are read live": (Clusters, Sync, "compare", nothing),
    "a terminating head is waited for": (Clusters, Meta, "is_overdue", lambda *_: True),
    "a shared cluster's job is stopped before the next attempt": (Jobs, stop, "stop_in_ray", nothing),
    "a cluster stays while a Service leads to it": (Services, traffic, "leads_to", nothing),
}


@pytest.mark.parametrize("rule", MUTANTS)
def test_the_check_fails_without(rule, monkeypatch):
    machine, *patch = MUTANTS[rule]
    monkeypatch.setattr(*patch)
    search = settings(max_examples=1500, stateful_step_count=25, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(AssertionError) as caught:
        run_state_machine_as_test(machine, settings=search)
    print(f"{rule}: {str(caught.value).splitlines()[0]}")
