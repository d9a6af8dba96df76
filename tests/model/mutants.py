"""Each protective rule is removed in turn, and the model check must notice. `make mutants` runs this."""

import itertools
import re
from collections import namedtuple
from dataclasses import replace

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from metaray import routes
from metaray.kinds.raycluster import reconcile as cluster_sync
from metaray.kinds.raycluster.features import auth_options
from metaray.kinds.raycluster.pods import before_head
from metaray.kinds.raycluster.pods.owned import OwnedPods
from metaray.kinds.rayclusterpool import pool, spares
from metaray.kinds.raycronjob import jobs as cronjob
from metaray.kinds.rayjob.attempt import failure_policy, final_record, records, status_backup
from metaray.kinds.rayjob.hand_over import receipt, transfer
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.states import ending, stop
from metaray.kinds.rayservice import drain_job, serving, traffic, up_to_date
from metaray.kinds.rayservice.versions import history, outcome, sources
from metaray.kinds.rayservice.versions import records as version_records
from metaray.kube import kinds, names
from metaray.kube.json import pick
from metaray.protocol.objects import Meta
from metaray.reconcile import draft, last_update_time, unchanged
from metaray.reconcile.sync import Sync
from tests.model.machines import Clusters, CronJobs, Jobs, Pools, Services
from tests.world.store import Store, as_sent

Mutant = namedtuple("Mutant", "machine owner name replacement complaint")
SEARCHES = 30

_answer, _unchanged, _new_owned = draft.Draft.answer, unchanged.own, OwnedPods.__init__
_provide_secret, _drop, _stamped = auth_options.provide_secret, cronjob.drop, last_update_time.stamped
_action_for, _stop = failure_policy.action_for, stop._stop
_calls = itertools.count()


def nothing(*_):
    return None


def always(*_):
    return True


def omit_when_invalid(self, status, **options):
    answer = _answer(self, status, **options)
    if any(condition["type"] == "SpecValid" for condition in status.get("conditions", [])):
        answer.body["children"] = []
    return answer


def echo_what_was_applied(key, child):
    """With the CRD's defaults. Without them, endless writes would end each search before the autoscaler acts."""
    if not key.startswith("RayCluster"):
        return _unchanged(key, child)
    return pick(Store().as_read(as_sent(child.metadata.last_applied)), *child.metadata.last_applied)


def send_a_stub(key, child):
    return kinds.SERVICE.new(child.name) if key == kinds.SERVICE.key else _unchanged(key, child)


def random_suffix(self, series, serial):
    return names.suffix(series, next(_calls))


def forget_serials(self, sync, answer, status):
    _new_owned(self, sync, answer, status.model_copy(update={"pod_serials": {}}))
    self._is_recorded = always


def drop_unrecorded(answer, child, _, reason):
    return _drop(answer, child, child.tick, reason)


def take_secret_for_granted(*arguments):
    _provide_secret(*arguments)


WITHOUT_WAITING_FOR_THE_SECRET = [
    replace(feature, children=take_secret_for_granted) if feature is auth_options.FEATURE else feature
    for feature in cluster_sync.FEATURES
]


def ignore_without_limit(spec, status, diagnosis):
    return _action_for(spec, status.model_copy(update={"ignored_failures": 0}), diagnosis)


def stop_only_at_the_end(rayjob):
    return _stop(rayjob) if rayjob.status.is_finished else None


def new_hash(rayservice, version_hash):
    return str(rayservice.sync.now)


def as_cached(sync):
    return [cluster.metadata for cluster in sync.children.of(kinds.RAY_CLUSTER).values()]


def stamp_always(sync, status):
    return _stamped(sync, status) | {"lastUpdateTime": sync.now.strftime("%Y-%m-%dT%H:%M:%SZ")}


MUTANTS = {
    "an invalid spec keeps every child": Mutant(Clusters, draft.Draft, "answer", omit_when_invalid, "healthy Pod"),
    "a cluster's observed spec is echoed": Mutant(Jobs, unchanged, "own", echo_what_was_applied, "is undone"),
    "a Service is kept by its echo": Mutant(Jobs, unchanged, "own", send_a_stub, "the writes never"),
    "names are derived": Mutant(Clusters, OwnedPods, "suffix", random_suffix, "one too many"),
    "the status holds the serials seen": Mutant(Clusters, OwnedPods, "__init__", forget_serials, "is reused"),
    "a child is of one attempt": Mutant(Jobs, RayJob, "is_of_this_attempt", always, "submitted twice|outcome is wrong"),
    "a pod is recorded before it is dropped": Mutant(Clusters, OwnedPods, "_is_recorded", always, "is reused"),
    "an outcome is recorded before the cluster goes": Mutant(Jobs, RayJob, "is_recorded", always, "healthy RayCluster"),
    "a tick is recorded before its job goes": Mutant(CronJobs, cronjob, "drop", drop_unrecorded, "runs twice"),
    "prerequisites come first": Mutant(
        Clusters, cluster_sync, "FEATURES", WITHOUT_WAITING_FOR_THE_SECRET, "its Secret"
    ),
    "workers wait for the head under a quota": Mutant(Clusters, before_head, "may_start", always, "before any head"),
    "the final record is read": Mutant(Jobs, final_record, "read", nothing, "a final state|twice|not converge"),
    "the answer is a fixed point": Mutant(Clusters, last_update_time, "stamped", stamp_always, "never cease"),
    "a change asks for a resync": Mutant(Clusters, draft.Draft, "requeue_after", nothing, "does not converge"),
    "a lost status is rebuilt": Mutant(Jobs, status_backup, "restore", nothing, "a final state|not converge"),
    "the parent is read live": Mutant(Clusters, routes, "_use_live_parent", nothing, "one too many|is reused"),
    "the children are read live": Mutant(Clusters, Sync, "compare", nothing, "one too many|healthy Pod"),
    "a terminating head is waited for": Mutant(Clusters, Meta, "is_overdue", always, "two heads"),
    "a shared cluster's job is stopped first": Mutant(Jobs, stop, "_stop", stop_only_at_the_end, "overlaps"),
    "a failed job's driver is stopped": Mutant(Jobs, ending, "clean_up", nothing, "runs on|not converge"),
    "a rule can end the job": Mutant(Jobs, failure_policy, "action_for", nothing, "an attempt follows"),
    "ignoring has a limit": Mutant(Jobs, failure_policy, "action_for", ignore_without_limit, "too many failures"),
    "a retry keeps the earlier attempts": Mutant(Jobs, records, "KEPT", 1, "is erased"),
    "a pool reads its clusters live": Mutant(Pools, pool, "live_clusters", as_cached, "maxClusters|second|healthy Ray"),
    "outdated spares are replaced": Mutant(Pools, spares, "drop_unfit", nothing, "the outdated"),
    "a cluster that comes too late is dropped": Mutant(Pools, receipt, "drop_unneeded", nothing, "leaked|converge"),
    "an abandoned cluster is swept": Mutant(Pools, transfer, "is_abandoned", nothing, "leaked|converge"),
    "only an abandoned cluster is swept": Mutant(Pools, transfer, "is_abandoned", always, "healthy Ray|never end"),
    "a cluster stays while a Service leads to it": Mutant(Services, traffic, "leads_to", nothing, "healthy RayCluster"),
    "an old cluster finishes its requests": Mutant(Services, drain_job, "has_succeeded", always, "request is cut"),
    "a failed version is taken back": Mutant(Services, history, "_is_taken_back", nothing, "taken back|tried again"),
    "a failure is recorded": Mutant(Services, outcome, "fail", nothing, "not taken back|not converge"),
    "a failed version stays failed": Mutant(Services, outcome, "spec_hash", new_hash, "tried again|never end"),
    "lost versions are rebuilt": Mutant(Services, version_records, "restore", nothing, "tried again|not taken back"),
    "a failing cluster gets no traffic": Mutant(Services, serving, "_obstacle", nothing, "nothing has ever run"),
    "only the spec's version is up to date": Mutant(Services, up_to_date, "_await_the_traffic", nothing, "is UpToDate"),
    "a version keeps its own files": Mutant(Services, sources, "_is_own", always, "is UpToDate|taken back|converge"),
}


def first_complaint(machine, number):
    """That of the search with this seed, or None if it finds no fault."""
    search = settings(max_examples=100, stateful_step_count=25, phases=[Phase.generate], report_multiple_bugs=False)
    try:
        run_state_machine_as_test(seed(number)(lambda: machine()), settings=search)
    except AssertionError as error:
        return str(error).splitlines()[0]
    return None


@pytest.mark.parametrize("rule", MUTANTS)
def test_the_check_fails_without(rule, monkeypatch):
    """A mutant can break several promises, so the search goes on until it breaks the one that its rule is for."""
    machine, owner, name, replacement, complaint = MUTANTS[rule]
    monkeypatch.setattr(owner, name, replacement)
    others = []
    for number in range(SEARCHES):
        found = first_complaint(machine, number)
        if found and re.search(complaint, found):
            return
        others.append(found)
    pytest.fail(f"no complaint matches {complaint!r}: {others}")
