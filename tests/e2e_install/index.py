"""A package index for pods that have no outside network. It serves a folder of wheels."""

import base64
import re
from pathlib import Path


class Index:
    """Under /simple it answers anyone, and under /private only with the credentials."""

    def __init__(self, folder, username="", password=""):
        self.wheels = {wheel.name: wheel for wheel in Path(folder).glob("*.whl")}
        self.authorization = "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()

    def __call__(self, request):
        _, root, name, *_ = request.path.split("/")
        if root == "private" and request.headers["Authorization"] != self.authorization:
            return 401, b""
        if name in self.wheels:
            return 200, self.wheels[name].read_bytes()
        files = [file for file in self.wheels if re.sub(r"[_.]", "-", file.split("-")[0]).lower() == name]
        page = "".join(f'<a href="/{root}/{file}">{file}</a>' for file in files).encode()
        request.send_response(200 if files else 404)
        request.send_header("Content-Type", "text/html")
        request.send_header("Content-Length", str(len(page)))
        request.end_headers()
        request.wfile.write(page)
        return None
