"""The soak, which scripts/soak runs in the lab.

It goes in rounds. In each, traffic flows from sandboxes and through a listener while the policy is reloaded and the
secret replaced, and a token and sandboxes come and go. One sandbox, and one stream in it, last throughout. Between
rounds the proxy is measured.
"""

import os
import random
import statistics
import sys
import time
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor

import traffic
from support import http2, mocks
from support.ingress import Client, bearer
from support.mocks import HOST, OTHER
from support.processes import await_idle, children, process_status
from support.site import LAB, RULE, SECRET, Site, check_output_of_ours
from support.waiting import wait_for

ROUND_SECONDS = 3
PAUSE_SECONDS = 0.05  # between a client's exchanges, which sets the load
MEMORY_SLACK_KIB = 1024
DESCRIPTOR_SLACK = 4  # the pools of those who stay hold more or fewer idle connections
Sample = namedtuple("Sample", "keeper_kib worker_kib keeper_descriptors worker_descriptors")


class Soak:
    def __init__(self):
        mocks.build_internet()
        mocks.Resolver()
        pki = mocks.Pki(LAB / "pki")
        self.origins = traffic.Origins(pki)
        self.site = Site(pki, as_root=False)
        self.rounds = 0
        self.change_files()
        self.proxy = self.site.serve()
        [self.worker] = children(self.proxy.pid)

    def change_files(self):
        self.site.write("api.key", traffic.secret_version(self.rounds))
        self.site.set_policy(RULE, {**RULE, "url": http2.URL}, f"https://{OTHER}",
                             f"tcp://{HOST}:{traffic.TUNNEL_PORT}", f"https://round{self.rounds}.example.test",
                             deny=[f"https://{HOST}/denied"], workers=2, listen=[{"address": "127.0.0.1:9090"}])

    def command(self, *arguments):
        result = self.site.credproxy(*arguments)
        assert result.returncode == 0 and SECRET not in result.stdout, result.stderr
        return result.stdout.strip()

    def visit(self):
        """A short-lived sandbox with a real client, which also shows all that it was given."""
        result = self.site.run("netpolicy", "run", "--proxy", self.site.control, "--", "sh", "-c",
                               f"curl -fsS https://{HOST}{traffic.fresh_path('curl')} && env")
        assert result.returncode == 0 and result.stdout.startswith(traffic.MASKED.decode()), result.stderr
        assert SECRET not in result.stdout

    def run_round(self, pool, resident):
        self.rounds += 1
        token = self.command("token", "create")
        guests = [Client(self.site, way, self.proxy, bearer(token))
                  for way in ("header", "proxy", "base_url", "connect", "transparent")]
        end = time.monotonic() + ROUND_SECONDS
        loads = [pool.submit(keep_busy, client, end) for client in (resident, *guests)]
        time.sleep(random.uniform(0, ROUND_SECONDS / 3))  # so that the changes meet the traffic at any moment
        self.change_files()
        self.visit()
        self.command("reload")
        self.visit()
        self.command("status")
        for load in loads:
            load.result()
        self.command("token", "revoke", token)
        sandbox = guests[-1].sandbox
        assert sandbox.stop() == 0
        check_output_of_ours(sandbox.log)
        self.site.running.remove(sandbox)

    def measure(self):
        wait_for(lambda: len(self.site.status()["sandboxes"]) == 1)
        assert children(self.proxy.pid) == [self.worker], "the worker was replaced"
        check_output_of_ours(self.proxy.log)
        processes = self.proxy.pid, self.worker
        for pid in processes:
            await_idle(pid)
        return Sample(*(int(process_status(pid)["RssAnon"][0]) for pid in processes),
                      *(len(os.listdir(f"/proc/{pid}/fd")) for pid in processes))

    def run(self, seconds):
        resident = Client(self.site, "transparent", self.proxy)
        samples, heard, began = [], [], time.monotonic()
        with ThreadPoolExecutor(8) as pool:
            lasting = resident.send("GET", traffic.fresh_path("stream"), f"Events: {seconds * 19}")
            listening = mocks.spawn(lambda: heard.append(lasting.message()))
            while time.monotonic() < began + seconds:
                self.run_round(pool, resident)
                samples.append(self.measure())
                if self.rounds % 10 == 0:
                    print(f"{time.monotonic() - began:4.0f} s: {len(self.origins.urls)} requests, {samples[-1]}")
        listening.join(seconds)
        traffic.expect(heard[0], (traffic.MASKED + b"\n\n") * (seconds * 19))
        resident.sandbox.stop()
        assert self.proxy.stop() == 0
        self.site.close()
        return samples

    def check_records(self):
        lines = self.site.audit()
        allowed = [line for line in lines if line.get("decision") == "allow"]
        ended = {line["id"]: line for line in lines if "ms" in line}
        tunnels = [line for line in allowed if line["url"].startswith("tcp://")]
        audited = Counter(line["url"] for line in allowed if line["url"].startswith("https://"))
        received = Counter(self.origins.urls)
        assert not received - audited, f"not audited, or sent twice: {list(received - audited)[:5]}"
        assert len(tunnels) == len(self.origins.tunnels), "a tunnel is not audited"
        failed = [ended.get(line["id"], line) for line in allowed if "error" in ended.get(line["id"], ["error"])]
        assert not failed, f"{len(failed)} ended badly or have no second line: {failed[:5]}"
        assert not self.origins.misplaced, f"the secret was missing or out of place: {self.origins.misplaced[:5]}"
        assert len(self.origins.versions) > self.rounds / 2, "replaced secrets were not taken up"
        holding = [path for path in LAB.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
        assert holding == [self.site.secret_file], f"the secret is in {holding}"


def keep_busy(client, end):
    exchanges = traffic.exchanges_for(client.way)
    while time.monotonic() < end:
        random.choice(exchanges)(client)
        time.sleep(PAUSE_SECONDS)


def check_flat(samples, measures_memory):
    """The first quarter warms up; the second is compared with the last."""
    quarter = len(samples) // 4
    assert quarter, "too few rounds to compare"
    for name, values in zip(Sample._fields, zip(*samples)):
        early, late = statistics.median(values[quarter:2 * quarter]), statistics.median(values[-quarter:])
        print(f"{name}: {early:.0f}, then {late:.0f}")
        if name.endswith("descriptors"):
            assert late <= early + DESCRIPTOR_SLACK, f"{name} grew"
        elif measures_memory:
            assert late <= early + MEMORY_SLACK_KIB, f"{name} grew"


def main(flavour, minutes):
    sys.stdout.reconfigure(line_buffering=True)
    soak = Soak()
    try:
        samples = soak.run(int(minutes) * 60)
    except BaseException:
        print("".join(line for line in soak.proxy.log.splitlines(True) if "is reloaded" not in line)[-20000:])
        raise
    soak.check_records()
    check_flat(samples, measures_memory=flavour == "release")  # ThreadSanitizer's own records grow
    print(f"passed: {len(soak.origins.urls)} requests and {len(soak.origins.tunnels)} tunnels in {soak.rounds} rounds")


if __name__ == "__main__":
    main(*sys.argv[1:])
