"""A RayClusterPool, as a client hands it out."""

from metaray.client.objects import RayObject, Resource
from metaray.client.session import Session
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.run import creation
from metaray.run.look_up import look_up_pool
from metaray.run.new_pool import Request
from metaray.run.preparation import Prepared


class Pool(Resource):
    """Its spares run, and hold their resources, until it is deleted."""

    def wait_for_a_spare(self, timeout: float | None = None) -> None:
        """As `wait`, but one cluster that has become ready is enough."""
        from metaray.client import readiness, watching

        of_all = readiness.Readiness()

        def obstacle(pool: RayObject, seconds: float) -> str | None:
            has_one = dig(pool._json, "status", "ready") or dig(pool._json, "status", "inUse")
            return None if has_one and not pool._is_going else of_all.obstacle(pool, seconds)

        watching.until([self], obstacle, timeout)

    @property
    def queued(self) -> int:
        """How many jobs waited for a cluster when it was last read."""
        if "spec" not in self._json:  # a list has only the metadata
            self.refresh()
        return int(dig(self._json, "status", "queued") or 0)

    def remove(self) -> None:
        """Its spares go with it, and the jobs that hold a cluster keep that. Raises `NotFound` if it is gone."""
        self.refresh()
        self._session.kubectl(self.namespace).remove(self._kind, self.name)
        self._is_deleted = True


def create(session: Session, request: Request, prepared: Prepared) -> Pool:
    kubectl = session.kubectl(session.namespace)
    for note in (*prepared.notes, *look_up_pool(kubectl, request, prepared.manifest)):
        session.progress.step(note)
    created: list[Json] = []
    creation.create(kubectl, session.creator, prepared, created.append)
    return Pool(session, kinds.RAY_CLUSTER_POOL, created[0])
