"""Ways to spoil one value of a JSON document."""

import json

NONSENSE = [
    None,
    True,
    -1,
    0,
    2**70,
    1.5,
    "",
    "x",
    "9" * 5000,
    "0001-01-01T00:00:00Z",
    [],
    [None],
    [{}],
    {},
    {"a": None},
]


def paths_in(value, path=()):
    yield path
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from paths_in(item, (*path, key))


def spoiled(text, path, value):
    request = holder = json.loads(text)
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    return request
