"""The chart on a real cluster: what it does to a node, and what upgrades, failures and uninstalling do to pods."""

import json
import re
import threading

import pytest
from support import chart
from support.cluster import container, eventually, manifest, pod_manifest
from support.control_plane import API_SERVER
from support.mocks import HOST, OTHER, PUBLIC_V4
from support.site import SECRET, output_of
from support.waiting import PATIENCE, wait_for
from support.wire import chunk, chunked_head, reply

pytestmark = pytest.mark.kubernetes

TEAM = "nodes-team"
POLICY = f"""drain: 2s
namespaces: [{TEAM}]
upstream: {{ ca: {chart.SECRETS}/ca.pem }}
secrets:
  key: {{ file: {chart.SECRETS}/key }}
allow:
  - {{ url: "https://{HOST}", secret: key }}
"""
WIDER = POLICY + f"  - https://{OTHER}\n"
HELLO = reply(b"hello", headers=["Connection: close"])
AUTHORITY = "sha256sum /etc/ssl/certs/ca-certificates.crt"


def footprint(cluster):
    """All that the chart could leave on the nodes."""
    listing = """find /opt /etc/containerd /usr/local -printf '%p %m %U %l\n' | sort; ls -A /etc /var/lib
                 ls -A /run | grep -e credproxy -e netpolicy; cat /etc/containerd/config.toml"""
    return {node.name: (output_of(node.run("sh", "-c", listing)), cluster.get("node", node.name)["metadata"]["labels"])
            for node in cluster.nodes}


def fetch(pod, host=HOST):
    return pod.shell(f"curl -sSf -m 20 https://{host}/").stdout


def goes_round_the_proxy(pod):
    """No rule allows plain HTTP to the origin's address, so only a pod that is not guarded gets its greeting."""
    return "hello" in output_of(pod.shell(f"curl -s -m 5 http://{PUBLIC_V4}/; true"))


def restarts_of(pod):
    return pod.read()["status"]["containerStatuses"][0]["restartCount"]


def suspend(cluster, daemon_set, is_suspended):
    selector = {"lab/no-node-has-this": "true" if is_suspended else None}
    cluster.kubectl("patch", "daemonset", daemon_set, "-n", chart.NAMESPACE, "-p",
                    json.dumps({"spec": {"template": {"spec": {"nodeSelector": selector}}}}))


class Release:
    def __init__(self, cluster, pki):
        self.cluster = cluster
        self.files = {"ca.pem": pki.ca.read_text(), "key": SECRET}
        self.values = {}

    def install(self, **values):
        self.values.update(values)
        chart.install(self.cluster, POLICY, self.files, **self.values)

    def offer(self, policy):
        self.cluster.kubectl("patch", "configmap", "credproxy", "-n", chart.NAMESPACE, "--field-manager=helm", "-p",
                             json.dumps({"data": {"policy.yaml": policy}}))

    def start_pod(self, name, node=None, **spec):
        return self.cluster.create(name, TEAM, node=node or self.cluster.nodes[0], runtimeClassName="credproxy", **spec)


@pytest.fixture(scope="module")
def before(cluster):
    """A pod has run on each node first, since containerd makes some of its own files only then.

    The second node has its settings spelt out in full, as after the usual `containerd config default`.
    """
    spelt_out = output_of(cluster.nodes[1].run("containerd", "config", "dump"))
    cluster.nodes[1].path("/etc/containerd/config.toml").write_text(spelt_out)
    cluster.namespace(TEAM)
    for pod in [cluster.create(f"first-{node.name}", TEAM, node=node) for node in cluster.nodes]:
        assert goes_round_the_proxy(pod.await_ready())
    return footprint(cluster)


@pytest.fixture(scope="module")
def release(cluster, pki, before):
    release = Release(cluster, pki)
    release.install()
    yield release
    cluster.kubectl("delete", "pods", "--all", "-n", TEAM)
    chart.uninstall(cluster)


@pytest.fixture(autouse=True)
def greeting(origin):
    """The proxies outlive a test, and a connection that they kept would record its requests for the wrong one."""
    origin.answer(lambda request: HELLO)


@pytest.fixture(scope="module")
def pod(release):
    return release.start_pod("guarded").await_ready()


def test_a_pod_is_guarded_and_its_request_gets_the_secret_and_an_audit_line(cluster, pod, origin):
    assert fetch(pod) == "hello"
    assert origin.only_request.header("authorization") == f"Bearer {SECRET}"
    assert not goes_round_the_proxy(pod)
    proxy = chart.proxy_on(cluster, cluster.nodes[0])
    eventually(lambda: any(line.get("pod") == "guarded" and HOST in line.get("url", "") for line in
                           (json.loads(text) for text in proxy.logs().splitlines() if text[0] == "{")))
    assert chart.metrics(cluster, proxy)["credproxy_allowed_total"] == 1
    assert "guarded" in cluster.kubectl("exec", "-n", chart.NAMESPACE, proxy.name, "--", "credproxy", "status")


def test_the_handler_works_in_a_configuration_that_is_spelt_out(cluster, release):
    other = release.start_pod("other", cluster.nodes[1]).await_ready()
    assert fetch(other) == "hello" and not goes_round_the_proxy(other)
    other.delete()


def test_the_wrapper_loads_nothing_of_the_nodes(cluster, pod):
    [holder] = output_of(cluster.nodes[0].run("pgrep", "netpolicy-hold")).split()
    mapped = [line.split()[-1] for line in cluster.nodes[0].path(f"/proc/{holder}/maps").read_text().splitlines()]
    assert any(path.endswith("/libc.so.6") for path in mapped)
    assert all(path.startswith("/opt/credproxy/") for path in mapped if path[0] == "/")


def test_nothing_that_stays_running_has_privilege(cluster, release):
    node = cluster.nodes[0]
    processes = output_of(node.run("pgrep", "^credproxy")).split()
    assert len(processes) == 3  # the keeper, the worker and the installer's idle process
    for process in processes:
        status = output_of(node.run("cat", f"/proc/{process}/status"))
        for line in ("Uid:\t65526\t", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"):
            assert line in status


def test_the_installers_token_can_change_only_its_label_on_its_own_node(cluster, release, pki):
    own, other = cluster.nodes
    [installer] = [pod for pod in chart.pods(cluster, "installer") if pod["spec"]["nodeName"] == own.name]
    token = cluster.kubectl("create", "token", "credproxy-installer", "-n", chart.NAMESPACE, "--bound-object-kind=Pod",
                            f"--bound-object-name={installer['metadata']['name']}")

    def patch(node, change):
        return own.run("curl", "-sS", "--fail-with-body", "--cacert", pki.ca, "--oauth2-bearer", token.strip(),
                       "-X", "PATCH", "-H", "Content-Type: application/merge-patch+json", "-d", json.dumps(change),
                       f"{API_SERVER}/api/v1/nodes/{node.name}?dryRun=All")

    unlabel = {"metadata": {"labels": {"credproxy/handler": None}}}
    output_of(patch(own, unlabel))
    assert "only its own node" in patch(other, unlabel).stdout
    for change in ({"metadata": {"labels": {"role": "trusted"}}}, {"spec": {"unschedulable": True}},
                   {"metadata": {"labels": {"kubernetes.io/os": None}}}, {"metadata": {"annotations": {"a": "b"}}}):
        assert "only the label" in patch(own, change).stdout


def with_container(**fields):
    return {"containers": [container(**fields)]}


REFUSED_PODS = [
    ({"runtimeClassName": None}, "runtimeClassName"),
    ({"hostNetwork": True}, "hostNetwork"),
    ({"hostPID": True}, "hostPID"),
    ({"hostIPC": True}, "hostIPC"),
    ({"volumes": [{"name": "v", "hostPath": {"path": "/opt"}}]}, "hostPath"),
    ({"volumes": [{"name": "v", "nfs": {"server": PUBLIC_V4, "path": "/"}}]}, "NFS"),
    (with_container(ports=[{"containerPort": 80, "hostPort": 8080}]), "hostPort"),
    (with_container(securityContext={"privileged": True}), "privileged"),
    (with_container(securityContext={"capabilities": {"add": ["NET_ADMIN"]}}), "capabilities"),
    (with_container(securityContext={"capabilities": {"add": ["all"]}}), "capabilities"),
    ({"initContainers": [container("init", securityContext={"capabilities": {"add": ["NET_RAW"]}})]}, "capabilities"),
    (with_container(livenessProbe={"httpGet": {"host": HOST, "port": 80}}), "probe or hook"),
    (with_container(lifecycle={"postStart": {"httpGet": {"host": HOST, "port": 80}}}), "probe or hook"),
]
REFUSED_SERVICES = [{"type": "NodePort"}, {"type": "LoadBalancer"}, {"externalIPs": ["10.20.0.11"]}]


def test_a_labelled_namespace_admits_only_guarded_pods_with_no_way_round(cluster, release):
    def admit(item):
        return cluster.try_apply(item, flags=["--dry-run=server"])

    def make_pod(namespace, spec):
        return pod_manifest("p", namespace, **{"runtimeClassName": "credproxy", **spec})

    def make_service(namespace, spec):
        return manifest("Service", "s", namespace, spec={"ports": [{"port": 80}], **spec})

    def debug(name, **context):
        patch = {"spec": {"ephemeralContainers": [container("debug", securityContext=context)]}}
        return cluster.try_kubectl("patch", "pod", name, "-n", strict, "--subresource=ephemeralcontainers",
                                   "--dry-run=server", "-p", json.dumps(patch))

    strict = cluster.namespace("nodes-strict")
    cluster.create("earlier", strict, schedulerName="none")
    cluster.namespace(strict, **{"credproxy/required": "true"})
    eventually(lambda: admit(make_pod(strict, {"runtimeClassName": None})).returncode)
    for make, spec, cause in [*((make_pod, *case) for case in REFUSED_PODS),
                              *((make_service, spec, "NodePort") for spec in REFUSED_SERVICES)]:
        output_of(admit(make(TEAM, spec)))
        assert cause in admit(make(strict, spec)).stderr.partition("denied request")[2], spec

    output_of(admit(make_service(strict, {})))
    cluster.create("plain", strict, schedulerName="none", runtimeClassName="credproxy", **with_container(
        ports=[{"containerPort": 80}], readinessProbe={"httpGet": {"port": 80}},
        securityContext={"capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}}))
    output_of(debug("plain"))
    assert "privileged container is refused" in debug("plain", privileged=True).stderr
    assert "runtimeClassName" in debug("earlier").stderr
    cluster.kubectl("label", "pod", "earlier", "-n", strict, "still=editable")
    cluster.kubectl("delete", "pods", "--all", "-n", strict)


def test_a_policy_is_taken_without_a_restart_and_a_bad_one_never(cluster, release, pod):
    node = cluster.nodes[0]
    proxy = chart.proxy_on(cluster, node)
    assert not fetch(pod, OTHER)
    release.offer(WIDER)
    eventually(lambda: fetch(pod, OTHER) == "hello")
    assert chart.metrics(cluster, proxy)["credproxy_reload_failing"] == 0

    for bad, cause in ((POLICY + "alow: []\n", "policy.yaml:8"),
                       (POLICY + f"tests: [{{ request: 'GET https://{OTHER}', expect: allow }}]\n", "the test fails")):
        release.offer(bad)
        eventually(lambda: cause in proxy.logs())
        eventually(lambda: chart.metrics(cluster, proxy)["credproxy_reload_failing"] == 1)
        assert fetch(pod, OTHER) == "hello"
    assert restarts_of(proxy) == 0

    output_of(node.run("pkill", "-KILL", "--full", "^credproxy serve-node"))
    eventually(lambda: restarts_of(proxy) == 1)
    eventually(lambda: fetch(pod, OTHER) == "hello")
    assert "the test fails" in proxy.logs()
    assert chart.metrics(cluster, proxy)["credproxy_reload_failing"] == 1

    release.offer(POLICY)
    eventually(lambda: not fetch(pod, OTHER))
    assert fetch(pod) == "hello"
    eventually(lambda: chart.metrics(cluster, proxy)["credproxy_reload_failing"] == 0)


def test_a_rolling_upgrade_fails_no_request_and_opens_nothing(request, cluster, release, pod, origin):
    """The stream stays open until the old pod has been told to stop, and a second upgrade is over too."""
    upgraded = threading.Event()
    request.addfinalizer(upgraded.set)

    def answer(request, wire):
        wire.finish(request)
        if request.target != "/stream":
            return wire.send(HELLO)
        wire.send(chunked_head().encode() + chunk(b"first\n"))
        upgraded.wait(PATIENCE)
        wire.send(chunk(b"last\n") + chunk(b""))
        return True

    origin.handle(answer)
    node = cluster.nodes[0]
    old, containerd, authority = chart.proxy_on(cluster, node), node.pid_of("containerd"), pod.shell(AUTHORITY).stdout
    restarts = restarts_of(old)
    output_of(pod.shell(f"""cd /tmp; (curl -sSN https://{HOST}/stream; echo ended $?) > stream 2>&1 &
        (for i in $(seq 3000); do
             [ -e stop ] && break
             curl -sSf -m 60 -w '\\n' https://{HOST}/
             curl -s -m 60 http://{PUBLIC_V4}/round > /dev/null
             sleep 0.05
         done; echo ended) > results 2>&1 &"""))
    eventually(lambda: pod.shell("cat /tmp/stream").stdout == "first\n")

    release.install(podAnnotations={"upgrade": "1"})
    assert "deletionTimestamp" in old.read()["metadata"]
    release.install(podAnnotations={"upgrade": "2"}, env={"UPGRADE": 2})  # this replaces the installers too
    assert restarts_of(old) == restarts
    upgraded.set()

    eventually(lambda: "ended" in pod.shell("touch /tmp/stop; cat /tmp/results").stdout)
    assert set(pod.shell("cat /tmp/results").stdout.splitlines()) == {"hello", "ended"}
    eventually(lambda: "ended" in pod.shell("cat /tmp/stream").stdout)
    assert pod.shell("cat /tmp/stream").stdout == "first\nlast\nended 0\n"
    assert all(request.header("authorization") == f"Bearer {SECRET}" for request in origin.requests)
    eventually(lambda: len(chart.pods(cluster)) == len(cluster.nodes))
    assert node.pid_of("containerd") == containerd
    later = release.start_pod("later").await_ready()
    assert (fetch(later), later.shell(AUTHORITY).stdout) == ("hello", authority)
    later.delete()


def test_an_upgrade_that_cannot_work_leaves_the_old_proxy_serving(cluster, release, pod):
    moved = cluster.try_helm("upgrade", "credproxy", chart.CHART, "-n", chart.NAMESPACE, "--set=paths.data=/opt/other")
    assert "uninstall it before you change these paths" in moved.stderr
    serving = {each["metadata"]["name"] for each in chart.pods(cluster)}
    cluster.kubectl("set", "env", "daemonset/credproxy", "-n", chart.NAMESPACE, "SSL_CERT_FILE=/dev/zero")
    eventually(lambda: any(status["restartCount"] for each in chart.pods(cluster)
                           for status in each["status"].get("containerStatuses", [])))
    assert fetch(pod) == "hello"
    cluster.kubectl("set", "env", "daemonset/credproxy", "-n", chart.NAMESPACE, "SSL_CERT_FILE-")
    eventually(lambda: {each["metadata"]["name"] for each in chart.pods(cluster)} == serving)
    assert fetch(pod) == "hello"


def test_deleting_the_charts_pods_uninstalls_nothing(cluster, release, pod):
    installed = footprint(cluster)
    cluster.kubectl("delete", "pods", "--all", "-n", chart.NAMESPACE)
    chart.await_ready(cluster)
    assert footprint(cluster) == installed
    eventually(lambda: fetch(pod) == "hello")


def test_while_containerd_is_down_requests_go_on_and_none_misses_the_log(request, cluster, pod, origin):
    """Their lines are more than the usual pipes hold."""
    node, count = cluster.nodes[0], 600
    is_down = threading.Event()
    origin.answer(lambda request: is_down.wait(PATIENCE) and HELLO)
    output_of(pod.shell(f"curl -sS 'https://{HOST}/outage/[1-{count}]' > /dev/null 2>&1 &"))
    request.addfinalizer(lambda: node.run("systemctl", "start", "containerd"))
    node.path("/etc/units/containerd.stopped").touch()
    output_of(node.run("kill", "-KILL", node.pid_of("containerd")))
    is_down.set()
    wait_for(lambda: len(origin.requests) == count, PATIENCE)
    output_of(node.run("systemctl", "start", "containerd"))

    def logged():
        log = cluster.try_kubectl("logs", "-n", chart.NAMESPACE, chart.proxy_on(cluster, node).name).stdout
        return set(re.findall(r"/outage/(\d+)", log))

    eventually(lambda: len(logged()) == count)
    eventually(lambda: fetch(pod) == "hello")


def test_with_no_proxy_a_pod_reaches_nothing_and_none_starts(cluster, release, pod, origin):
    node = cluster.nodes[0]
    suspend(cluster, "credproxy", True)
    eventually(lambda: not chart.pods(cluster))
    origin.connections.clear()
    waiting = release.start_pod("waiting")
    eventually(lambda: "control.sock" in waiting.events())
    node.kill("containerd")
    eventually(lambda: pod.shell("true").returncode == 0)
    assert not fetch(pod) and not goes_round_the_proxy(pod) and not origin.connections
    assert waiting.read()["status"]["phase"] == "Pending"
    cluster.kubectl("delete", "pod", "waiting", "-n", TEAM, "--wait=false")

    suspend(cluster, "credproxy", False)
    chart.await_ready(cluster)
    eventually(lambda: fetch(pod) == "hello")


EAGER = with_container(script=f"curl -s -m 5 http://{PUBLIC_V4}/round; curl -s https://{HOST}/started; sleep 86400")


def starts(origin):
    """How often an eager pod has started. Its first request must never arrive."""
    assert {request.target for request in origin.requests} <= {"/started"}
    return len(origin.requests)


def test_a_pod_waits_for_a_new_nodes_handler_and_a_restarted_nodes_proxy(request, cluster, release, origin):
    """The second class lacks the first one's selector, so its pod is on the node before the handler is."""
    cluster.apply(manifest("RuntimeClass", "anywhere", version="node.k8s.io/v1", handler="credproxy"))
    request.addfinalizer(lambda: cluster.kubectl("delete", "runtimeclass", "anywhere"))
    suspend(cluster, "credproxy-installer", True)
    node = cluster.add_node()
    request.addfinalizer(lambda: cluster.remove_node(node))
    scheduled = release.start_pod("scheduled", node, **EAGER)
    early = cluster.create("early", TEAM, node=node, runtimeClassName="anywhere", **EAGER)
    eventually(lambda: "didn't match Pod's node affinity" in scheduled.events() and "no runtime for" in early.events())
    assert starts(origin) == 0

    suspend(cluster, "credproxy-installer", False)
    wait_for(lambda: starts(origin) == 2, PATIENCE)
    authority = output_of(scheduled.await_ready().shell(AUTHORITY))
    node.restart()
    wait_for(lambda: starts(origin) == 4, PATIENCE)
    eventually(lambda: scheduled.shell(AUTHORITY).stdout == authority)


def test_uninstalling_restores_each_node_and_cuts_off_the_pods_that_remain(cluster, release, before, pod, origin):
    """The idle node has left the chart's selector by then."""
    busy, idle = (node.name for node in cluster.nodes)
    cluster.helm("upgrade", "credproxy", chart.CHART, "-n", chart.NAMESPACE, "--reuse-values", "--force-conflicts",
                 f"--set=nodeSelector.kubernetes\\.io/hostname={busy}")
    eventually(lambda: len(chart.pods(cluster, "installer")) == 1)
    assert fetch(pod) == "hello"
    assert footprint(cluster)[idle] != before[idle]
    chart.uninstall(cluster)
    assert footprint(cluster)[idle] == before[idle]
    assert not cluster.list("runtimeclasses,validatingadmissionpolicies")

    origin.reset()
    assert not fetch(pod) and not goes_round_the_proxy(pod) and not origin.connections
    pod.delete()
    eventually(lambda: footprint(cluster)[busy] == before[busy])
    assert goes_round_the_proxy(cluster.run("afterwards", TEAM))
