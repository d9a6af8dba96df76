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
        """Only the tags of Ray's own images count. An application's tag is its own version."""
        repository, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
        tagged = cls.parse(tag) if repository in ("ray", "ray-ml", "ray-llm") else None
        return tagged if tagged and tagged.major >= 2 else None

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.0"
