"""Installs metaray in a pod on the stock Python image, from the parts of a zip with the wheel and its requirements.

Arguments: the zip's SHA-256, the index's URL, and the directories of the parts, of the index's Secret and of the venv.
"""

import hashlib
import io
import os
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path
from urllib.parse import urlsplit


def unpack(parts: Path, sha256: str, folder: Path) -> None:
    files = sorted(parts.glob("[0-9]*"), key=lambda file: int(file.name))
    content = b"".join(file.read_bytes() for file in files)
    if hashlib.sha256(content).hexdigest() != sha256:
        sys.exit(f"The ConfigMaps do not hold the code whose SHA-256 is {sha256}. Run `make install` again")
    zipfile.ZipFile(io.BytesIO(content)).extractall(folder)


def netrc(host: str, secret: Path) -> str:
    """pip prints a part of the credentials that a URL has, and none of these."""

    def quoted(key: str) -> str:
        value = (secret / key).read_text("utf-8-sig").strip("\r\n") if (secret / key).exists() else ""
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return f"machine {host} login {quoted('username')} password {quoted('password')}\n"


def install(folder: Path, index_url: str, secret: Path, target: Path) -> None:
    index, log = urlsplit(index_url), folder / "pip.log"
    environment = os.environ | {"HOME": str(folder)}
    options = [f"--index-url={index_url}", "--retries=2", "--timeout=15", f"--log={log}"]
    if index.scheme == "http":  # the hashes vouch for what it sends
        options.append(f"--trusted-host={index.netloc}")
    if (secret / "ca.crt").exists():
        options.append(f"--cert={secret / 'ca.crt'}")
    if (secret / "username").exists() or (secret / "password").exists():
        (folder / "netrc").write_text(netrc(index.hostname or "", secret))
        environment["NETRC"] = str(folder / "netrc")

    venv.create(target, clear=True, symlinks=True)
    pip = [sys.executable, "-m", "pip", f"--python={target}/bin/python", "install", "--quiet", "--no-input"]
    pip += ["--disable-pip-version-check", "--no-cache-dir", "--no-compile", "--no-warn-script-location"]
    pip += ["--require-hashes", "--no-deps", "--only-binary=:all:", "--requirement=requirements.txt"]
    if subprocess.run([*pip, *options], cwd=folder, env=environment, check=False).returncode:
        # Only its log says why it could not read the index.
        lines = log.read_text().splitlines() if log.exists() else []
        reasons = [line.partition(" ")[2].strip() for line in lines if "Could not fetch URL" in line]
        sys.exit("\n".join([*reasons[-1:], f"pip could not install the dependencies from {index_url}"]))


def main(sha256: str, index_url: str, parts: str, secret: str, target: str) -> None:
    done = Path(target, "installed")
    if done.exists():  # the pod's sandbox has restarted, and the index may be away by now
        return
    with tempfile.TemporaryDirectory() as folder:
        unpack(Path(parts), sha256, Path(folder))
        install(Path(folder), index_url, Path(secret), Path(target))
    done.touch()


if __name__ == "__main__":
    main(*sys.argv[1:])
