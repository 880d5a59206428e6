"""A small API that wants a bearer key, for the tutorial and the demo. It listens on this machine only."""

import argparse
import json
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    key: str

    def do_GET(self) -> None:
        pages: dict[str, object] = {"/notes": ["Buy milk"], "/echo": {"you sent": self.headers["Authorization"]}}
        self.answer(pages.get(self.path))

    def do_DELETE(self) -> None:
        """Only pretends, so that the tutorial's steps can be repeated."""
        self.answer({"deleted": "all notes"} if self.path == "/notes" else None)

    def answer(self, content: object) -> None:
        status = 200
        if self.headers["Authorization"] != f"Bearer {self.key}":
            status, content = 401, {"error": "no valid key"}
        elif content is None:
            status, content = 404, {"error": "no such page"}
        body = json.dumps(content).encode() + b"\n"
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("key_file", type=Path)
    parser.add_argument("--port", type=int, default=8471)
    parser.add_argument("--tls", nargs=2, metavar=("CERTIFICATE", "KEY"))
    arguments = parser.parse_args()

    Api.key = arguments.key_file.read_text().strip()
    server = ThreadingHTTPServer(("127.0.0.1", arguments.port), Api)
    if arguments.tls:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*arguments.tls)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    print(f"The practice API is listening on port {arguments.port}.", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
