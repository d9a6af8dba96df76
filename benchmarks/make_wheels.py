"""Writes four wheels into a folder, with so many modules in all. pip spends its time on compiling those."""

import sys
import zipfile
from pathlib import Path

PACKAGES = ("alpha", "beta", "gamma", "delta")
MODULE = "".join(f"def f{n}(a, b):\n    return [a * {n} + b for _ in range(a) if b]\n" for n in range(1000))


def write_wheel(folder: Path, name: str, modules: int) -> None:
    info = f"{name}-1.0.dist-info"
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", "")
        for number in range(modules):
            wheel.writestr(f"{name}/module{number}.py", MODULE)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


if __name__ == "__main__":
    for package in PACKAGES:
        write_wheel(Path(sys.argv[1]), package, int(sys.argv[2]) // len(PACKAGES))
