"""What can go wrong around any kind, as the rules of a state machine."""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from metaray.kube import kinds, labels
from tests.model.promises import Promises, is_live, marks
from tests.world import World
from tests.world.outsiders import inject_proxy, write_back_typed

SWITCHES = ("starts_pods", "ends_pods", "runs_helpers", "answers")
ANY = st.integers(0, 11)
IMAGES = st.sampled_from(["ray:2.61.0", "ray:2.61.1", "ray:2.61.2"])
SOME = st.sets(ANY, max_size=2)


def one_of(items, number):
    return items[number % len(items)]


class Faults(RuleBasedStateMachine):
    """A subclass applies `self.subject`, adds its kind's edits, and says in `check_converged` what rest looks like."""

    cached = ()
    """The kinds whose lag matters to it."""
    promises_type = Promises

    def __init__(self):
        super().__init__()
        self.world = World()
        self.promises = self.promises_type(self.world)
        self.subject = None

    @property
    def spec(self):
        return self.subject.object["spec"]

    def pods(self):
        return [pod for pod in self.world.store.all(kinds.POD, {labels.NODE_TYPE: None}) if is_live(pod)]

    @rule(seconds=st.sampled_from([1, 3, 12, 40]))
    def time_passes(self, seconds):
        self.world.run(seconds)

    @rule(
        lagging=SOME,
        refused=st.none() | ANY,
        stalled=st.sets(st.sampled_from(SWITCHES), max_size=2),
        loses=st.sampled_from(["none", "own", "all", "none"]),
    )
    def the_faults_change(self, lagging, refused, stalled, loses):
        """Caches lag, a kind's creation is refused, the node or Ray stalls, and status writes are lost."""
        world, stale = self.world, [one_of(self.cached, number) for number in sorted(lagging)]
        world.lag(*stale)
        world.loop.frozen = {kind.key: world.loop.frozen[kind.key] for kind in stale}
        world.store.refusals = {} if refused is None else {one_of(self.cached, refused).name: "exceeded quota"}
        for switch in SWITCHES:
            setattr(world.node, switch, switch not in stalled)
        own = [kind for kind in kinds.CHILDREN if kind.name == self.subject.object["kind"]]
        world.loop.loses_status_of = {"none": (), "own": own, "all": kinds.CHILDREN}[loses]
        world.run(0)

    @rule(has_mesh=st.booleans(), quota=st.none() | st.integers(0, 4), is_declared=st.booleans())
    def the_platform_changes(self, has_mesh, quota, is_declared):
        """A webhook puts a container first in each new pod, and a ResourceQuota or a webhook limits the pods."""
        self.world.store.webhook = inject_proxy if has_mesh else lambda obj: None
        self.world.store.pod_quota = quota
        for earlier in self.world.all(kinds.RESOURCE_QUOTA):
            self.world.store.delete(earlier)
        if quota is not None and is_declared:
            self.world.store.create(kinds.RESOURCE_QUOTA.new("pods"))

    @precondition(lambda self: self.world.all(kinds.RAY_CLUSTER))
    @rule(number=ANY)
    def a_typed_client_writes_back(self, number):
        for obj in (self.subject.object, one_of(self.world.all(kinds.RAY_CLUSTER), number)):
            self.world.store.edit(obj, write_back_typed)
        self.world.run(0)

    @rule(number=ANY)
    def one_more_cache_lags(self, number):
        self.world.lag(one_of(self.cached, number))

    @precondition(lambda self: self.subject.status)
    @rule()
    def the_status_is_wiped(self):
        self.promises.forget_status(self.subject.object)
        self.world.store.edit(self.subject.object, lambda obj: obj.pop("status"))
        self.metacontroller_restarts()

    @rule()
    def it_is_suspended_or_resumed(self):
        self.subject.patch(suspend=not self.spec.get("suspend"))

    @rule()
    def metacontroller_restarts(self):
        self.world.loop.restart()
        self.world.run(0)

    @precondition(pods)
    @rule(number=ANY, is_deleted=st.booleans())
    def a_pod_dies(self, number, is_deleted):
        pod = one_of(self.pods(), number)
        self.promises.ray_has_lost_something |= marks(pod)[labels.NODE_TYPE] == "head"
        if is_deleted:
            self.promises.delete_as_user(pod)
        else:
            self.world.node.set_status(pod, phase="Failed", conditions=[])
        self.world.run(0)

    @precondition(pods)
    @rule(number=ANY)
    def a_head_loses_its_state(self, number):
        if ray := self.world.node.ray(one_of(self.pods(), number)["metadata"]["labels"][labels.CLUSTER]):
            self.promises.ray_has_lost_something = True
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
        self.the_faults_change(lagging=(), refused=None, stalled=(), loses="none")
        world.loop.loses_updates_of = ()
        world.store.pod_quota = None
        world.run(70)
        self.check_converged()
        self.promises.check()
        assert world.writes_during(20) == [], "the writes never cease"

    def check_converged(self):
        raise NotImplementedError
