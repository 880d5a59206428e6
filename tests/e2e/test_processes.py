"""The keeper and the worker."""

import os
from pathlib import Path

from support.ingress import Client, dial_proxy
from support.processes import children, is_running, kill_worker, process_status
from support.site import RULE, SECRET
from support.waiting import wait_for


def memory_of(pid):
    """Every private, writable mapping of a sensible size; the sanitizer's shadow is not."""
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
            if line.split()[1] == "rw-p" and end - start < 64 << 20:
                yield os.pread(memory.fileno(), end - start, start)


def holds(pid, text):
    return any(text.encode() in mapping for mapping in memory_of(pid))


def test_the_worker_has_no_privilege_and_none_of_the_keepers_secrets(root_site):
    root_site.environment["UNUSED_KEY"] = "a-value-that-only-the-keeper-has"
    client = Client(root_site, "connect")
    assert client.get().status == 200
    [worker] = children(client.proxy.pid)
    status = process_status(worker)
    assert status["Uid"] == ["65530"] * 4 and int(status["CapPrm"][0], 16) == 0 and status["NoNewPrivs"] == ["1"]
    assert Path(f"/proc/{worker}/environ").read_bytes() == b""
    assert holds(client.proxy.pid, "only-the-keeper-has") and not holds(worker, "only-the-keeper-has")
    opened = [os.readlink(path) for path in Path(f"/proc/{worker}/fd").iterdir()]
    assert [path for path in opened if str(root_site.folder) in path] == [str(root_site.folder / "audit.jsonl")]


def test_the_sandboxs_init_holds_nothing_of_the_launchers(root_site):
    root_site.environment["SOME_KEY"] = SECRET
    sandbox = root_site.sandbox()
    assert holds(sandbox.pid, SECRET) and not holds(children(sandbox.pid)[1], SECRET)


def test_the_same_user_cannot_read_either_process(site):
    proxy = site.serve()
    ordinary = site.start("sleep", "30")
    wait_for(lambda: site.run("cat", f"/proc/{ordinary.pid}/maps").returncode == 0)
    for pid in (proxy.pid, *children(proxy.pid)):
        assert "Permission denied" in site.run("cat", f"/proc/{pid}/maps").stderr


def test_a_dead_worker_is_replaced_and_sandboxes_keep_their_network(site):
    client = Client(site, "transparent")
    assert client.get().status == 200
    kill_worker(client.proxy)
    assert client.get().status == 200 and Client(site, "header", client.proxy).get().status == 200
    assert "the worker was ended by signal 9" in client.proxy.log


def test_the_worker_ends_with_its_keeper(site):
    proxy = site.serve()
    [worker] = children(proxy.pid)
    proxy.process.kill()
    wait_for(lambda: not is_running(worker))


def test_the_control_socket_is_its_owners_alone(root_site, site):
    root_site.folder.chmod(0o755)
    proxy = root_site.serve()
    assert root_site.shell("echo ran", "--proxy", root_site.control).stdout == "ran\n"
    assert "Permission denied" in site.refused_launch("--proxy", root_site.control)
    assert proxy.stop() == 0 and not root_site.control.exists()


def test_a_second_proxy_says_what_is_in_its_way_and_harms_nothing(site):
    client = Client(site, "header")
    other = site.write("other.yaml", site.policy.read_text())
    assert "a proxy is running already" in site.run("credproxy", "serve", "-c", other).stderr
    site.set_policy(RULE, control="second.sock")
    assert "cannot listen on 127.0.0.1:9090" in site.credproxy("serve").stderr
    assert client.get().status == 200 and site.shell("true", "--proxy", site.control).returncode == 0


def test_it_recovers_from_running_out_of_descriptors(site):
    client = Client(site, "header", site.serve())
    worker, = children(client.proxy.pid)
    assert site.run("prlimit", "--nofile=64:64", f"--pid={worker}").returncode == 0
    established = client.send()
    assert established.message().status == 200
    crowd = [dial_proxy() for _ in range(100)]
    wait_for(lambda: "cannot accept connections" in client.proxy.log)
    assert site.credproxy("token", "create").returncode == 0
    assert "too many open files" in site.refused_launch("--proxy", site.control)
    established.send(client.head())
    assert established.message().status == 200
    for connection in crowd:
        connection.close()
    wait_for(lambda: client.get().status == 200)
