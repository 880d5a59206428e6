"""What is measured. A workload gives one figure for each of its rows; lower is better."""

import ctypes
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from servers import HOST, HTTP1_PORT, MIB, SINK_PORT, Proxy

Figures = dict[str, float]

CLIENTS = ["/usr/bin/python3", "-B", str(Path(__file__).with_name("clients.py"))]
LIBC = ctypes.CDLL(None)
BUBBLEWRAP = ["bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--proc", "/proc",
              "--dev", "/dev", "--tmpfs", "/tmp"]


def cpu_microseconds(proxy: Proxy) -> float:
    total = 0.0
    for pid in proxy.pids():
        clock = ctypes.c_int()
        if LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)):
            raise RuntimeError(f"no CPU clock for process {pid}")
        total += time.clock_gettime(clock.value) * 1e6
    return total


def kibibytes(proxy: Proxy, file: str, name: str) -> float:
    texts = (Path(f"/proc/{pid}/{file}").read_text() for pid in proxy.pids())
    return sum(float(text.split(f"\n{name}:")[1].split()[0]) for text in texts)


def header_flags(headers: list[str]) -> list[str]:
    return [word for header in headers for word in ("-H", header)]


def wrk(proxy: Proxy, path: str, connections: int, seconds: int, over_tls: bool = False) -> str:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--latency", "--timeout=10s"]
    command += header_flags(["User-Agent: bench/1.0", "Accept: application/json"])
    if over_tls:
        command = [*proxy.sandbox, *command, proxy.tls_url + path]
    else:
        command += [*header_flags(proxy.headers), proxy.plain_url + path]
    report = subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"{proxy.name} failed requests:\n{report}")
    return report


def cpu_per_unit(proxy: Proxy, work: Callable[[], float]) -> float:
    before = cpu_microseconds(proxy)
    units = work()
    return (cpu_microseconds(proxy) - before) / units


def cpu_per_request(proxy: Proxy, path: str, connections: int, over_tls: bool = False) -> float:
    wrk(proxy, path, connections, 1, over_tls)  # fills the pools
    return cpu_per_unit(proxy, lambda: int(re.findall(r"(\d+) requests in",
                                                      wrk(proxy, path, connections, 4, over_tls))[0]))


def small(proxy: Proxy) -> Figures:
    return {"1 KiB replies, 64 connections, plain in (µs a request)": cpu_per_request(proxy, "/small", 64)}


def small_tls(proxy: Proxy) -> Figures:
    return {"The same, TLS in from a sandbox": cpu_per_request(proxy, "/small", 64, over_tls=True)}


def small_http1(proxy: Proxy) -> Figures:
    """The peers' protocol is fixed by their settings."""
    proxy.headers = [header.replace(HOST, f"{HOST}:{HTTP1_PORT}") for header in proxy.headers]
    return {"The first, with HTTP/1.1 to the origin": cpu_per_request(proxy, "/small", 64)}


def handshakes(proxy: Proxy) -> Figures:
    def connect(count: int) -> int:
        return int(subprocess.check_output([*proxy.sandbox, *CLIENTS, "handshakes", proxy.tls_url + "/small",
                                            str(count)]))

    connect(5)
    return {"A new TLS connection for each request (µs)": cpu_per_unit(proxy, lambda: connect(300))}


def downloads(proxy: Proxy) -> Figures:
    return {"4 MiB downloads (µs a MiB)": cpu_per_request(proxy, "/large", 4) / 4}


def median_microseconds(report: str) -> float:
    number, unit = re.findall(r"50%\s+([\d.]+)(us|ms)", report)[0]
    return float(number) * (1000 if unit == "ms" else 1)


def latency(proxy: Proxy) -> Figures:
    return {"Median round trip, one connection (µs)": median_microseconds(wrk(proxy, "/small", 1, 2))}


def streams(proxy: Proxy, count: int = 1000) -> Figures:
    wrk(proxy, "/small", 1, 1)
    idle = kibibytes(proxy, "status", "RssAnon")
    with subprocess.Popen([*CLIENTS, "streams", proxy.plain_url + "/events", str(count), *proxy.headers],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        assert client.stdout
        next_count = client.stdout.readline
        int(next_count())
        per_event = cpu_per_unit(proxy, lambda: int(next_count()))
        per_stream = (kibibytes(proxy, "status", "RssAnon") - idle) / count
    return {f"{count:,} open event streams (KiB a stream)": per_stream, "The same (µs an event)": per_event}


COMPARED: list[Callable[[Proxy], Figures]] = [
    small, small_tls, small_http1, handshakes, downloads, latency, streams]


def memory(proxy: Proxy) -> Figures:
    figures = {}
    try:
        figures["Idle, ten rules (MiB, proportional set size)"] = kibibytes(proxy, "smaps_rollup", "Pss") / 1024
    except PermissionError:
        print("Only root can read the proxy's proportional set size.")
    curl = [*proxy.sandbox, "curl", "-fsS", "-o", "/dev/null", "-w", "%{size_download} %{size_upload}"]
    down = subprocess.check_output([*curl, f"{proxy.tls_url}/huge"]).split()[0]
    up = subprocess.check_output([*curl, "-HExpect:", "-T/files/huge", f"https://{HOST}:{SINK_PORT}/"]).split()[1]
    if int(down) != 1024 * MIB or int(up) != 1024 * MIB:
        raise RuntimeError(f"only {int(down)} bytes came down and {int(up)} went up")
    figures["Peak while 1 GiB passes each way (MiB, resident)"] = kibibytes(proxy, "status", "VmHWM") / 1024
    return figures


def start_up(commands: dict[str, list[str]], rounds: int = 100) -> Figures:
    """In turns, with a pause, so that none pays for the kernel's clean-up after another."""
    samples: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            time.sleep(0.03)
            before = time.perf_counter()
            subprocess.run([*command, "true"], check=True, stdin=subprocess.DEVNULL)
            samples[name].append((time.perf_counter() - before) * 1000)
    return {name: statistics.median(times) for name, times in samples.items()}
