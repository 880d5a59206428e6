"""The origin, and the proxies that are compared. Each proxy verifies the origin, keeps connections alive,
adds the credential and logs every request."""

import gzip
import json
import os
import secrets
import socket
import ssl
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

HOST = "api.bench.test"
ORIGIN_ADDRESS = "127.0.0.2"
SINK_PORT = 8444
HTTP1_PORT, SIGNED_PORT, TUNNEL_PORT, WEBSOCKET_PORT, MODEL_PORT = 8445, 8446, 8447, 8448, 8449
PROXY_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
KEY = "sk-bench-" + secrets.token_hex(20)
MIB = 1 << 20


@dataclass
class Proxy:
    name: str
    process: subprocess.Popen[bytes]
    plain_url: str
    tls_url: str
    headers: list[str] = field(default_factory=list)  # for the plain way in
    sandbox: list[str] = field(default_factory=list)  # what starts a client for the TLS way in

    def pids(self) -> list[int]:
        pid = self.process.pid
        return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(30)


def start(command: list[str], core: int | str, address: tuple[str, int], seconds: int = 5) -> subprocess.Popen[bytes]:
    with open("servers.log", "ab") as log:
        process = subprocess.Popen(["taskset", "-c", str(core), *command], stdout=log, stderr=log)
    for _ in range(seconds * 100):
        if process.poll() is not None:
            break
        with socket.socket() as probe:
            if probe.connect_ex(address) == 0:
                return process
        time.sleep(0.01)
    raise RuntimeError(f"{command[0]} did not start:\n{Path('servers.log').read_text()}")


def start_nginx(name: str, http: str, core: int, address: tuple[str, int]) -> subprocess.Popen[bytes]:
    temporary = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    Path(f"{name}.conf").write_text(f"""
        daemon off; master_process off; pid {name}.pid; error_log stderr;
        events {{ worker_connections 16384; }}
        http {{
            {temporary}
            keepalive_requests 100000000;
            ssl_protocols TLSv1.3; ssl_certificate server.pem; ssl_certificate_key server.key;
            {http}
        }}""")
    return start(["nginx", "-e", "stderr", "-p", os.getcwd(), "-c", f"{name}.conf"], core, address)


def run_sink() -> None:
    """Reads uploads to their end, which nginx would write to disk."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem", "server.key")
    listener = socket.create_server((ORIGIN_ADDRESS, SINK_PORT))
    while True:
        with tls.wrap_socket(listener.accept()[0], server_side=True) as client, client.makefile("rb") as reader:
            head = b"".join(iter(reader.readline, b"\r\n"))
            left = int(head.lower().split(b"content-length:")[1].split()[0])
            while left and (piece := reader.read(min(left, MIB))):
                left -= len(piece)
            status = 204 if KEY.encode() in head and not left else 400
            client.sendall(b"HTTP/1.1 %d Done\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)


def run_websocket_origin() -> None:
    """Sends as many messages of as many bytes as the path says."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem", "server.key")
    listener = socket.create_server((ORIGIN_ADDRESS, WEBSOCKET_PORT))
    while True:
        with tls.wrap_socket(listener.accept()[0], server_side=True) as client:
            count, size = map(int, client.recv(65536).split()[1].split(b"/")[1:])
            client.sendall(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            frame = b"\x82\x7e" + size.to_bytes(2) + os.urandom(size)
            for _ in range(count):
                client.sendall(frame)
            client.recv(1)


def write_json_files(files: Path) -> None:
    def words(size: int) -> str:
        return " ".join(secrets.token_urlsafe(5) for _ in range(size // 8))

    (files / "medium").write_text(json.dumps({"text": words(37_000)}))
    (files / "packed.gz").write_bytes(gzip.compress(words(MIB)[:MIB].encode()))
    for name, size in (("short", 300), ("long", 900_000)):
        (files / f"graphql-{name}").write_text(json.dumps({
            "query": "mutation($b: String!) { addComment(input: {body: $b}) { id } }",
            "variables": {"b": words(size)}}))
        (files / f"mcp-{name}").write_text(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
            "name": "send", "arguments": {"to": "a@bench.test", "text": words(size)}}}))
    command = f"{'1' * 40} {'2' * 40} refs/heads/agent/x\0 report-status".encode()
    (files / "push").write_bytes(b"%04x%s0000PACK" % (len(command) + 4, command) + os.urandom(3000))


def start_origin() -> None:
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", f"/CN={HOST}", "-addext", f"subjectAltName=DNS:{HOST}", "-keyout", "server.key",
                    "-out", "server.pem"], check=True, stderr=subprocess.DEVNULL)
    Path("both.pem").write_text(Path("server.pem").read_text() + Path("server.key").read_text())
    with open("/etc/hosts", "a") as hosts:
        hosts.write(f"{ORIGIN_ADDRESS} {HOST}\n")
    files = Path("files")
    files.mkdir()
    records = "".join(f'{{"id": {n}, "name": "item-{secrets.token_hex(6)}", "ok": true}},\n' for n in range(40))
    (files / "small").write_text(records[:1024])
    (files / "large").write_bytes(os.urandom(4 * MIB))
    (files / "events").write_text(('data: {"text": "' + "word " * 16 + '"}\n\n') * 1000)
    write_json_files(files)
    with open(files / "huge", "wb") as huge:
        huge.truncate(1024 * MIB)
    start_nginx("origin", f"""
        access_log off; open_file_cache max=10; http2_max_concurrent_streams 1024;
        # Only what is passed on has its body read before it is answered.
        client_max_body_size 0; client_body_buffer_size 1m; proxy_http_version 1.1; proxy_set_header Connection "";
        upstream done {{ server unix:done.sock; keepalive 16; }}
        server {{ listen unix:done.sock; return 200 done; }}
        server {{
            listen {ORIGIN_ADDRESS}:{SIGNED_PORT} ssl http2;
            if ($http_authorization !~ "^AWS4-HMAC-SHA256 ") {{ return 401; }}
            location / {{ proxy_pass http://done; }}
        }}
        server {{ listen {ORIGIN_ADDRESS}:{TUNNEL_PORT} ssl; root files; }}
        server {{
            listen {ORIGIN_ADDRESS}:443 ssl http2 backlog=4096; listen {ORIGIN_ADDRESS}:{HTTP1_PORT} ssl; root files;
            location /calls/ {{ proxy_pass http://done; }}
            location = /packed {{ gzip_static always; etag off; }} # or it would pass undecoded, as a stored file
            if ($http_authorization != "Bearer {KEY}") {{ return 401; }}
            location = /events {{ limit_rate 100; postpone_output 0; output_buffers 1 100; }}
        }}""", LOAD_CORE, (ORIGIN_ADDRESS, 443))
    for server in (run_sink, run_websocket_origin):
        threading.Thread(target=server, daemon=True).start()


def nginx() -> Proxy:
    process = start_nginx("peer", f"""
        access_log nginx.log;
        upstream origin {{ server {ORIGIN_ADDRESS}:443; keepalive 256; keepalive_requests 100000000; }}
        server {{
            listen 127.0.0.1:8080; listen 127.0.0.1:8443 ssl backlog=4096;
            location / {{
                proxy_pass https://origin; proxy_http_version 1.1;
                proxy_buffering off; proxy_buffer_size 16k; proxy_buffers 4 16k;
                proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_trusted_certificate server.pem;
                proxy_ssl_name {HOST}; proxy_ssl_server_name on;
                proxy_set_header Host {HOST}; proxy_set_header Connection "";
                proxy_set_header Authorization "Bearer {KEY}";
            }}
        }}""", PROXY_CORE, ("127.0.0.1", 8080))
    return Proxy("nginx", process, "http://127.0.0.1:8080", "https://127.0.0.1:8443")


def haproxy(protocol: str) -> Proxy:
    Path("haproxy.conf").write_text(f"""
        global
            nbthread 1
            maxconn 4096
            log stdout format raw local0
        listen proxy
            mode http
            log global
            option httplog
            timeout connect 10s
            timeout client 60s
            timeout server 60s
            bind 127.0.0.1:8080
            bind 127.0.0.1:8443 ssl crt both.pem
            http-reuse always
            http-request set-header Host {HOST}
            http-request set-header Authorization "Bearer {KEY}"
            server origin {ORIGIN_ADDRESS}:443 ssl verify required ca-file server.pem sni str({HOST}) alpn {protocol}
        """.rstrip() + "\n")
    process = start(["haproxy", "-f", "haproxy.conf"], PROXY_CORE, ("127.0.0.1", 8080))
    return Proxy(f"HAProxy, {protocol} up", process, "http://127.0.0.1:8080", "https://127.0.0.1:8443")


def write_policy(rule_count: int = 10, source: str = "file: api.key", workers: int = 1, extra_rule: str = "") -> None:
    Path("api.key").touch(0o600)
    Path("api.key").write_text(KEY)
    keyed = [(f"{port}", "") for port in (443, SINK_PORT, HTTP1_PORT, WEBSOCKET_PORT)] + [
        (f"{SIGNED_PORT}", "auth: {type: sigv4, access_key: id, region: eu-west-1, service: sqs}"),
        ("443/calls/graphql", "graphql: {mutations: addComment}"),
        ("443/calls/repo.git", "git: {push: refs/heads/agent/*}"),
        ("443/calls/mcp", "mcp: {tools: {name: send, arguments: {to: '*@bench.test', text: '**'}}}"),
        ("443/calls/limited", "rate: 1000000/s, concurrent: 1000")]
    rules = [f"{{url: 'https://{HOST}:{rest}', secret: api, addresses: {ORIGIN_ADDRESS}, {more}}}"
             for rest, more in keyed]
    rules.append(f"{{url: 'tcp://{HOST}:{TUNNEL_PORT}', addresses: {ORIGIN_ADDRESS}}}")
    rules += [extra_rule] if extra_rule else []
    rules += [f"https://service{n % 5000}.bench.test/v{n}/" for n in range(rule_count - len(rules))]
    Path("api.id").touch(0o600)
    Path("api.id").write_text("AKIA" + secrets.token_hex(8).upper())
    Path("policy.yaml").write_text(
        f"secrets: {{api: {{{source}}}, id: {{file: api.id}}}}\nallow:\n" + "".join(f"  - {rule}\n" for rule in rules) +
        f"upstream: {{ca: server.pem}}\naudit: audit.jsonl\ncontrol: control.sock\nstate: state\nworkers: {workers}\n"
        "drain: 1s\n")


def credproxy(cores: str = str(PROXY_CORE)) -> Proxy:
    process = start(["credproxy", "serve", "-c", "policy.yaml"], cores, ("127.0.0.1", 9090))
    token = subprocess.check_output(["credproxy", "token", "create", "-c", "policy.yaml"], text=True).strip()
    return Proxy("credproxy", process, "http://127.0.0.1:9090", f"https://{HOST}",
                 [f"X-Forward-To: https://{HOST}", f"Proxy-Authorization: Bearer {token}"],
                 ["netpolicy", "run", "--proxy", "control.sock", "--ro", str(Path(__file__).parent),
                  "--ro", "files:/files", "--"])
