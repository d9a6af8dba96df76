"""`metaray logs rayservice/NAME` prints each line of the replicas once, and says what it cannot read."""

import pytest

from metaray.view.output.serve import service_log
from tests.cli.serve_logs import Replica, ServeLogs
from tests.kinds.rayservice.test_sync import serving, side
from tests.kinds.rayservice.test_versions import BAD, NEW_CLUSTER, SLOW, by_price, change
from tests.manifests import service
from tests.servers import Cut

LOGGED = b"INFO 2030-01-01 00:00:00,000 shop_Shop a1 -- hello\n"


@pytest.fixture
def shop(world):
    world.node.application_of = by_price
    return serving(world, service(upgradeStrategy=NEW_CLUSTER))


@pytest.fixture
def logs(metaray):
    def run(*arguments):
        done = metaray("logs", "rayservice/shop", *arguments)
        return done.exit_code, done.stdout.splitlines(), done.stderr.splitlines()

    return run


@pytest.fixture
def follow(api, logs, monkeypatch):
    """Takes a step before each look, and then deletes the service. A step may answer in the API server's place."""
    monkeypatch.setattr(service_log, "_PAUSE_SECONDS", 0)

    def run(steps, *arguments):
        def answer(request):
            with api.lock:
                return next(steps, (404, {})) or api.as_usual(request)

        api.special["/apis/ray.io/v1/namespaces/team/rayservices/shop"] = answer
        return logs("-f", *arguments)

    return run


def numbers(count):
    return b"".join(b"%d \xc3\xa9\n" % number for number in range(count))


def test_each_line_comes_once_under_the_shortest_mark_that_tells(api, shop, logs):
    first = Replica("shop#Shop#a1", b"one\n\x1b[31mred", LOGGED, serve=LOGGED)
    ray = ServeLogs(api, side(shop), first, Replica("shop#Till#b1", b"two\n"), Replica("shop#Till#b2", err=b"three\n"))
    lines = [
        "[Shop] one",
        "[Shop] \x1b[31mred",
        f"[Shop] {LOGGED.decode().strip()}",
        "[Till b1] two",
        "[Till b2] three",
    ]
    assert logs() == (0, lines, [])
    ray.replicas = [first, Replica("bar#Shop#c1", b"four\n")]
    assert logs()[1][:2] == ["[bar/Shop] four", "[shop/Shop] one"]


def test_serves_own_file_is_read_where_stderr_does_not_have_its_lines(api, shop, logs):
    ServeLogs(api, side(shop), Replica("shop#Shop#a1", err=b"from C\n", serve=LOGGED + b"\n"))
    assert logs() == (0, ["[Shop] from C", f"[Shop] {LOGGED.decode().strip()}"], [])


def test_the_values_of_env_from_are_hidden(api, shop, logs):
    ServeLogs(api, side(shop), Replica("shop#Shop#a1", b"as correct-horse\n", variables={"KEY": "correct-horse"}))
    assert logs()[1] == ["[Shop] as [hidden:KEY]"]


@pytest.mark.parametrize("version", ["2.61.0", "2.9.3"])
def test_the_amount_is_bounded(api, shop, logs, version):
    ServeLogs(api, side(shop), Replica("shop#Shop#a1", numbers(20_000)), version=version)
    lines = [f"[Shop] {number} é" for number in range(20_000)]
    assert logs() == (
        0,
        lines[-1000:],
        ["These are the last 1,000 lines of each stdout and stderr. For more, add --tail"],
    )
    assert (logs("--tail=30000"), logs("--tail=2"), logs("--tail=0")) == (
        (0, lines, []),
        (0, lines[-2:], []),
        (0, [], []),
    )


def test_the_latest_replicas_that_have_ended_come_first(api, shop, logs):
    ended = [Replica(f"shop#Shop#d{9 - time}", b"at %d\n" % time, end_time=time) for time in range(1, 6)]
    ServeLogs(api, side(shop), Replica("shop#Shop#a1", b"now\n"), *ended)
    code, lines, notes = logs()
    assert (code, lines) == (0, ["[Shop d6] at 3", "[Shop d5] at 4", "[Shop d4] at 5", "[Shop a1] now"])
    assert notes[:2] == ["Left out: 2 replicas that ended earlier", "Replica d6 of Shop has ended"]


@pytest.mark.parametrize(
    ("trouble", "version", "reason"),
    [
        ({"node": "lost"}, "2.61.0", "its node is gone, and its log with it"),
        ({"failure": (500, b"no agent")}, "2.61.0", "500 no agent"),
        ({"failure": (200, b"0Closing HTTP stream.\nno agent")}, "2.9.3", "Closing HTTP stream. no agent"),
    ],
)
def test_a_replica_that_cannot_be_read_is_named(api, shop, logs, trouble, version, reason):
    ServeLogs(api, side(shop), Replica("shop#Shop#a1", b"one\n"), Replica("shop#Till#b1", **trouble), version=version)
    assert logs() == (3, ["[Shop] one"], [f"Replica b1 of Till cannot be read: {reason}"])


def test_a_ray_that_cannot_be_asked_is_not_shown_as_silent(api, shop, logs):
    ray = ServeLogs(api, side(shop), Replica("shop#Shop#a1"))
    assert logs() == (0, [], ["The replicas have printed nothing"])
    ray.refusal = 503, {"message": "no endpoints"}
    assert logs() == (3, [], [f"The replicas of RayCluster {side(shop)} cannot be read: 503 no endpoints"])
    ray.refusal = 403, {"message": "cannot get services/proxy"}
    code, _, (error, *_) = logs("-f")
    assert (code, "403 cannot get services/proxy" in error) == (1, True)


def test_a_service_that_is_starting_says_what_it_waits_for(world, logs):
    world.node.starts_pods = False
    pending = side(world.apply(service()), "pending")
    code, lines, notes = logs()
    assert (code, lines, notes[-1].startswith(f"There is no replica. RayCluster {pending} is not")) == (0, [], True)
    assert "only a RayJob has attempts" in logs("--attempt=1")[2][-1]


def test_the_error_of_a_version_outlives_its_cluster(api, shop, logs):
    ServeLogs(api, side(shop), Replica("shop#Shop#a1", b"one\n"))
    change(shop, BAD)
    assert logs() == (
        0,
        ["[Shop] one", "[version 2] Application shop is DEPLOY_FAILED. ValueError: no such price"],
        ["Version 2 has failed (ApplicationFailed). Its cluster was removed, and only this error is left"],
    )


def test_following_loses_and_repeats_nothing_when_connections_break(api, shop, follow):
    replica = Replica("shop#Shop#a1", b"old\n")
    ray = ServeLogs(api, side(shop), replica)

    def steps():
        yield
        replica.out += b"same\nsame\nha"
        yield
        replica.out, replica.failure = replica.out + b"lf\nsame\n", (200, Cut(b"half\n"))
        yield
        yield 503, {}
        replica.failure, ray.refusal = None, (503, b"down")
        yield
        yield
        ray.refusal = None
        ray.replicas.append(Replica("shop#Till#b1", b"new\nlast words", end_time=1))
        yield
        yield

    code, lines, notes = follow(steps(), "--tail=0")
    assert (code, lines) == (
        0,
        [*(f"[Shop] {word}" for word in ("same", "same", "half", "same")), "[Till] new", "[Till] last words"],
    )
    assert [note.partition(":")[0] for note in notes] == [
        "Replica a1 of Shop cannot be read",
        "The connection to Kubernetes is lost. Trying again",
        f"The replicas of RayCluster {side(shop)} cannot be read",
        "Replica b1 of Till has ended",
        "The service was deleted",
    ]


def test_following_goes_with_the_traffic_and_reads_the_old_cluster_to_its_end(world, api, shop, follow):
    old, new, clusters = Replica("shop#Shop#a1", b"one\n"), Replica("shop#Shop#b1", b"loading\n"), [side(shop)]
    ServeLogs(api, side(shop), old)

    def steps():
        yield
        change(shop, SLOW)
        clusters.append(side(shop, "pending"))
        ServeLogs(api, clusters[1], new)
        yield
        world.node.application_of = lambda ray, app: {"status": "RUNNING"}
        world.run(10)
        old.out, new.out = old.out + b"a long request\n", new.out + b"two\n"
        yield
        world.run(120)
        yield

    code, lines, notes = follow(steps())
    assert (code, lines) == (
        0,
        ["[Shop] one", "[Shop b1 pending] loading", "[Shop a1] a long request", "[Shop b1] two"],
    )
    assert notes[:3] == [
        f"RayCluster {clusters[1]} is being prepared. Its replicas are marked as pending",
        f"RayCluster {clusters[1]} has the traffic now, with version 2",
        f"RayCluster {clusters[0]} is gone, with anything that it printed in its last moments",
    ]
