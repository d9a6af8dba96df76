"""Git repositories that a GitOps tool can clone, served by `git http-backend`."""

import os
import subprocess
from contextlib import contextmanager
from email import message_from_bytes
from urllib.parse import urlsplit

from tests.e2e_install.commands import run
from tests.servers import serving


@contextmanager
def serving_git(root, host):
    """Yields the URL under which each directory of `root` is a repository."""

    def respond(request):
        url = urlsplit(request.path)
        variables = {
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": request.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        backend = subprocess.run(
            ["git", "http-backend"], input=request.body, env=os.environ | variables, capture_output=True
        )
        head, _, body = backend.stdout.partition(b"\r\n\r\n")
        headers = message_from_bytes(head)
        request.send_response(int(headers.get("Status", "200").split()[0]))
        request.send_header("Content-Type", headers.get_content_type())
        request.send_header("Content-Length", str(len(body)))
        request.end_headers()
        request.wfile.write(body)

    with serving(respond, host) as address:
        yield f"http://{address}"


def commit(directory):
    """Commits all that is in a directory to its branch `main`, and returns the commit."""
    git = ("git", "-C", str(directory), "-c", "user.name=Test", "-c", "user.email=test@example.com")
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", "--all")
    run(*git, "commit", "--allow-empty", "--message=Change")
    return run(*git, "rev-parse", "HEAD").strip()
