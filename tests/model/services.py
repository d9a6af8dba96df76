"""A service whose user ships good versions and bad ones, and what it promises about them."""

import json

from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule

from metaray.kube import kinds, labels
from tests.manifests import cluster_spec, head, holds, serve_config, service, template
from tests.model.faults import IMAGES, Faults
from tests.model.promises import Promises, image, marks
from tests.world import sender
from tests.world.store import is_terminating

BAD = 13
"""As a price in the config or as the code, it makes the application fail."""
VALUES = st.sampled_from([1, 2, BAD])


def content_of(ray):
    """The price and the code that a Ray has been sent."""
    if not ray or not ray.serve.get("applications"):
        return None
    (app,) = ray.serve["applications"]
    return app["args"]["price"], int(sender.files_of(ray, app).get("shop.py", 0))


class ServicePromises(Promises):
    def __init__(self, world):
        super().__init__(world)
        self.wanted = None
        """The price and the code that the user has last asked for."""
        self._failed_spec = self._selected = self._status = None
        self._proven = set()

    def _spec(self):
        spec = self.store.get(kinds.RAY_SERVICE, "shop")["spec"]
        return self.wanted, {key: value for key, value in spec.items() if key != "suspend"}

    def _recorded(self):
        """The outcomes that outlast a status."""
        records = self.store.all(kinds.SECRET, {labels.VERSION: None})
        versions = [json.loads(record["metadata"]["annotations"][labels.VERSION]) for record in records]
        return {version["number"]: version["outcome"] for version in versions}

    def _on_create(self, child):
        super()._on_create(child)
        if child["kind"] == "Job" and self._failed_spec == self._spec():
            order = json.loads(child["spec"]["template"]["spec"]["containers"][0]["command"][-1].replace("$$", "$"))
            prices = [app["args"]["price"] for app in order.get("config", {}).get("applications", [])]
            self._demand(BAD not in prices, "a failed version is tried again")

    def _check_outcomes(self):
        shop = self.store.get(kinds.RAY_SERVICE, "shop")
        if not shop:
            return
        self._check_traffic()
        if self._failed_spec != self._spec():
            self._failed_spec = None
        status, recorded = shop.get("status", {}), self._recorded()
        is_new, self._status = status != self._status, status
        if not is_new or status.get("observedGeneration") != shop["metadata"]["generation"]:
            return
        version = next((v for v in status.get("versions", []) if v["number"] == status.get("specVersion")), None)
        if version and version["outcome"] == "Failed":
            self._demand(BAD in self.wanted, f"a good version fails: {version['message']}")
            if recorded.get(version["number"]) == "Failed":
                self._failed_spec = self._spec()
        if holds(shop, "UpToDate") and (content := content_of(self.world.node.ray(self._selected))):
            self._demand(content == self.wanted, f"it is UpToDate while {content} serves in place of {self.wanted}")

    def _check_traffic(self):
        for cluster in self.store.all(kinds.RAY_CLUSTER):
            content = content_of(self.world.node.ray(cluster["metadata"]["name"]))
            if content and BAD not in content:
                self._proven.add(cluster["metadata"]["name"])
        if serve_service := self.store.get(kinds.SERVICE, "shop-serve-svc"):
            self._selected = serve_service["spec"]["selector"][labels.CLUSTER]
            self._demand(self._selected in self._proven, "the traffic goes to a cluster where nothing has ever run")


class Services(Faults):
    cached = (kinds.RAY_CLUSTER, kinds.SERVICE, kinds.RAY_SERVICE, kinds.JOB, kinds.POD, kinds.SECRET)
    promises_type = ServicePromises

    @initialize(place=st.sampled_from([None, "InPlace", "NewCluster"]), has_code=st.booleans(), then=VALUES)
    def a_service_is_applied(self, place, has_code, then):
        self.world.node.application_of = self.application_of
        added = {"upgradeStrategy": {"serveConfigUpdate": place}} if place else {}
        self.code = self.world.store.create(kinds.CONFIG_MAP.new("code", data={"shop.py": "1"})) if has_code else None
        if has_code:
            added["workingDirFrom"] = [{"configMap": {"name": "code"}}]
        self.promises.wanted = (1, int(has_code))
        metadata = {"annotations": {labels.SPEC: json.dumps(added)}}  # where a typed client leaves them
        self.subject = self.world.apply(service(rayClusterDeletionDelaySeconds=5, metadata=metadata))
        self.world.run(3)
        self.the_config_changes(then)  # among the other faults, a failure that is recorded would be rare
        self.world.run(3)

    def application_of(self, ray, _):
        if BAD not in content_of(ray):
            return {"status": "RUNNING"}
        return {"status": "DEPLOYING" if self.world.store.now.timestamp() < ray.served_at + 1 else "DEPLOY_FAILED"}

    @rule(price=VALUES)
    def the_config_changes(self, price):
        self.promises.wanted = (price, self.promises.wanted[1])
        self.subject.patch(serveConfigV2=serve_config(price))

    @precondition(lambda self: self.code)
    @rule(code=VALUES)
    def the_code_changes(self, code):
        self.promises.wanted = (self.promises.wanted[0], code)
        self.world.store.edit(self.code, lambda copy: copy.update(data={"shop.py": str(code)}))
        self.world.run(3)

    @rule(tag=IMAGES)
    def the_image_changes(self, tag):
        self.subject.patch(rayClusterConfig=cluster_spec(headGroupSpec=head(template=template(image=tag))))

    @rule()
    def its_services_cannot_be_changed(self):
        self.world.loop.loses_updates_of = [kinds.SERVICE]

    @rule(tag=IMAGES)
    def an_upgrade_cannot_move_the_traffic(self, tag):
        self.its_services_cannot_be_changed()
        self.the_image_changes(tag)
        self.world.run(12)

    @rule(tag=IMAGES)
    def a_request_outlasts_an_upgrade(self, tag):
        serve_service = self.world.store.get(kinds.SERVICE, "shop-serve-svc")
        name = serve_service["spec"]["selector"][labels.CLUSTER] if serve_service else ""
        ray, cluster = self.world.node.ray(name), self.world.store.get(kinds.RAY_CLUSTER, name)
        is_suspended = self.spec.get("suspend") or holds(self.subject.object, "Suspending")
        if not ray or not cluster or is_terminating(cluster) or is_suspended:
            return
        ray.requests = 1
        self.the_image_changes(tag)
        self.world.run(12)
        cluster, is_alive = self.world.store.get(kinds.RAY_CLUSTER, name), self.world.node.ray(name) is ray
        assert cluster and not (is_alive and is_terminating(cluster)), "a request is cut"
        ray.requests = 0

    def check_converged(self):
        shop, wanted = self.subject.object, self.promises.wanted
        if self.spec.get("suspend"):
            assert self.world.all(kinds.RAY_CLUSTER) == [], "it does not converge"
            return
        assert (holds(shop, "Ready"), len(self.pods())) == (True, 1), "it does not converge"
        content = content_of(self.world.node.ray(marks(self.world.head)[labels.CLUSTER]))
        if BAD in wanted:
            assert BAD not in content, "a failed version is not taken back"
            assert (holds(shop, "Stalled"), holds(shop, "UpToDate")) == (True, False), "a failure is not shown"
        else:
            tag = image(self.spec["rayClusterConfig"]["headGroupSpec"]["template"])
            assert (content, image(self.world.head)) == (wanted, tag), "it does not converge"
            assert holds(shop, "UpToDate"), "it does not converge"
