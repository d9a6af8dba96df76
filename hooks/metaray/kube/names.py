"""Object names: the rules that they follow, and the suffixes that we derive."""

import hashlib
import re

TAIL = 50
_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"  # Kubernetes' own, which spells no words
_LENGTH = 5
_SUFFIXES = len(_ALPHABET) ** _LENGTH
_STRIDE = 8_868_113  # shares no factor with _SUFFIXES, so the serials of a series take every suffix once

_WORKER = re.compile(f"-worker-[{_ALPHABET}]{{{_LENGTH}}}[0-9]*$")
_DNS_1035 = re.compile(r"[a-z]([-a-z0-9]*[a-z0-9])?")
_DNS_1123 = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_LABEL_TEXT = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


def suffix(series: str, serial: int) -> str:
    """Five characters that look random, but depend only on the arguments and differ for every serial."""
    start = int.from_bytes(hashlib.sha256(series.encode(errors="replace")).digest()[:8])
    number = (start + serial * _STRIDE) % _SUFFIXES
    characters = []
    for _ in range(_LENGTH):
        number, digit = divmod(number, len(_ALPHABET))
        characters.append(_ALPHABET[digit])
    return "".join(characters)


def tail(name: str, length: int = TAIL) -> str:
    """The end of a name, mended so that it starts with a letter."""
    return re.sub(r"^[^A-Za-z]", "r", name[-length:])


def is_dns_1035(name: str, length: int = 63) -> bool:
    return len(name) <= length and bool(_DNS_1035.fullmatch(name))


def is_dns_1123(name: str) -> bool:
    return len(name) <= 63 and bool(_DNS_1123.fullmatch(name))


def is_label_value(value: str) -> bool:
    return not value or bool(_LABEL_TEXT.fullmatch(value))


def is_label_key(key: str) -> bool:
    prefix, slash, name = key.rpartition("/")
    if slash and not is_dns_subdomain(prefix):
        return False
    return bool(_LABEL_TEXT.fullmatch(name))


def is_dns_subdomain(name: str) -> bool:
    return len(name) <= 253 and all(_DNS_1123.fullmatch(part) for part in name.split("."))


def has_suffix(name: str, prefix: str) -> bool:
    """Whether a name is a prefix and a suffix such as ours, or such as Kubernetes generates."""
    return bool(re.fullmatch(f"{re.escape(prefix)}-[{_ALPHABET}]{{{_LENGTH}}}", name))


def is_workers(name: str) -> bool:
    return bool(_WORKER.search(name))
