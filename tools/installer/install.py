"""`make install`: every check first, and then the changes."""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from metaray import operators
from metaray.install import crds
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from tools.installer import collisions, releases, rollout, values, wheel
from tools.installer.cluster import Cluster
from tools.installer.errors import InstallError
from tools.installer.helm import numbers_of
from tools.installer.releases import Installation
from tools.installer.values import Options

CHECKOUT = Path(__file__).resolve().parents[2]
CHART = str(CHECKOUT / "metacontroller")
_RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


def install(cluster: Cluster, watch_namespace: str, namespace: str | None, options: Options, seconds: int) -> None:
    found = operators.find(cluster.api)
    installation = releases.find(cluster, found, watch_namespace, namespace)
    release = installation.release
    _check_release(cluster, installation, options)
    archive = None if options.image else wheel.build(CHECKOUT)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "values.json")
        file.write_text(json.dumps(values.next_values(installation, options, archive.values if archive else {})))
        for_helm = [f"--values={file}", *options.for_helm]
        rendered = cluster.helm.template(release, CHART, for_helm)
        deployments = {obj["metadata"]["name"]: obj for obj in rendered if obj["kind"] == "Deployment"}
        collisions.refuse(cluster, found, watch_namespace, has_metacontroller="metaray-metacontroller" in deployments)
        hooks = deployments["metaray-hooks"]
        if archive and "initContainers" not in hooks["spec"]["template"]["spec"]:  # --set or --values names an image
            archive = None
            file.write_text(json.dumps(values.next_values(installation, options, {})))
        _check_hooks(cluster, installation, hooks, archive)

        cluster.say(_intention(installation))
        if not cluster.api.get(kinds.NAMESPACE, "", release.namespace):
            cluster.kubectl.create([kinds.NAMESPACE.new(release.namespace, _RESTRICTED)], "name")
        if archive:
            wheel.upload(cluster, release.namespace, archive)
        failing = rollout.failing_pods(cluster, release.namespace)
        cluster.helm.upgrade(release, CHART, for_helm, take_ownership=_has_foreign_crds(cluster, installation))

    if failing:  # their cause may be gone, and the kubelet would wait for minutes before it tries again
        cluster.kubectl_in(release.namespace).run("delete", "pods", "--ignore-not-found", "--wait=false", *failing)
    cluster.say("Waiting for its pods")
    try:
        rollout.wait(cluster, installation, seconds)
    except InstallError as error:
        raise InstallError(f"{error}\n{_ways_on(cluster, installation)}") from error
    wheel.prune(cluster, release)


def _check_release(cluster: Cluster, installation: Installation, options: Options) -> None:
    release, watched = installation.release, installation.watch_namespace
    if watched and not cluster.api.get(kinds.NAMESPACE, "", watched):
        raise InstallError(f"--watch-namespace: the namespace {watched} does not exist")
    theirs, ours = dig(installation.metadata, "appVersion") or "", version("metaray")
    if numbers_of(theirs) > numbers_of(ours):
        raise InstallError(
            f"{release} is metaray {theirs}, and this checkout is {ours}, whose CRDs would drop the newer fields of "
            "your objects. Update the checkout"
        )
    if values.has_own_image(installation) and not options.image and not options.stock_image:
        raise InstallError(
            f"{release} runs an image of your own. Build and push this checkout's, and name it:\n"
            f"  {cluster.make('install', '--image=REPOSITORY:TAG', *installation.options)}\n"
            "Or have its pods install the wheel on the stock Python image from now on:\n"
            f"  {cluster.make('install', '--stock-image', *installation.options)}"
        )


def _check_hooks(cluster: Cluster, installation: Installation, hooks: Json, archive: wheel.Archive | None) -> None:
    """--set and --values come last, so only the rendered Deployment tells what they have changed."""
    if hooks["metadata"]["labels"].get(labels.WATCH_NAMESPACE, "") != installation.watch_namespace:
        raise InstallError("give the value watchNamespace as --watch-namespace")
    pod = hooks["spec"]["template"]["spec"]
    if archive and archive.sha256 not in pod["initContainers"][0]["args"]:
        raise InstallError("leave out the values wheel.sha256 and wheel.parts, which follow from the checkout")
    namespace = installation.release.namespace
    for volume in pod["volumes"]:
        name = dig(volume, "secret", "secretName")
        if volume["name"] == "index" and not cluster.api.get(kinds.SECRET, namespace, name):
            raise InstallError(f"--index-secret: there is no Secret {name} in the namespace {namespace}")


def _has_foreign_crds(cluster: Cluster, installation: Installation) -> bool:
    """Such as those that KubeRay has left. The chart itself leaves alone those that single namespaces share."""
    ray_crds = {definition.name for definition in crds.RAY}
    release = installation.release
    for crd in cluster.api.list(crds.CRD, metadata_only=True):
        annotations = crd["metadata"].get("annotations") or {}
        owner = annotations.get("meta.helm.sh/release-name"), annotations.get("meta.helm.sh/release-namespace")
        if crd["metadata"]["name"] in ray_crds and owner != (release.name, release.namespace):
            return True
    return False


def _intention(installation: Installation) -> str:
    what = f"metaray {version('metaray')} for {releases.scope(installation.watch_namespace)}"
    if installation.metadata:
        return f"Upgrading {installation.release} to {what}, and keeping its values"
    return f"Installing {what}, as {installation.release}"


def _ways_on(cluster: Cluster, installation: Installation) -> str:
    again = "The pods keep trying. Run the command again when the cause is mended."
    if installation.metadata:
        return f"{again} Or go back: {cluster.helm.line('rollback', installation.release)}"
    return f"{again} Or remove them: {cluster.make('uninstall', *installation.options)}"
