from metaray.plan import dry_run
from metaray.reconcile.draft import Draft
from metaray.server.pace import Pace
from metaray.settings import Settings
from tests.manifests import job


def test_the_load_follows_the_recent_calls():
    pace = Pace()
    burst = [pace.count_call(100 + call / 100) for call in range(200)]
    assert (burst[0] < 1, burst[-1], pace.count_call(110) < 1) == (True, 5, True)


def test_under_load_a_poll_is_put_off_within_bounds_and_a_deadline_is_not():
    def resync(load, poll, deadline=3600):
        sync = dry_run.sync_of(dry_run.as_parent(job(), "team"), {}, Settings())
        sync.load, draft = load, Draft(sync, {})
        draft.poll_after(poll)
        draft.requeue_after(deadline)
        return round(draft.answer({}).body["resyncAfterSeconds"], 1)

    assert [resync(load, 0.4) for load in (0, 1, 2, 100)] == [0.4, 0.4, 1.6, 10]
    assert (resync(100, 10), resync(100, 60), resync(100, 0.4, deadline=2)) == (30, 60, 2)
