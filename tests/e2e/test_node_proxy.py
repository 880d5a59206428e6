"""`credproxy serve-node`, as the chart's pods run it, with no cluster. Each port stands for a pod's own network."""

import json
import tempfile
import urllib.request

import pytest
from support.mocks import HOST, OTHER
from support.site import Site
from support.waiting import wait_for
from support.wire import chunk, chunked_head

READY = "ready for this node's pods"


class Node:
    def __init__(self, site):
        self.site = site
        self.audit = tempfile.TemporaryFile()
        site.environment.update(XDG_CONFIG_HOME=str(site.work), XDG_STATE_HOME=str(site.work))
        self.offer()

    def offer(self, host=HOST, **settings):
        self.offered = self.site.write("offered.yaml", json.dumps({
            "namespaces": ["team"], "allow": [f"https://{host}"], "upstream": {"ca": str(self.site.pki.ca)},
            "listen": [], "workers": 1, "drain": "100ms", **settings}))

    def start(self, generation, awaited=READY):
        proxy = self.site.start("credproxy", "serve-node", "-c", self.offered, "--address=10.1.1.1",
                                f"--metrics-port={9470 + generation}", f"--generation={generation}",
                                stdout=self.audit)
        wait_for(lambda: awaited in proxy.log, 20)
        return proxy


def is_failing(generation):
    with urllib.request.urlopen(f"http://127.0.0.1:{9470 + generation}/metrics") as page:
        return b"credproxy_reload_failing 1\n" in page


@pytest.fixture
def node(root_site):
    """Only the holders are root's. The proxy is not, as in its pod."""
    site = Site(root_site.pki, as_root=False)
    site.folder.chmod(0o755)
    root_site.control = site.make_folder("work/credproxy") / "control.sock"
    yield Node(site)
    site.close()


@pytest.mark.parametrize("settings, cause", [
    ({"alow": []}, "offered.yaml:1"),
    ({"audit": "file.jsonl"}, "take `audit` out"),
    ({"state": "/var/lib/other"}, "take `state` out"),
    ({"tests": [{"request": f"GET https://{OTHER}", "expect": "deny"}]}, "the test fails"),
    ({"upstream": {"ca": "/absent.pem"}}, "upstream.ca")])
def test_a_bad_policy_is_never_taken_and_never_kept(node, holders, settings, cause):
    node.offer(OTHER, **settings)
    assert node.start(1, cause).wait() == 1
    node.offer()
    first = node.start(1)
    pod = holders("pod", "team")
    assert not is_failing(1)

    node.offer(OTHER, **settings)
    wait_for(lambda: cause in first.log and is_failing(1))
    second = node.start(2)
    assert cause in second.log and is_failing(2)
    assert (pod.request().status, pod.request(f"https://{OTHER}/").status) == (200, 403)

    node.offer(OTHER)
    wait_for(lambda: not is_failing(2))
    assert (pod.request().status, pod.request(f"https://{OTHER}/").status) == (403, 200)


def test_a_new_secret_file_must_be_there_but_a_deleted_one_holds_up_no_policy(node, holders):
    deleted, renamed = ({"key": {"file": f"{node.site.folder}/{name}"}} for name in ("deleted", "renamed"))
    node.offer(secrets=deleted)
    first = node.start(1)
    pod = holders("pod", "team")
    node.offer(OTHER, secrets=deleted)
    wait_for(lambda: pod.request(f"https://{OTHER}/").status == 200)

    node.offer(secrets=renamed)
    wait_for(lambda: "'key' cannot be read from" in first.log and is_failing(1))
    node.start(2)
    assert is_failing(2) and pod.request().status == 403
    node.site.write("renamed", "value")
    node.start(3)
    assert not is_failing(3) and pod.request().status == 200


def test_an_older_pod_stands_by_until_the_newer_one_leaves(node, holders):
    node.offer(drain="10s")
    old = node.start(1)
    pod = holders("pod", "team")
    new = node.start(2)
    wait_for(lambda: "standing by" in old.log)
    old.process.kill()
    old = node.start(1, "standing by")
    assert "taken over" not in new.log

    assert new.stop() == 0 and "taken over" in new.log
    assert pod.request().status == 200
    old.process.kill()


def test_a_replaced_proxy_outlasts_drain_and_sigterms_but_follows_the_policy(node, holders, origin):
    def stream(request, wire):
        wire.send(chunked_head().encode() + chunk(b"first"))
        streams.append(wire)

    streams = []
    origin.handle(stream)
    old = node.start(1)
    client = holders("pod", "team").begin()
    assert (client.head().status, client.chunk()) == (200, b"first")
    node.start(2)
    old.process.terminate()
    node.start(3)  # which takes longer than `drain`
    old.process.terminate()
    streams[0].send(chunk(b"second"))
    assert client.chunk() == b"second"

    node.offer(OTHER)
    assert old.wait() == 0
    assert client.is_closed() and "drain" not in old.log
