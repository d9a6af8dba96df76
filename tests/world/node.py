"""A node in memory, with the Ray that runs on it and the Jobs that talk to that Ray."""

import json
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

from metaray.agents.serve_inputs import BadInput
from metaray.api.base import timestamp
from metaray.api.rayjob import FINAL_IN_RAY
from metaray.kube import kinds, labels
from metaray.reconcile.ask_agent import AskAgent
from metaray.reconcile.facts import RayReply
from tests.world import environment, sender
from tests.world.outsiders import own_container
from tests.world.store import NAMESPACE, is_terminating

READY = [{"type": "Ready", "status": "True"}]
UNREADY = [{"type": "Ready", "status": "False"}]


@dataclass
class Ray:
    """What one head holds in its memory."""

    head: dict
    jobs: dict = field(default_factory=dict)
    serve: dict = field(default_factory=dict)
    """The Serve config that it has accepted."""
    served_at: float = 0
    packages: dict = field(default_factory=dict)
    """The archives that were uploaded to it, by name."""
    pins: int = 0
    """How often it was told to keep them."""
    log: str = ""
    """The drivers' log."""
    log_time: datetime | None = None
    """When `Node.print` last added to it."""
    gpus: list = field(default_factory=list)
    """The use of each GPU of every node, in percent. None is one whose use Ray does not report."""
    dropped_tasks: int = 0
    state: dict = field(default_factory=dict)
    """What its state API lists, by resource."""
    demands: str = ""
    chunk_mark: str = ""
    """What a Ray older than 2.45 puts before a log file."""
    requests: int = 0
    """Those that Serve is answering."""
    token: str | None = None
    """The one that its head read when it started. Without auth there is none."""


class Node:
    def __init__(self, store):
        self.store = store
        self.starts_pods = self.ends_pods = self.runs_helpers = self.answers = self.agents_answer = True
        self.submissions = Counter()
        """How often each job id has reached a Ray."""
        self.on_submit = lambda job_id: None
        self.receiver = None
        """The cluster of the latest submission."""
        self.sent = {}
        self.puts = []
        """The cluster and the config of every PUT to Serve."""
        self.application = {"status": "RUNNING"}
        self.application_of = lambda ray, app: self.application
        """What Serve reports of an application."""
        self.knows_config_id = self.has_auth = True
        self.proxy_answers = lambda cluster: True
        self.build_error = ""
        """What Ray says of a pool's runtime environment that it cannot build."""
        self.builds = []
        """The cluster and the runtime environment of every such build."""
        self.questions = 0
        self.logs = {}
        """The log of each pod that has one."""
        self._rays, self._started = {}, {}
        self._following = set()
        self.endings = set()
        """Each job's id with an outcome that it has really had."""

    def step(self):
        for pod in self.store.all(kinds.POD):
            if is_terminating(pod):
                if self.ends_pods and not pod["metadata"].get("finalizers"):
                    self.store.remove(pod)
            elif pod["status"]["phase"] == "Pending" and self.starts_pods:
                self.start(pod)
        if self.runs_helpers:
            for job in self.store.all(kinds.JOB):
                if not job.get("status", {}).get("conditions"):
                    self._run_helper(job)
            for pod in self.store.all(kinds.POD, {labels.NODE_TYPE: "head"}):
                self._run_sidecar(pod)

    def start(self, pod, *, ready=True):
        address = f"10.0.0.{int(pod['metadata']['uid'][4:]) % 250}"
        uid = pod["metadata"]["uid"]
        self._started[uid] = {
            "node_id": uid,
            "node_ip": address,
            "resources_total": {"CPU": 2.0, "memory": 3.0 * 2**30},
        }
        self.set_status(pod, phase="Running", podIP=address, conditions=READY if ready else UNREADY)

    def set_status(self, obj, **fields):
        self.store.edit(obj, lambda copy: copy.setdefault("status", {}).update(fields), "node")

    def end_sidecar(self, pod, name="autoscaler", code=137):
        statuses = [{"name": container["name"], "ready": True} for container in pod["spec"]["containers"]]
        statuses = [self._ended(name, None, code) if status["name"] == name else status for status in statuses]
        self.set_status(pod, conditions=[UNREADY[0] | {"reason": "ContainersNotReady"}], containerStatuses=statuses)

    def ray(self, cluster):
        heads = self.store.all(kinds.POD, {labels.CLUSTER: cluster, labels.NODE_TYPE: "head"})
        head = next((pod for pod in heads if pod["status"]["phase"] == "Running" and not is_terminating(pod)), None)
        if head and head["metadata"]["uid"] not in self._rays:
            self._rays[head["metadata"]["uid"]] = self.new_ray(head)
        return self._rays[head["metadata"]["uid"]] if head else None

    def new_ray(self, head, **memory):
        container = own_container(head["spec"])
        has_auth = environment.variables(self.store, container).get("RAY_AUTH_MODE") == "token"
        return Ray(head, token=environment.token(self.store, head["spec"], container) if has_auth else None, **memory)

    def ray_behind(self, address):
        name, namespace, *_ = address.split(".")
        service = self.store.get(kinds.SERVICE, name) if namespace == NAMESPACE else None
        return self.ray(service["spec"]["selector"][labels.CLUSTER]) if service else None

    def accepts(self, ray, token):
        """A Ray without auth refuses any token."""
        if not self.has_auth or ray.token is None:
            return not token
        return bool(token) and token == ray.token

    def ask(self, query):
        self.questions += 1
        ray = self.ray_behind(f"{query.service}.{query.namespace}") if self.answers else None
        if not ray:
            return RayReply(error="no connection")
        if not self.accepts(ray, query.token):
            return RayReply(401)
        if isinstance(query, AskAgent):
            return self._end_of_log(ray, query)
        if query.path.startswith("nodes"):
            return RayReply(200, {"data": {"summary": [_summary(ray, node) for node in self._nodes(ray)]}})
        if query.path == "api/version":
            return RayReply(200, {"ray_version": "2.9.0" if ray.chunk_mark else "2.61.0"})
        if query.path.startswith("api/v0/nodes"):
            return _listed(self._nodes(ray), query)
        if query.path.startswith("api/v0/logs"):
            count = max(int(parse_qs(urlsplit(query.path).query)["lines"][0]), 0)
            text = "".join(ray.log.splitlines(keepends=True)[-count:])
            return RayReply(200, {"text": ray.chunk_mark + text}) if ray.log else RayReply(404)
        if query.path.endswith("/logs"):
            return RayReply(200, {"logs": ray.log})
        if query.path.startswith("api/v0/"):
            resource = urlsplit(query.path).path.split("/")[2]
            return _listed(ray.state.get(resource, []), query, ray.dropped_tasks if resource == "tasks" else 0)
        if query.path.startswith("api/cluster_status"):
            return RayReply(
                200, {"data": {"clusterStatus": f"Pending Demands:\n {ray.demands or '(no resource demands)'}"}}
            )
        if query.path.startswith("api/serve"):
            return RayReply(200, self._serve_status(ray))
        job = ray.jobs.get(query.path.rpartition("/")[2])
        return RayReply(200, dict(job)) if job else RayReply(404)

    def print(self, ray, text):
        ray.log, ray.log_time = ray.log + text, self.store.now

    def _end_of_log(self, ray, query):
        assert self.store.get(kinds.POD, query.pod)["status"]["podIP"] == query.address
        if not self.agents_answer:
            return RayReply(error="no connection")
        log, age = ray.log.encode(), (self.store.now - (ray.log_time or self.store.now)).total_seconds()
        return RayReply(200, {"content": log[-query.last_bytes :], "size": len(log), "age": int(age)})

    def _nodes(self, ray):
        """Each pod that has run since the head did, with its UID as the node's id."""
        live = self.store.all(kinds.POD, {labels.CLUSTER: ray.head["metadata"]["labels"][labels.CLUSTER]})
        alive = {pod["metadata"]["uid"] for pod in live if pod["status"]["phase"] == "Running"}
        return [node | {"state": "ALIVE" if uid in alive else "DEAD"} for uid, node in self._started.items()]

    def ask_proxy(self, query):
        assert query.namespace == NAMESPACE
        pod = self.store.get(kinds.POD, query.pod)
        cluster = pod["metadata"]["labels"][labels.CLUSTER]
        ray = self.ray(cluster)
        return RayReply(200 if ray and ray.serve and self.proxy_answers(cluster) else 503)

    def endpoints(self, name):
        service = self.store.get(kinds.SERVICE, name)
        pods = self.store.all(kinds.POD, service["spec"]["selector"]) if service else []
        ready = [pod for pod in pods if pod["status"].get("conditions") == READY and not is_terminating(pod)]
        return [{"endpoints": [{"targetRef": {"uid": pod["metadata"]["uid"]}} for pod in ready]}]

    def _serve_status(self, ray):
        apps = {
            app.get("name", "default"): {
                **self.application_of(ray, app),
                "last_deployed_time_s": ray.served_at,
                "deployed_app_config": app,
            }
            for app in ray.serve.get("applications", [])
        }
        config_id = {"applied_config_id": ray.serve.get("config_id")} if self.knows_config_id else {}
        return {"applications": apps, "target_capacity": ray.serve.get("target_capacity"), **config_id}

    def _send_config(self, job, order):
        if not (ray := self.ray_behind(order["address"])):
            return
        try:
            inputs = sender.inputs_of(self.store, job, order)
        except BadInput as error:
            self.end_helper(job, "Failed", {"refused": True, "field": error.field, "message": str(error)})
            return
        if not inputs:
            return
        ray.packages |= inputs.packages
        ray.pins += bool(inputs.packages)
        if order.get("onlyFiles"):
            self.end_helper(job)
            return
        config = inputs.config if order["whole"] else ray.serve | order["config"]
        if any("import_path" not in app for app in config.get("applications", [])):
            self.end_helper(job, "Failed", {"refused": True, "message": "import_path is required"})
            return
        self.puts.append((ray.head["metadata"]["labels"][labels.CLUSTER], config))
        ray.serve, ray.served_at = config, self.store.now.timestamp()
        self.end_helper(job)

    def _await_requests(self, job, order):
        name, ray = f"pod-{job['metadata']['uid']}", self.ray_behind(order["address"]) if self.answers else None
        if not self.store.get(kinds.POD, name):
            self.add_pod(job, phase="Running")
        self.logs[name] = json.dumps({"requests": ray.requests} if ray else {"error": "Ray does not answer"})
        if ray and not ray.requests and self.store.now.timestamp() >= float(order["entrypoint"].split()[-1]):
            self.store.remove(self.store.get(kinds.POD, name))
            self.end_helper(job)

    def _build_environment(self, job, order):
        if ray := self.ray_behind(order["address"]):
            self.builds.append((ray.head["metadata"]["labels"][labels.CLUSTER], order["job"]["runtime_env"]))
            self.end_helper(job, "Failed" if self.build_error else "Complete", {"message": self.build_error})

    def submit(self, ray, job_id, body=None):
        self.receiver = ray.head["metadata"]["labels"][labels.CLUSTER]
        self.on_submit(job_id)
        self.submissions[job_id] += 1
        self.sent[job_id] = body
        ray.jobs[job_id] = {"status": "RUNNING", "message": "Running.", "start_time": self.store.now.timestamp() * 1000}
        ray.jobs[job_id] |= {"driver_node_id": ray.head["metadata"]["uid"], "metadata": (body or {}).get("metadata")}
        ray.jobs[job_id]["driver_agent_http_address"] = f"http://{ray.head['status'].get('podIP')}:52365"

    def end_job(self, ray, job_id, outcome, message="", /, **report):
        self.endings.add((job_id, outcome))
        ray.jobs[job_id] |= report
        ray.jobs[job_id] |= {"status": outcome, "message": message, "end_time": self.store.now.timestamp() * 1000}

    def running_jobs(self):
        """Each job that runs, with its Ray. A head that terminates has ended its drivers."""
        clusters = {
            pod["metadata"]["labels"][labels.CLUSTER] for pod in self.store.all(kinds.POD, {labels.CLUSTER: None})
        }
        rays = filter(None, map(self.ray, sorted(clusters)))
        return {name: ray for ray in rays for name, job in ray.jobs.items() if job["status"] not in FINAL_IN_RAY}

    def end_running_jobs(self, outcome, **report):
        for job_id, ray in self.running_jobs().items():
            self.end_job(ray, job_id, outcome, **report)

    def end_helper(self, job, type="Complete", word=None):
        moment = timestamp(self.store.now)
        self.set_status(job, conditions=[{"type": type, "status": "True", "lastTransitionTime": moment}])
        phase, code = ("Failed", 1) if type == "Failed" else ("Succeeded", 0)
        self.add_pod(job, phase=phase, containerStatuses=[self.ended(job, word, code)])

    def ended(self, job, word, code=0):
        return self._ended(job["spec"]["template"]["spec"]["containers"][0]["name"], word, code)

    def add_pod(self, job, **status):
        name = job["spec"]["template"]["spec"]["containers"][0]["name"]
        pod = kinds.POD.new(
            f"pod-{job['metadata']['uid']}", {"batch.kubernetes.io/controller-uid": job["metadata"]["uid"]}
        )
        pod["metadata"]["ownerReferences"] = [{"uid": job["metadata"]["uid"], "controller": True}]
        refusals, self.store.refusals = self.store.refusals, {}
        pod = self.store.create(pod | {"spec": {"containers": [{"name": name}]}})
        self.store.refusals = refusals
        self.set_status(pod, **status)

    def replace_submitter(self, job):
        """The Job's pod is lost, and its successor starts from the beginning."""
        self._following.discard(job["metadata"]["uid"])
        self.set_status(job, failed=1)

    def _ended(self, name, word, code=0):
        state = {
            "exitCode": code,
            "reason": "Error" if code else "Completed",
            "finishedAt": timestamp(self.store.now),
            "message": json.dumps(word or {}),
        }
        return {"name": name, "state": {"terminated": state}}

    def _run_helper(self, job):
        container = job["spec"]["template"]["spec"]["containers"][0]
        if container.get("command", [""])[-1].endswith("-finalizer"):
            cluster = self.store.get(kinds.RAY_CLUSTER, container["command"][-2].rpartition("/")[2])
            self.end_helper(job)
            self.store.edit(cluster, lambda obj: obj["metadata"]["finalizers"].remove(container["command"][-1]))
        elif self._is_refused(job["spec"]["template"]["spec"], container):
            self.end_helper(job, "Failed", {"message": "Ray answers 401"})
        elif container["name"] == "ray-helper" and container["command"][-1].startswith("{"):
            order = json.loads(container["command"][-1].replace("$$", "$"))
            if "job" in order:
                self._build_environment(job, order)
            else:
                (self._await_requests if "entrypoint" in order else self._send_config)(job, order)
        elif container["name"] == "ray-helper":
            address, job_id = container["command"][-2:]
            if ray := self.ray_behind(address):
                if job_id in ray.jobs and ray.jobs[job_id]["status"] not in FINAL_IN_RAY:
                    self.end_job(ray, job_id, "STOPPED")
                self.end_helper(job, word=ray.jobs.get(job_id))
        elif order := _order(container):
            word = self._run_agent(job["metadata"]["uid"], self.ray_behind(order["address"]), order)
            if word is not None:
                self.end_helper(job, word=word)

    def _is_refused(self, pod_spec, container):
        """Our programs try both with their token and without."""
        address = _address(container)
        ray = self.ray_behind(address) if address else None
        tokens = ("", environment.token(self.store, pod_spec, container))
        return bool(ray) and not any(self.accepts(ray, token) for token in tokens)

    def _run_sidecar(self, pod):
        order = _order(pod["spec"]["containers"][-1])
        if order and "containerStatuses" not in pod["status"]:
            word = self._run_agent(pod["metadata"]["uid"], self.ray(pod["metadata"]["labels"][labels.CLUSTER]), order)
            if word is not None:
                unready = [{"type": "Ready", "status": "False", "reason": "ContainersNotReady"}]
                self.set_status(pod, conditions=unready, containerStatuses=[self._ended("ray-job-submitter", word)])

    def _run_agent(self, uid, ray, order):
        """The submitter's last word, once it exits."""
        if not ray or (order["id"] not in ray.jobs and self._count_nodes(ray) < order.get("nodes", 0)):
            return None
        if uid not in self._following and order["id"] not in ray.jobs and not order.get("attach"):
            self.submit(ray, order["id"], order["job"])
        self._following.add(uid)
        job = ray.jobs.get(order["id"])
        if not job or not order.get("follow"):
            return {}
        return job if job["status"] in FINAL_IN_RAY else None

    def _count_nodes(self, ray):
        pods = self.store.all(kinds.POD, {labels.CLUSTER: ray.head["metadata"]["labels"][labels.CLUSTER]})
        return sum(pod["status"].get("conditions") == READY and not is_terminating(pod) for pod in pods)


def _listed(entries, query, dropped=0):
    options = parse_qs(urlsplit(query.path).query)
    wanted = dict(zip(options.get("filter_keys", []), options.get("filter_values", []), strict=True))
    found = [entry for entry in entries if wanted.items() <= entry.items()]
    sizes = {"total": len(found) + dropped, "num_after_truncation": len(found), "num_filtered": len(found)}
    if "/summarize" in query.path:
        summary = {"all": {"state_counts": dict(Counter(entry["state"] for entry in found))}}
        result = {"node_id_to_summary": {"cluster": {"summary": summary}}}
    else:
        result = found[: int(options["limit"][0])]
    return RayReply(200, {"data": {"result": {"result": result, **sizes}}})


def _summary(ray, node):
    raylet = {"nodeId": node["node_id"], "state": node["state"], "resourcesTotal": {"GPU": len(ray.gpus)}}
    use = {"cpu": 12.4, "cpus": [2, 2], "mem": [3 * 2**30, 2 * 2**30, 33.3, 2**30]}
    gpus = [{"utilizationGpu": percent} for percent in ray.gpus]
    return {"hostname": f"node-{node['node_id']}", "raylet": raylet, "gpus": gpus, **use}


def _address(container):
    """That of the Ray which one of our programs talks to."""
    if container["name"] != "ray-helper":
        return (_order(container) or {}).get("address")
    before, last = container["command"][-2:]
    return json.loads(last.replace("$$", "$"))["address"] if last.startswith("{") else before


def _order(container):
    arguments = container.get("args", [""])
    return json.loads(arguments[0].replace("$$", "$")) if arguments[0].startswith("{") else None
