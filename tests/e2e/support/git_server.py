"""git's own HTTP backend, as an origin."""

import subprocess

from .wire import reply


def answer_with_git(request, root, become=()):
    """The reply to a request for one of the repositories in the folder `root`."""
    path, _, query = request.target.partition("?")
    output = subprocess.check_output([*become, "git", "http-backend"], input=request.body, timeout=50, env={
        "PATH": "/usr/bin:/bin", "GIT_PROJECT_ROOT": root, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "agent",
        "PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": request.method,
        "CONTENT_TYPE": request.header("Content-Type") or "", "GIT_PROTOCOL": request.header("Git-Protocol") or "",
        "HTTP_CONTENT_ENCODING": request.header("Content-Encoding") or ""})
    head, _, body = output.partition(b"\r\n\r\n")
    return reply(body, headers=head.decode().split("\r\n"))
