"""What can go wrong around any kind, as the rules of a state machine."""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from metaray.kube import kinds, labels
from tests.model.promises import Promises, is_live
from tests.world import World

SWITCHES = ("starts_pods", "ends_pods", "runs_helpers", "answers")
ANY = st.integers(0, 11)


def one_of(items, number):
    return items[number % len(items)]


class Faults(RuleBasedStateMachine):
    """A subclass applies `self.subject`, adds its kind's edits, and says in `check_converged` what rest looks like."""

    cached = ()
    """The kinds whose lag matters to it."""

    def __init__(self):
        super().__init__()
        self.world = World()
        self.promises = Promises(self.world)
        self.subject = None

    def pods(self):
        return [pod for pod in self.world.store.all(kinds.POD, {labels.NODE_TYPE: None}) if is_live(pod)]

    @rule(seconds=st.sampled_from([1, 3, 12, 40]))
    def time_passes(self, seconds):
        self.world.run(seconds)

    @rule(number=ANY)
    def a_cache_starts_or_stops_lagging(self, number):
        kind = one_of(self.cached, number)
        if self.world.loop.frozen.pop(kind.key, None) is None:
            self.world.lag(kind)
        self.world.run(0)

    @rule(switch=st.sampled_from(SWITCHES))
    def the_node_or_ray_stalls_or_recovers(self, switch):
        setattr(self.world.node, switch, not getattr(self.world.node, switch))
        self.world.run(0)

    @rule(number=ANY)
    def creates_are_refused_or_allowed(self, number):
        kind = one_of(self.cached, number).name
        if not self.world.store.refusals.pop(kind, None):
            self.world.store.refusals[kind] = "exceeded quota"

    @rule()
    def status_writes_are_lost_or_kept(self):
        self.world.loop.loses_status_writes = not self.world.loop.loses_status_writes

    @precondition(lambda self: self.subject.status)
    @rule()
    def the_status_is_wiped(self):
        self.promises.forget_status(self.subject.object)
        self.world.store.edit(self.subject.object, lambda obj: obj.pop("status"))
        self.metacontroller_restarts()

    @rule()
    def metacontroller_restarts(self):
        self.world.loop.restart()
        self.world.run(0)

    @precondition(pods)
    @rule(number=ANY, is_deleted=st.booleans())
    def a_pod_dies(self, number, is_deleted):
        pod = one_of(self.pods(), number)
        if is_deleted:
            self.promises.delete_as_user(pod)
        else:
            self.world.node.set_status(pod, phase="Failed", conditions=[])
        self.world.run(0)

    @precondition(pods)
    @rule(number=ANY)
    def a_head_loses_its_state(self, number):
        if ray := self.world.node.ray(one_of(self.pods(), number)["metadata"]["labels"][labels.CLUSTER]):
            ray.jobs.clear()
            ray.serve = {}
        self.world.run(0)

    @invariant()
    def no_promise_is_broken(self):
        self.promises.check()

    def teardown(self):
        if not self.subject or self.promises.broken:
            return
        world = self.world
        for switch in SWITCHES:
            setattr(world.node, switch, True)
        world.loop.frozen.clear()
        world.store.refusals.clear()
        world.loop.loses_status_writes = False
        world.run(70)
        self.check_converged()
        self.promises.check()
        assert world.writes_during(20) == [], "the writes never cease"

    def check_converged(self):
        raise NotImplementedError
