"""Many sandboxes at once on one shared proxy."""

import subprocess

from support.mocks import HOST
from support.site import SECRET

COUNT = 200
# Each listens on a port and an abstract socket that bear its number. Once all do, it tries them all.
MEMBER = f"""
import os, socket, sys
number = int(sys.argv[1])
places = lambda n: [(socket.AF_INET, ("127.0.0.1", 20000 + n)), (socket.AF_UNIX, f"\\0crowd{{n}}")]
servers = [socket.socket(family) for family, _ in places(number)]
for server, (_, address) in zip(servers, places(number)):
    server.bind(address)
    server.listen()
open(f"/tmp/{{number}}", "w").close()
print("ready", flush=True)
other = input()
reached = [n for n in range({COUNT}) for family, address in places(n) if not socket.socket(family).connect_ex(address)]
proxy = socket.create_connection(("host-proxy", 9090))
proxy.sendall(f"GET /{{number}} HTTP/1.1\\r\\nHost: host-proxy:9090\\r\\nX-Forward-To: https://{HOST}\\r\\n"
              f"X-Sandbox: {{other}}\\r\\nX-Forwarded-For: {{other}}\\r\\n\\r\\n".encode())
print(proxy.recv(100).split()[1].decode(), *reached, *os.listdir("/tmp"), sum(map(str.isdigit, os.listdir("/proc"))))
"""


def test_all_work_and_none_reaches_or_passes_for_another(site, origin):
    site.use_release_build()
    site.serve()
    crowd = []
    for number in range(COUNT):
        crowd.append(site.start("netpolicy", "run", "--proxy", site.control, "--name", f"n{number}", "--timeout", "3m",
                                "/usr/bin/python3", "-ISc", MEMBER, number,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
    for member in crowd:
        assert member.process.stdout.readline() == "ready\n", member.log
    ids = {line.split()[2]: line.split()[0] for line in site.run("netpolicy", "list").stdout.splitlines()[1:]}
    assert len(set(ids.values())) == COUNT

    for number, member in enumerate(crowd):
        print(ids[f"n{(number + 1) % COUNT}"], file=member.process.stdin, flush=True)
    for number, member in enumerate(crowd):
        assert member.process.communicate(timeout=60)[0] == f"200 {number} {number} {number} 2\n", member.log
    assert {line["url"]: line["sandbox"] for line in site.decisions()} == {
        f"https://{HOST}/{number}": ids[f"n{number}"] for number in range(COUNT)}
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * COUNT
