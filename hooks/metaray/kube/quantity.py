"""Resource quantities, such as 500m and 4Gi."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from kubernetes.utils.quantity import parse_quantity

from metaray.kube.json import Json

PATTERN = r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$"
_LARGEST = Decimal("1e30")

Amounts = dict[str, Decimal]


def parse(quantity: object) -> Decimal | None:
    """The number that a quantity stands for, or None if it is not one."""
    text = str(quantity)
    return _number(text) if re.fullmatch(PATTERN, text) else None


@lru_cache(maxsize=64)
def _number(text: str) -> Decimal | None:
    try:
        number: Decimal = parse_quantity(text)
        return number if abs(number) < _LARGEST else None
    except (ValueError, ArithmeticError):
        return None


def text(number: Decimal) -> str:
    """The short form in which the API server stores a number."""
    if number != int(number):
        return f"{math.ceil(number * 1000)}m"
    whole = int(number)
    forms = [str(whole)]
    for base, units in ((1024, ("Ki", "Mi", "Gi", "Ti", "Pi", "Ei")), (1000, "kMGTPE")):
        for power, unit in enumerate(units, start=1):
            count, remainder = divmod(whole, base**power)
            if count and not remainder:
                forms.append(f"{count}{unit}")
    return min(forms, key=len)


def texts(amounts: Amounts) -> dict[str, str]:
    return {name: text(number) for name, number in sorted(amounts.items())}


def total(parts: Iterable[tuple[Amounts, int]]) -> Amounts:
    """The sum of several sets of amounts, each taken a number of times."""
    result: Amounts = {}
    for amounts, times in parts:
        for name, number in amounts.items():
            result[name] = result.get(name, Decimal(0)) + number * times
    return result


def of_container(container: Json, side: str) -> Amounts:
    """A container's `limits` or its `requests`."""
    quantities = container.get("resources", {}).get(side, {})
    numbers = {name: parse(quantity) for name, quantity in quantities.items()}
    return {name: number for name, number in numbers.items() if number is not None}


def of_containers(containers: list[Json]) -> Amounts:
    """What containers ask for together. A limit stands in for a missing request."""
    return total((of_container(c, "limits") | of_container(c, "requests"), 1) for c in containers)


def is_gpu(resource: str) -> bool:
    return resource.endswith("gpu") or bool(re.fullmatch(r"nvidia\.com/mig-\d+g\.\d+gb", resource))
