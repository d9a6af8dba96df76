"""A count that is written as a number or as a percentage, such as `maxUnavailable`."""

import re

RULE = "must be a whole number from 0, or a percentage up to 100%"


def is_valid(share: object) -> bool:
    if isinstance(share, str):
        return bool(re.fullmatch(r"([0-9]{1,2}|100)%", share))
    return isinstance(share, int) and 0 <= share < 2**31


def count(share: int | str, total: int, *, rounds_up: bool) -> int:
    if isinstance(share, int):
        return share
    whole, remainder = divmod(int(share.removesuffix("%")) * total, 100)
    return whole + 1 if remainder and rounds_up else whole
