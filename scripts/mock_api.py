"""The demo's API: HTTPS on 127.0.0.1:443, which wants a bearer key. Arguments: CERTIFICATE TLS_KEY KEY_FILE."""

import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        sent = self.headers.get("Authorization", "")
        if sent != "Bearer " + Path(sys.argv[3]).read_text().strip():
            self.answer(401, {"error": "no valid key"})
        else:
            self.answer(200, {"you sent": sent} if self.path == "/echo" else {"login": "demo"})

    def answer(self, status: int, content: dict[str, str]) -> None:
        body = json.dumps(content).encode() + b"\n"
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sys.argv[1], sys.argv[2])
    server = ThreadingHTTPServer(("127.0.0.1", 443), Api)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    print("ready", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
