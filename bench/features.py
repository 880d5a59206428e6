"""The second table: each feature through credproxy alone. A part yields (what, figure, unit)."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import servers
import workloads
from servers import HOST, HTTP1_PORT, SIGNED_PORT, SINK_PORT, TUNNEL_PORT, WEBSOCKET_PORT, Proxy
from workloads import CLIENTS, cpu_per_unit, header_flags

Rows = Iterator[tuple[str, float, str]]

PER_REQUEST = "µs a request"
SDK_HEADERS = ["User-Agent: agent-sdk/4.7 (Linux; x86_64)", "Accept-Encoding: gzip, br", "X-Retry-Count: 0",
               "Content-Type: application/json", "X-Runtime-Version: 3.13.1", "Authorization: Bearer placeholder",
               "Traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"]


@contextmanager
def serving(rule_count: int = 10, source: str = "file: api.key", workers: int = 1) -> Iterator[Proxy]:
    servers.write_policy(rule_count, source, workers)
    proxy = servers.credproxy(f"{servers.PROXY_CORE}" + (f",{servers.LOAD_CORE}" if workers > 1 else ""))
    try:
        yield proxy
    finally:
        proxy.stop()
        Path("audit.jsonl").write_bytes(b"")
        servers.write_policy()


def load(proxy: Proxy, url: str, count: int, *flags: str) -> float:
    """From a sandbox, over HTTP/1.1 unless the flags say otherwise."""
    command = [*proxy.sandbox, "h2load", "-c4", f"-n{count}", *header_flags(SDK_HEADERS),
               *(flags if "-m16" in flags else ("--h1", *flags)), url]

    def work() -> int:
        report = subprocess.check_output(command, text=True)
        if f"status codes: {count} 2xx" not in report:
            raise RuntimeError(report)
        return count

    return cpu_per_unit(proxy, work)


def run_counted(proxy: Proxy, command: list[str], units: float) -> float:
    def work() -> float:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return units

    return cpu_per_unit(proxy, work)


def ways_in() -> Rows:
    with serving() as proxy:
        Path("ca.pem").write_bytes(subprocess.check_output(["credproxy", "ca", "-c", "policy.yaml"]))
        token = proxy.headers[1].split()[-1]
        curl = ["curl", "-fsS", "--fail-early", "--http1.1", *header_flags(SDK_HEADERS[:-2])]
        for path, size, count in (("/small", "1 KiB", 5000), ("/medium", "37 kB", 2000)):
            many = f"{path}?n=[1-{count}]"
            through = [*curl, "--cacert", "ca.pem", f"https://{HOST}{many}", "-x"]
            for way, command in {
                "Header": [*curl, *header_flags(proxy.headers), proxy.plain_url + many],
                "Base URL": [*curl, "-H", f"Authorization: Bearer {token}", f"{proxy.plain_url}/{HOST}{many}"],
                "CONNECT": [*through, f"http://agent:{token}@127.0.0.1:9090"],
                "SOCKS5": [*through, f"socks5h://agent:{token}@127.0.0.1:9090"],
                "Transparent": [*proxy.sandbox, *curl, proxy.tls_url + many],
            }.items():
                yield f"{way}, one request at a time, {size}", run_counted(proxy, command, count), PER_REQUEST


def protocols() -> Rows:
    with serving() as proxy:
        for inward, flags in (("1.1", ()), ("2", ("-m16",))):
            for outward, port in (("1.1", HTTP1_PORT), ("2", 443)):
                name, url = f"HTTP/{inward} in, HTTP/{outward} up", f"https://{HOST}:{port}"
                yield f"{name}, 1 KiB", load(proxy, f"{url}/small", 40000, *flags), PER_REQUEST
                yield f"{name}, 4 MiB", load(proxy, f"{url}/large", 64, *flags) / 4, "µs a MiB"
        yield "A gzip reply, decoded and searched", load(proxy, f"{proxy.tls_url}/packed", 100), "µs a MiB"


def streams_and_tunnels() -> Rows:
    with serving() as proxy:
        curl = [*proxy.sandbox, "curl", "-fsS"]
        upload = [*curl, "-HExpect:", "-T/files/huge", f"https://{HOST}:{SINK_PORT}/"]
        yield "A 1 GiB upload", run_counted(proxy, upload, 1024), "µs a MiB"
        tunnel = [*curl, "-k", f"https://{HOST}:{TUNNEL_PORT}/huge"]
        yield "1 GiB down a tcp:// tunnel", run_counted(proxy, tunnel, 1024), "µs a MiB"
        for count, size in ((50000, 200), (5000, 60000)):
            command = [*proxy.sandbox, *CLIENTS, "websocket", f"https://{HOST}:{WEBSOCKET_PORT}/{count}/{size}"]
            yield f"WebSocket messages of {size:,} bytes", run_counted(proxy, command, count), "µs a message"
        yield "DNS", run_counted(proxy, [*proxy.sandbox, *CLIENTS, "look_ups", HOST, "10000"], 10000), "µs a query"


def checks() -> Rows:
    with serving() as proxy:
        for body, size, count in (("short", "400 bytes", 20000), ("long", "900 kB", 100)):
            for name, rest, file in (("No check", "/calls/plain", "mcp"), ("SigV4", f":{SIGNED_PORT}/", "mcp"),
                                     ("`graphql`", "/calls/graphql", "graphql"), ("`mcp`", "/calls/mcp", "mcp")):
                cost = load(proxy, proxy.tls_url + rest, count, f"-d/files/{file}-{body}")
                yield f"{name}, a POST of {size}", cost, PER_REQUEST
        push = f"{proxy.tls_url}/calls/repo.git/git-receive-pack"
        yield "`git`, a push of 3 kB", load(proxy, push, 20000, "-d/files/push"), PER_REQUEST
        yield ("`rate` and `concurrent`, a POST of 400 bytes",
               load(proxy, f"{proxy.tls_url}/calls/limited", 20000, "-d/files/mcp-short"), PER_REQUEST)


def milliseconds(*command: str) -> float:
    before = time.perf_counter()
    subprocess.run([*command, "-c", "policy.yaml"], check=True, capture_output=True)
    return (time.perf_counter() - before) * 1000


def policies() -> Rows:
    for count in (10, 10000, 100000):
        with serving(count) as proxy:
            yield f"{count:,} rules", workloads.cpu_per_request(proxy, "/small", 64), PER_REQUEST
            yield f"{count:,} rules, `check`", milliseconds("credproxy", "check"), "ms"
            yield f"{count:,} rules, `reload`", milliseconds("credproxy", "reload"), "ms"
    with serving(source="command: [cat, api.key]") as proxy:
        yield "10 rules, a `command` secret", workloads.cpu_per_request(proxy, "/small", 64), PER_REQUEST


def scale() -> Rows:
    with serving() as proxy:
        yield "1 sandbox", workloads.cpu_per_request(proxy, "/small", 64, over_tls=True), PER_REQUEST
        before = workloads.kibibytes(proxy, "status", "RssAnon")
        idle = [subprocess.Popen([*proxy.sandbox, "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
                for _ in range(199)]
        for sandbox in idle:
            assert sandbox.stdin and sandbox.stdout and sandbox.stdin.write(b"!") and sandbox.stdout.read(1)
        yield "An idle sandbox", (workloads.kibibytes(proxy, "status", "RssAnon") - before) / len(idle), "KiB"
        yield "1 of 200 sandboxes", workloads.cpu_per_request(proxy, "/small", 64, over_tls=True), PER_REQUEST
        for sandbox in idle:
            sandbox.communicate(timeout=30)
    with serving() as proxy:
        per_stream, per_event = workloads.streams(proxy, 8000).values()
        yield "8,000 open event streams", per_stream, "KiB a stream"
        yield "The same", per_event, "µs an event"
    for workers in (1, 2):  # decoding, since with plain replies the load and the origin fill a core by themselves
        with serving(workers=workers) as proxy:
            rate = float(re.findall(r"Requests/sec:\s+([\d.]+)", workloads.wrk(proxy, "/packed", 32, 4))[0])
            yield f"gzip replies of 1 MiB, `workers: {workers}`", rate, "a second"


PARTS = [ways_in, protocols, streams_and_tunnels, checks, policies, scale]
