"""Ray's release. It decides what a cluster can be asked to do, and is compared by number: 2.9 is older than 2.61."""

import re
from typing import NamedTuple


class RayRelease(NamedTuple):
    major: int
    minor: int

    @classmethod
    def parse(cls, text: str) -> "RayRelease | None":
        match = re.match(r"v?([0-9]{1,3})\.([0-9]{1,3})\b", text.strip())
        return cls(int(match[1]), int(match[2])) if match else None

    @classmethod
    def of_image(cls, image: str) -> "RayRelease | None":
        repository, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
        tagged = cls.parse(tag)
        is_rays_own = tagged and ("ray" in repository or (2, 9) <= tagged < (3, 0))  # and not an application's
        return tagged if is_rays_own else None

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.0"
