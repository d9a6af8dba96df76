"""A small Serve application, and steady load on it from a pod."""

import json

from metaray.kube.kinds import CONFIG_MAP, POD
from tests.e2e.kube import until
from tests.manifests import IMAGE, cluster_spec, service, template

APPLICATION = """
from ray import serve
@serve.deployment(ray_actor_options={"num_cpus": 0.1})
class Shop:
    def reconfigure(self, config):
        self.price = config["price"]
    def __call__(self):
        return str(self.price)
app = Shop.bind()
"""
LOAD = """
import collections, json, sys, time, urllib.request
answers = collections.Counter()
while True:
    try:
        answers[urllib.request.urlopen(sys.argv[1], timeout=30).read().decode()] += 1
    except Exception as error:
        answers[repr(error)] += bool(answers)  # failures count from the first answer on
        answers += collections.Counter()
    print(json.dumps(answers), flush=True)
    time.sleep(0.1)
"""


def config(price, import_path="shop:app"):
    deployments = [{"name": "Shop", "user_config": {"price": price}}]
    return json.dumps({"applications": [{"name": "shop", "import_path": import_path, "deployments": deployments}]})


def shop_template():
    return template(
        {"volumes": [{"name": "code", "configMap": {"name": "code"}}]},
        env=[{"name": "PYTHONPATH", "value": "/code"}],
        volumeMounts=[{"name": "code", "mountPath": "/code"}],
    )


def create_shop(kube, *groups, cluster_fields=None, **fields):
    kube.create(CONFIG_MAP.new("code", data={"shop.py": APPLICATION}))
    fixed = {"headGroupSpec": {"template": shop_template()}, "authOptions": {"mode": "token"}}
    spec = cluster_spec(*groups, **fixed | (cluster_fields or {}))
    return kube.create(service(serveConfigV2=config(1), rayClusterConfig=spec, **fields))


class Load:
    """Ten requests a second, each on a new connection."""

    def __init__(self, kube, port=8000):
        self._kube = kube
        url = f"http://shop-serve-svc:{port}/"
        container = {"name": "load", "image": IMAGE, "command": ["python", "-c", LOAD, url]}
        kube.create(POD.new("load", spec={"containers": [container], "terminationGracePeriodSeconds": 0}))
        until(lambda: kube.status(POD, "load").get("phase") == "Running", "the load to start")

    @property
    def answers(self):
        """How often each answer, or error, has come."""
        return json.loads(self._kube.call("GET", f"{self._kube.path(POD, 'load')}/log?tailLines=1") or "{}")

    def wait_for(self, answer, count=10):
        until(lambda: self.answers.get(answer, 0) >= count, f"the answer {answer}", 300)
