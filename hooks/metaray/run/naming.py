"""The name of a new job."""

import re
import secrets

from metaray.kube import names
from metaray.run.errors import BadOption

LONGEST_NAME = 47


def check(name: str, option: str = "--name") -> None:
    if not names.is_dns_1035(name, LONGEST_NAME):
        raise BadOption(option, f"must be up to {LONGEST_NAME} lower-case letters, digits and inner dashes")


def new_name(stem: str) -> str:
    """As much of the stem as a name can have, and a random suffix."""
    suffix = f"-{random_suffix()}"
    words = re.findall(r"[a-z0-9]+", stem.lower())
    prefix = "-".join(words).lstrip("0123456789-")
    prefix = prefix[: LONGEST_NAME - len(suffix)].rstrip("-")
    return (prefix or "job") + suffix


def random_suffix() -> str:
    return names.suffix(secrets.token_hex(), 0)


def name_after(earlier: str) -> str:
    """For a rerun. A suffix of ours is replaced, so that names do not grow."""
    stem = earlier.rpartition("-")[0]
    return new_name(stem if stem and names.has_suffix(earlier, stem) else earlier)
