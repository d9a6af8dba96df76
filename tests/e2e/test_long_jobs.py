"""The example of the page on long jobs, with its head evicted."""

import re
import shutil

from metaray.kube.kinds import POD, SECRET, VOLUME_CLAIM, Kind
from tests.manifests import IMAGE, ROOT

STEPS = 45
"""An evicted head goes on for up to 30 s, in which a shorter job would finish."""
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes")


def create_claim(kube, name):
    """A `local` volume, since the kubelet gives a `hostPath` to no `fsGroup`. A pod makes its folder, as root's."""
    folder = f"/var/lib/kubelet/{kube.namespace}"
    host_folder = {"name": "disk", "hostPath": {"path": folder, "type": "DirectoryOrCreate"}}
    container = {
        "name": "make",
        "image": IMAGE,
        "command": ["true"],
        "volumeMounts": [{"name": "disk", "mountPath": "/d"}],
    }
    kube.create(POD.new("make", spec={"containers": [container], "volumes": [host_folder], "restartPolicy": "Never"}))
    kube.wait(POD, "make", phase="Succeeded")
    node = {"key": "metadata.name", "operator": "In", "values": [kube.get(POD, "make")["spec"]["nodeName"]]}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": kube.namespace}
    disk = {"capacity": {"storage": "1Gi"}, "local": {"path": folder}}
    disk["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchFields": [node]}]}}
    kube.call("POST", "/api/v1/persistentvolumes", VOLUME.new(kube.namespace, spec=common | disk))
    kube.create(VOLUME_CLAIM.new(name, spec=common | {"resources": {"requests": {"storage": "1Gi"}}}))


def test_a_job_goes_on_at_its_checkpoint_after_its_head_is_evicted(kube, start, tmp_path):
    create_claim(kube, "runs")
    kube.create(SECRET.new("keys", stringData={"FROM_SECRET": "one", "BOTH": "lost"}))
    shutil.copy(ROOT / "examples/checkpoints/train.py", tmp_path)
    (tmp_path / "vars").write_text("BOTH='two $HOME'\n")
    options = ["--volume=runs:/runs", "--retry-on=Disrupted", "--secret=keys", "--env-file=vars"]
    command = f'python train.py /runs/first {STEPS} && echo "$FROM_SECRET $BOTH" && ls'
    run = start("run", f"--image={IMAGE}", *options, "--", "bash", "-c", command)
    next(line for line in run.stdout if line.startswith("Step 3 "))
    name = kube.heads()[0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    kube.call("POST", f"{kube.path(POD, name)}/eviction", eviction)
    out, err = run.stdout.read(), run.stderr.read()
    print(out, err)
    assert (run.wait(), "Attempt 1 has ended (Disrupted)" in err) == (0, True)
    assert 3 <= int(re.search(r"Attempt 2 starts after step (\d+)", out)[1]) < STEPS
    assert out.endswith(f"The total is {sum(range(STEPS + 1))}\none two $HOME\ntrain.py\n")
