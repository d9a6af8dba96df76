"""What the replicas of a service print, on real Ray."""

import json
import re
import signal
import threading

from metaray.kube.kinds import CONFIG_MAP, RAY_SERVICE, SECRET
from tests.e2e.kube import until
from tests.e2e.serving import shop_template
from tests.manifests import cluster_spec, group, service

APPLICATION = """
import itertools, logging, os, sys, threading, time
from ray import serve

@serve.deployment(ray_actor_options={"num_cpus": 0, "resources": {"till": 1}})
class Till:
    def __init__(self):
        print("till on stdout with", os.environ["PASSWORD"])
        print("till on stderr", file=sys.stderr)
        logging.getLogger("ray.serve").info("till in the logger")

@serve.deployment(ray_actor_options={"num_cpus": 0.1})
class Shop:
    def __init__(self, till, name):
        print("opening", name)
        if name == "bad":
            raise ValueError("no such shop")
        threading.Thread(target=self.count, args=(name,), daemon=True).start()
    def count(self, name):
        for number in itertools.count():
            print(name, number)
            time.sleep(0.1)
    def __call__(self):
        raise KeyError("sold out")

def app(args):
    return Shop.bind(Till.bind(), args["name"])
"""
REQUEST = "import http.client as h; c = h.HTTPConnection('localhost', 8000); c.request('GET', '/'); c.getresponse()"
TILL = {"resources": '"{\\"till\\": 9}"'}


def config(name, to_stderr="1"):
    env = {"env_vars": {"RAY_SERVE_LOG_TO_STDERR": to_stderr}}
    application = {"name": "shop", "import_path": "shop:app", "args": {"name": name}, "runtime_env": env}
    return json.dumps({"applications": [application]})


def collect(stream):
    lines = []
    threading.Thread(target=lambda: lines.extend(line.rstrip("\n") for line in stream), daemon=True).start()
    return lines


def counted(lines, name):
    return [int(found[1]) for line in list(lines) if (found := re.fullmatch(rf"\[Shop.* {name} (\d+)", line))]


def times(text, *patterns):
    return [len(re.findall(pattern, text, re.MULTILINE)) for pattern in patterns]


def test_each_line_comes_once_from_every_node_through_an_upgrade_and_a_failed_version(kube, start, metaray):
    kube.create(CONFIG_MAP.new("code", data={"shop.py": APPLICATION}))
    kube.create(SECRET.new("login", stringData={"PASSWORD": "correct-horse"}))
    workers = group(1, template=shop_template(), rayStartParams=TILL)
    spec = cluster_spec(workers, headGroupSpec={"template": shop_template()}, authOptions={"mode": "token"})
    fields = {"envFrom": [{"secretRef": {"name": "login"}}], "rayClusterDeletionDelaySeconds": 0}
    kube.create(service(serveConfigV2=config("first"), rayClusterConfig=spec, **fields))
    following = start("logs", "-f", "rayservice/shop")
    try:
        lines, notes = collect(following.stdout), collect(following.stderr)
        kube.wait(RAY_SERVICE, "shop", 150, servingVersion=1)
        kube.python_in(kube.heads()[0], REQUEST)
        code, out, err = metaray("logs", "rayservice/shop")
        print(out)
        tills = (r"^\[Till.*till on stdout with \[hidden:PASSWORD\]$", r"^\[Till.*on stderr$", r"^\[Till.*the logger$")
        assert (code, err, times(out, *tills, r"^\[Shop\] opening first$")) == (0, "", [1, 1, 1, 1])
        assert ("[Shop] KeyError: 'sold out'" in out, ":actor_name:" in out) == (True, False)

        head = {"headGroupSpec": {"rayStartParams": TILL}, "workerGroupSpecs": []}
        change = {"serveConfigV2": config("second", to_stderr="0"), "rayClusterConfig": head}
        kube.patch(RAY_SERVICE, "shop", {"spec": change})
        new = kube.wait(RAY_SERVICE, "shop", 150, servingVersion=2)["activeServiceStatus"]["rayClusterName"]
        until(lambda: f"RayCluster {new} has the traffic now, with version 2" in notes, "the note on the traffic", 30)
        until(lambda: len(counted(lines, "second")) > 20, "the new replica's lines", 30)
        assert times("\n".join(lines), *tills) == [2, 2, 2]
        second = counted(lines, "second")  # the way back from the next version starts a replica that counts anew

        kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": config("bad")}})
        kube.wait(RAY_SERVICE, "shop", 180, cause="ApplicationFailed", servingVersion=2)
        until(lambda: "[version 3] ValueError: no such shop" in lines, "the error", 30)
        following.send_signal(signal.SIGINT)
        assert following.wait(20) == 130
    finally:
        following.kill()
        print(
            "\n".join(notes),
            "\n".join(line for line in lines if not re.search(r" (first|second) \d+$", line)),
            sep="\n\n",
        )
    for numbers in (counted(lines, "first"), second):
        assert numbers == list(range(max(len(numbers), 20)))
    assert (any(line.endswith("opening bad") for line in lines), "correct-horse" in "".join(lines)) == (True, False)

    code, out, _ = metaray("logs", "rayservice/shop", "--tail=5")
    why, listing = metaray("why", "rayservice/shop")[1], metaray("list")[1]
    print(out, why, listing, sep="\n")
    assert (code, "] opening bad\n" in out, "[version 3] ValueError: no such shop\n" in out) == (0, True, True)
    assert "Version 3 has failed, and version 2 serves. ValueError: no such shop" in why
    assert re.search(r"rayservice/shop +Update failed", listing)
