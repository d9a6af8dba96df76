"""The values of the next revision: the user's earlier ones, with this command's options."""

import json
import re
import tempfile
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from metaray.kube.json import Json, dig, present
from tools.chart_values import INDEX_URL
from tools.installer.errors import InstallError
from tools.installer.releases import Installation

_IMAGE = re.compile(r"(?P<repository>[^@\s]+?)(:(?P<tag>\w[-\w.]*))?(@(?P<digest>\S+))?")


@dataclass(frozen=True)
class Options:
    """None keeps what the release has."""

    image: str | None = None
    stock_image: bool = False
    index_url: str | None = None
    index_secret: str | None = None
    for_helm: tuple[str, ...] = ()
    """Its flags --values and --set."""

    def __post_init__(self) -> None:
        if self.image is not None:
            _image_values(self.image)
            if self.stock_image:
                raise InstallError("--image cannot be combined with --stock-image")
        if self.index_url is not None and not re.fullmatch(INDEX_URL, self.index_url):
            raise InstallError(
                "--index-url must be an http or https URL with no credentials and no query, since pods show it. "
                "Put the username and the password in a Secret, and name that with --index-secret"
            )


def has_own_image(installation: Installation) -> bool:
    """Whether the release's hooks run on an image of the user's, by the rule in the chart's _wheel.tpl."""
    if not installation.metadata:
        return False
    image = dig(installation.values, "hooks", "image") or {}
    is_named = image.get("repository", "metaray") != "metaray" or image.get("tag") or image.get("digest")
    return bool(is_named) or not dig(installation.values, "wheel", "sha256")


def next_values(installation: Installation, options: Options, of_archive: Json) -> Json:
    values = deepcopy(installation.values)
    values["watchNamespace"] = installation.watch_namespace
    wheel = values.setdefault("wheel", {})
    wheel.update(of_archive or {"sha256": "", "parts": 0})
    if options.index_url is not None:
        wheel["indexUrl"] = options.index_url
    if options.index_secret is not None:
        wheel["indexSecretName"] = options.index_secret
    if options.image is not None:
        image = values.setdefault("hooks", {}).setdefault("image", {})
        image.update({"tag": "", "digest": ""} | _image_values(options.image))
    if options.stock_image:
        values.get("hooks", {}).pop("image", None)
    return values


def save(installation: Installation, folder: Path) -> Path | None:
    """Writes the user's values, if there are any, to a new file that nobody else can read."""
    values = deepcopy(installation.values)
    values.pop("watchNamespace", None)
    wheel = {key: value for key, value in values.pop("wheel", {}).items() if key not in ("sha256", "parts")}
    values |= present(wheel=wheel)
    if not values:
        return None
    with tempfile.NamedTemporaryFile("w", prefix="metaray-values-", suffix=".json", dir=folder, delete=False) as file:
        json.dump(values, file, indent=2)
    return Path(file.name)


def _image_values(image: str) -> Json:
    match = _IMAGE.fullmatch(image)
    if not match or not (match["tag"] or match["digest"]):
        raise InstallError("--image needs a tag or a digest, as in registry.example.com/metaray:1")
    return present(**match.groupdict())
