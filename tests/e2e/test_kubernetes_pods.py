"""Pods of the class `credproxy`, on a real cluster of two nodes with the chart installed by Helm."""

import json
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import chart
from support.cluster import IMAGE, Pod, container, eventually, manifest, pod_manifest
from support.control_plane import API_SERVICE, COREDNS
from support.fleet import LEASE_PATH, LOGIN_PATH, installed_fleet
from support.images import BUILD
from support.mocks import HOST, OTHER, PUBLIC_V4
from support.site import MASK, SECRET, output_of
from support.wire import reply

pytestmark = pytest.mark.kubernetes

GUARDED = {"runtimeClassName": "credproxy"}
CURL = "curl -sSf --max-time 60"
OTHER_SECRET = "sk-other-team"
OPEN_PORT, CLOSED_PORT, ONE_NODE_PORT = 8080, 8081, 8082
NODE_PORT = 10256  # kube-proxy's health
LOOK_ALIKE = "169.254.77.7"  # the lab's own, in the blocked range of most metadata services
NET_ADMIN, NET_RAW, SYS_ADMIN = 12, 13, 21
SERVE = f"""echo served > /tmp/index.html
            for port in {OPEN_PORT} {CLOSED_PORT} {ONE_NODE_PORT}; do httpd -p $port -h /tmp; done
            echo listening; exec sleep 86400"""
SERVER = container(script=SERVE, readinessProbe={"tcpSocket": {"port": ONE_NODE_PORT}, "periodSeconds": 1})


def fetch(pod, url, container=None):
    return output_of(pod.shell(f"{CURL} {url}", container))


def is_refused(pod, url):
    """By curl's codes for a name, a connection, an HTTP status, a handshake, and a connection that ends unanswered."""
    return pod.shell(f"{CURL} -k {url}").returncode in (6, 7, 22, 35, 52, 56)


def credentials(origin):
    """For each path, what came with it."""
    return {request.target: request.header("Authorization") for request in origin.requests}


def value_sent(pod, origin):
    fetch(pod, f"https://{HOST}/")
    return credentials(origin)["/"].removeprefix("Bearer ")


def expose(pod, name, **spec):
    """Returns the Service, which has the server's ports."""
    pod.cluster.apply(manifest("Service", name, pod.namespace, spec={
        "selector": {"app": pod.name}, **spec,
        "ports": [{"name": f"port{port}", "port": port} for port in (OPEN_PORT, CLOSED_PORT, ONE_NODE_PORT)]}))
    return pod.cluster.get("service", name, pod.namespace)


def await_served(pod, url):
    """kube-proxy learns of a Service a moment after the API server has it."""
    eventually(lambda: pod.shell(f"curl -sf --max-time 2 {url}").stdout == "served\n")


def answer(origin, make_body):
    """The proxies outlive a test, and a connection that they kept would record its requests for the wrong one."""
    origin.answer(lambda request: reply(make_body(request).encode(), headers=["Connection: close"]))


@pytest.fixture(autouse=True)
def greeting(origin):
    answer(origin, lambda request: "hello")


@pytest.fixture(scope="module")
def unguarded(cluster):
    """A server on each node. The second is behind the Services `named` and `unnamed`."""
    cluster.namespace("plain")
    pods = [cluster.create(f"plain-{node.name}", "plain", node=node, containers=[SERVER]) for node in cluster.nodes]
    for name in ("named", "unnamed"):
        expose(pods[1], name)
    yield [pod.await_ready() for pod in pods]
    cluster.kubectl("delete", "namespace", "plain", "--wait=false")


@pytest.fixture(scope="module")
def fleet(cluster, vault, unguarded):
    subprocess.run(["ip", "address", "replace", f"{LOOK_ALIKE}/32", "dev", "lo"], check=True)
    api = {"url": f"https://{HOST}", "secret": "api", "placeholder": "API_KEY"}
    inside = [f"http://named.plain.svc.cluster.local:{OPEN_PORT}", f"http://{unguarded[0].address}:{OPEN_PORT}",
              f"http://{cluster.nodes[0].address}:{NODE_PORT}", "https://kubernetes.default.svc.cluster.local/version",
              f"http://*.team-a.svc.cluster.local:{OPEN_PORT}", f"http://*.team-a.svc.cluster.local:{CLOSED_PORT}"]
    profiles = {
        "a": {"namespaces": ["team-a", "required"], "allow": [api],
              "inbound": [OPEN_PORT, {"port": ONE_NODE_PORT, "from": cluster.nodes[1].pods}]},
        "b": {"namespaces": ["team-b", "exposed"], "allow": [{"url": f"https://{OTHER}", "secret": "other"}]},
        "inside": {"namespaces": ["insiders"], "allow": [
            f"http://{LOOK_ALIKE}", *({"url": url, "addresses": ["10.0.0.0/8"]} for url in inside)]},
        "rotating": {"namespaces": ["rotating"], "allow": [{**api, "secret": "rotating"}]},
        "leased": {"namespaces": ["leased"], "allow": [{**api, "secret": "leased"}], "inbound": [8888]}}
    with installed_fleet(cluster, profiles, api=SECRET, other=OTHER_SECRET, rotating="sk-before") as installed:
        yield installed


@pytest.fixture(scope="module")
def agent(cluster, fleet):
    """A server in team-a, on the first node."""
    return cluster.run("agent", "team-a", node=cluster.nodes[0], containers=[SERVER], **GUARDED)


@pytest.fixture(scope="module")
def insider(cluster, fleet):
    """Its rules name things in the cluster."""
    return cluster.run("insider", "insiders", node=cluster.nodes[0], **GUARDED)


def test_a_pod_calls_an_api_with_a_credential_that_it_never_holds(agent, origin):
    answer(origin, lambda request: request.header("Authorization"))
    assert fetch(agent, f'-H "Authorization: Bearer ${{API_KEY:?}}" https://{HOST}/') == f"Bearer {MASK}"
    assert credentials(origin) == {"/": f"Bearer {SECRET}"}
    everything = agent.shell("""env; cat /proc/[0-9]*/environ
        find / -path /proc -prune -o -path /sys -prune -o -type f -print |
            grep -vE '^(/usr)?/(bin|lib)' | xargs cat | strings""").stdout
    assert "API_KEY=" in everything and "BEGIN CERTIFICATE" in everything
    assert SECRET not in everything + json.dumps(agent.read()) and "PRIVATE KEY" not in everything
    assert agent.shell(f"ls {chart.SECRETS}").returncode == 1


def test_the_clients_of_an_unchanged_debian_image_trust_the_proxy(cluster, fleet, origin):
    if not (BUILD / "debian-image/index.json").exists():
        pytest.skip("scripts/make-test-image has not made the Debian image")
    cluster.load_image("lab.test/debian:1", BUILD / "debian-image")
    pod = cluster.run("debian", "team-a", containers=[container(image="lab.test/debian:1")], **GUARDED)
    output_of(pod.shell(f"""{CURL} https://{HOST}/curl && node -e 'fetch("https://{HOST}/node")' &&
        python3 -c 'import urllib.request; urllib.request.urlopen("https://{HOST}/python")'"""))
    assert credentials(origin) == {f"/{client}": f"Bearer {SECRET}" for client in ("curl", "node", "python")}


def test_a_pod_gets_no_sidecar_volume_or_capability(agent, unguarded):
    def shape(pod):
        spec = pod.read()["spec"]
        return len(spec["containers"]), spec.get("initContainers"), len(spec["volumes"])

    def capabilities(pod):
        """Of its first process, and of one that comes by `kubectl exec`."""
        return [int(mask, 16) for mask in output_of(
            pod.shell("awk '/^CapBnd/ { print $2 }' /proc/1/status /proc/self/status")).split()]

    assert shape(agent) == shape(unguarded[0])
    assert set(output_of(agent.shell("cat /proc/[0-9]*/comm")).split()) <= {"sleep", "httpd", "sh", "cat"}
    usual = capabilities(unguarded[0])[0]
    assert usual & 1 << NET_RAW and not usual & (1 << NET_ADMIN | 1 << SYS_ADMIN)
    assert capabilities(agent) == [usual & ~(1 << NET_RAW)] * 2


@pytest.mark.parametrize("url", [f"https://{OTHER}/", f"http://{PUBLIC_V4}/"])
def test_what_no_rule_allows_is_refused(agent, unguarded, origin, url):
    assert fetch(unguarded[0], f"-k {url}") == "hello"
    assert is_refused(agent, url) and len(origin.connections) == 1


def test_no_rule_opens_the_range_of_metadata_services(insider, unguarded, origin):
    assert fetch(unguarded[0], f"http://{LOOK_ALIKE}/") == "hello"
    assert is_refused(insider, f"http://{LOOK_ALIKE}/") and origin.connections == [LOOK_ALIKE]


def test_every_container_of_a_pod_is_in_its_one_sandbox(cluster, fleet, origin):
    def calls(name):
        return f"{CURL} https://{HOST}/{name} && ! {CURL} -k https://{OTHER}/{name}"

    restarts = f"if [ -e /shared/ran ]; then {calls('restarted')} && exec sleep 86400; fi; touch /shared/ran"
    pod = cluster.run(
        "several", "team-a", **GUARDED, volumes=[{"name": "shared", "emptyDir": {}}],
        initContainers=[container("init", calls("init")),
                        container("sidecar", f"{calls('sidecar')} && exec sleep 86400", restartPolicy="Always")],
        containers=[container("first", f"{calls('first')} && exec httpd -f -p 80 -h /etc"),
                    container("second", restarts, volumeMounts=[{"name": "shared", "mountPath": "/shared"}])])
    cluster.kubectl("debug", "-n", "team-a", "several", f"--image={IMAGE}", "--target=first", "--profile=general",
                    "--", "sh", "-c", calls("debugger"))
    names = ("init", "sidecar", "first", "restarted", "debugger")
    eventually(lambda: len(origin.requests) >= len(names))
    [debugger] = eventually(lambda: [status["state"]["terminated"] for status in pod.read()["status"].get(
        "ephemeralContainerStatuses", []) if "terminated" in status["state"]])
    assert debugger["exitCode"] == 0
    assert credentials(origin) == {f"/{name}": f"Bearer {SECRET}" for name in names}
    assert "root:" in fetch(pod, "http://localhost/passwd", "second")
    state = pod.read()
    assert [status["restartCount"] for status in state["status"]["containerStatuses"]] == [0, 1]
    assert {line["sandbox"] for line in fleet.audit(pod="several", decision="allow")} == {state["metadata"]["uid"]}
    assert len(fleet.audit(pod="several", event="start")) == 1


@pytest.mark.parametrize("name, spec, reason", [
    ("host-network", {"hostNetwork": True}, "the host's network is refused"),
    ("host-processes", {"hostPID": True}, "sharing the processes of the host"),
    ("privileged", {"securityContext": {"privileged": True}}, "a privileged container is refused"),
    ("net-admin", {"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}}, "NET_ADMIN is refused"),
    ("node-folder", {"volumeMounts": [{"name": "node", "mountPath": "/node"}]}, "mounting /run would let"),
    ("other-pods", {"volumeMounts": [{"name": "pods", "mountPath": "/pods"}]}, "other pods' volumes")])
def test_a_pod_that_could_leave_its_sandbox_does_not_start_and_says_why(cluster, fleet, origin, name, spec, reason):
    is_for_pod = name.startswith("host")
    pod = cluster.create(name, "team-a", **GUARDED, **(spec if is_for_pod else {}),
                         volumes=[{"name": "node", "hostPath": {"path": "/run"}},
                                  {"name": "pods", "hostPath": {"path": "/var/lib/kubelet/pods"}}],
                         containers=[container(script=f"{CURL} -k https://{HOST}/", **({} if is_for_pod else spec))])
    eventually(lambda: reason in pod.events())
    pod.delete()
    assert not origin.connections


def test_the_namespace_chooses_the_profile_and_the_pod_has_no_say(cluster, fleet, agent, origin):
    claims = {"io.kubernetes.cri.sandbox-namespace": "team-a", "io.kubernetes.pod.namespace": "team-a",
              "io.kubernetes.cri.sandbox-name": "agent", "credproxy/profile": "a", "profile": "a"}
    variables = [{"name": name, "value": "a"} for name in ("CREDPROXY_PROFILE", "NETPOLICY_PROFILE")]
    pod = cluster.run("claimant", "team-b", **GUARDED, metadata={"annotations": claims, "labels": claims},
                      containers=[container(env=variables)])
    assert fetch(agent, f"https://{HOST}/a") == fetch(pod, f"https://{OTHER}/b") == "hello"
    assert is_refused(pod, f"https://{HOST}/b") and is_refused(agent, f"https://{OTHER}/a")
    assert credentials(origin) == {"/a": f"Bearer {SECRET}", "/b": f"Bearer {OTHER_SECRET}"}
    assert {(line["namespace"], line["pod"]) for line in fleet.audit(sandbox=pod.read()["metadata"]["uid"])} == {
        ("team-b", "claimant")}


def test_a_pod_in_an_unbound_namespace_does_not_start(cluster, fleet, origin):
    pod = cluster.create("stray", "plain", **GUARDED, containers=[container(script=f"{CURL} -k https://{HOST}/")])
    eventually(lambda: re.search(r"namespace\W+plain", pod.events()))
    assert pod.read()["status"]["phase"] == "Pending" and not origin.connections
    pod.delete()


def test_the_class_is_compulsory_in_a_labelled_namespace(cluster, fleet):
    def try_pod(**spec):
        return cluster.try_apply(pod_manifest("admitted", "required", **spec), flags=["--dry-run=server"])

    cluster.apply(manifest("RuntimeClass", "usual", version="node.k8s.io/v1", handler="runc"))
    assert try_pod().returncode == try_pod(runtimeClassName="usual").returncode == 0
    cluster.namespace("required", **{"credproxy/required": "true"})
    eventually(lambda: try_pod().returncode != 0)
    for refusal in (try_pod(), try_pod(runtimeClassName="usual")):
        assert refusal.returncode == 1 and "runtimeClassName" in refusal.stderr
    assert fetch(cluster.run("admitted", "required", **GUARDED), f"https://{HOST}/") == "hello"


def test_a_rotated_secret_reaches_a_running_pods_requests(cluster, fleet, origin):
    pod = cluster.run("agent", "rotating", **GUARDED)
    assert value_sent(pod, origin) == "sk-before"
    fleet.set_keys(rotating="sk-after\n")
    eventually(lambda: value_sent(pod, origin) == "sk-after")
    answer(origin, lambda request: "sk-before sk-after")
    assert fetch(pod, f"https://{HOST}/") == "********* ********"
    assert not any(status["restartCount"] for proxy in chart.pods(cluster)
                   for status in proxy["status"]["containerStatuses"])


def test_each_pod_has_its_own_lease_from_vault_until_it_ends(cluster, fleet, vault, origin):
    kept, deleted, finished = pods = [
        cluster.create(name, "leased", node=cluster.nodes[0], restartPolicy="Never", **GUARDED,
                       containers=[container(script="until [ -e /tmp/done ]; do sleep 0.2; done")])
        for name in ("kept", "deleted", "finished")]
    values = [value_sent(pod.await_ready(), origin) for pod in pods]
    assert [value_sent(pod, origin) for pod in pods] == values
    assert set(values) == fleet.leases and len(fleet.leases) == 3 and vault.count(LOGIN_PATH) >= 1
    deleted.delete()
    finished.shell("touch /tmp/done")
    eventually(lambda: fleet.leases == {values[0]})
    assert value_sent(kept, origin) == values[0]
    kept.delete()
    eventually(lambda: not fleet.leases)
    assert not any(value in fleet.output() for value in values)


def test_a_pod_whose_first_container_is_killed_comes_back_guarded(cluster, fleet, origin):
    node = cluster.nodes[1]
    pod = cluster.run("rebuilt", "team-a", node=node, **GUARDED)
    address = pod.address
    [first] = output_of(node.run("ctr", "-n", "k8s.io", "containers", "list", "-q", ",".join([
        'labels."io.kubernetes.pod.name"==rebuilt', 'labels."io.cri-containerd.kind"==sandbox']))).split()
    output_of(node.run("ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", first))
    eventually(lambda: pod.read()["status"].get("podIP", address) != address and pod.shell("true").returncode == 0)
    assert fetch(pod, f"https://{HOST}/") == "hello" and is_refused(pod, f"http://{PUBLIC_V4}/")
    assert credentials(origin) == {"/": f"Bearer {SECRET}"}
    assert [line["event"] for line in fleet.audit(pod="rebuilt") if "event" in line] == ["start", "end", "start"]


def test_a_pod_can_still_call_out_as_it_shuts_down(cluster, fleet, origin):
    script = f"trap '{CURL} https://{HOST}/terminated; exit' TERM; touch /tmp/ready; sleep 86400 & wait"
    hooks = {stage: {"exec": {"command": [*CURL.split(), f"https://{HOST}/{stage}"]}}
             for stage in ("postStart", "preStop")}
    pod = cluster.run("leaving", "team-a", **GUARDED, terminationGracePeriodSeconds=120, containers=[container(
        script=script, lifecycle=hooks,
        readinessProbe={"exec": {"command": ["cat", "/tmp/ready"]}, "periodSeconds": 1, "timeoutSeconds": 30})])
    pod.delete()
    assert credentials(origin) == {f"/{stage}": f"Bearer {SECRET}" for stage in (*hooks, "terminated")}


def test_the_kubelets_probes_reach_ports_that_the_policy_does_not_open(cluster, fleet):
    def probed(name, port, **probe):
        script = f"touch /tmp/well; httpd -p {port} -h /tmp; exec sleep 86400"
        return container(name, script, readinessProbe={**probe, "periodSeconds": 1, "timeoutSeconds": 30})

    pod = cluster.run("probed", "team-b", **GUARDED, containers=[
        probed("http", 81, httpGet={"path": "/well", "port": 81}), probed("tcp", 82, tcpSocket={"port": 82}),
        probed("exec", 83, exec={"command": ["cat", "/tmp/well"]})])
    for name, harm in (("http", "rm /tmp/well"), ("tcp", "killall httpd"), ("exec", "rm /tmp/well")):
        output_of(pod.shell(harm, name))
    eventually(lambda: not any(status["ready"] for status in pod.read()["status"]["containerStatuses"]))
    assert not fleet.audit(pod="probed", decision="deny")
    pod.delete()


def test_exec_logs_and_port_forward_work(cluster, agent):
    result = cluster.try_kubectl("exec", "-i", "-n", "team-a", "agent", "--", "sh", "-c", "cat; exit 3", input="in\n")
    assert (result.returncode, result.stdout) == (3, "in\n")
    assert agent.logs() == "listening\n"
    with subprocess.Popen(["kubectl", "port-forward", "-n", "team-a", "agent", f":{CLOSED_PORT}"], text=True,
                          env=cluster.environment, stdout=subprocess.PIPE) as forwarder:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", forwarder.stdout.readline())[0]
            assert output_of(cluster.call(*CURL.split(), f"http://{address}/")) == "served\n"
        finally:
            forwarder.terminate()


@pytest.mark.parametrize("target", ["pod", "service", "node", "api server"])
def test_the_cluster_is_reached_only_by_a_rule(cluster, agent, insider, unguarded, target):
    named, *unnamed = {
        "pod": [f"http://{pod.address}:{OPEN_PORT}/" for pod in unguarded],
        "service": [f"http://{host}:{OPEN_PORT}/" for host in (
            "named.plain.svc.cluster.local", "unnamed.plain.svc.cluster.local",
            cluster.get("service", "unnamed", "plain")["spec"]["clusterIP"])],
        "node": [f"http://{node.address}:{NODE_PORT}/livez" for node in cluster.nodes],
        "api server": ["https://kubernetes.default.svc.cluster.local/version",
                       "https://kubernetes.default.svc.cluster.local/livez", f"https://{API_SERVICE}/version"]}[target]
    for url in (named, *unnamed):
        eventually(lambda: unguarded[0].shell(f"{CURL} -k {url}").returncode == 0)
        assert is_refused(agent, url)
    assert fetch(insider, named)
    assert all(is_refused(insider, url) for url in unnamed)


def test_the_clusters_name_server_is_out_of_reach(agent, unguarded):
    look_up = f"nslookup -type=a named.plain.svc.cluster.local {COREDNS}"
    assert "Address: 10.96." in unguarded[0].shell(look_up).stdout
    assert "NXDOMAIN" in agent.shell(look_up).stdout


@pytest.mark.parametrize("caller", [0, 1], ids=["same node", "other node"])
@pytest.mark.parametrize("way", ["address", "service"])
def test_other_pods_come_in_only_where_inbound_says(agent, unguarded, caller, way):
    def host_of(pod):
        return pod.address if way == "address" else expose(pod, pod.name)["spec"]["clusterIP"]

    client, open_to_all, guarded = unguarded[caller], host_of(unguarded[1 - caller]), host_of(agent)
    await_served(client, f"http://{open_to_all}:{CLOSED_PORT}/")
    await_served(client, f"http://{guarded}:{OPEN_PORT}/")
    assert is_refused(client, f"http://{guarded}:{CLOSED_PORT}/")
    assert is_refused(client, f"http://{guarded}:{ONE_NODE_PORT}/") == (caller == 0)


def test_a_labelled_namespace_refuses_node_ports_since_they_come_in_as_probes_do(cluster, fleet):
    def try_node_port():
        service = manifest("Service", "outer", "exposed", spec={"type": "NodePort", "ports": [{"port": CLOSED_PORT}]})
        return cluster.try_apply(service, flags=["--dry-run=server"])

    pod = cluster.run("server", "exposed", node=cluster.nodes[0], containers=[SERVER], **GUARDED)
    port = next(port["nodePort"] for port in expose(pod, "earlier", type="NodePort")["spec"]["ports"]
                if port["port"] == CLOSED_PORT)
    eventually(lambda: cluster.call(*CURL.split(), f"http://{cluster.nodes[0].address}:{port}/").stdout == "served\n")
    assert try_node_port().returncode == 0
    cluster.namespace("exposed", **{"credproxy/required": "true"})
    eventually(lambda: "NodePort, LoadBalancer and externalIPs are refused" in try_node_port().stderr)


def test_between_guarded_pods_both_the_rule_and_inbound_must_allow(agent, insider):
    expose(agent, "agent")
    await_served(insider, f"http://agent.team-a.svc.cluster.local:{OPEN_PORT}/")
    assert is_refused(insider, f"http://agent.team-a.svc.cluster.local:{CLOSED_PORT}/")


def test_search_suffixes_fill_no_log(cluster, fleet, unguarded):
    def suffixed_queries():
        return (cluster.folder / "coredns.log").read_text().count(f"{OTHER}.svc.cluster.local")

    fetch(unguarded[0], f"-k https://{OTHER}/")
    before = eventually(suffixed_queries)
    pod = cluster.run("searcher", "team-b", **GUARDED, dnsConfig={"searches": ["corp.test"]})
    assert fetch(pod, f"https://{OTHER}/") == "hello" and is_refused(pod, "https://unknown.example.test/")
    eventually(lambda: fleet.audit(pod="searcher", decision="deny"))
    assert {line["url"] for line in fleet.audit(pod="searcher") if "url" in line} == {
        f"https://{OTHER}/", "dns:unknown.example.test"}
    assert suffixed_queries() == before


def test_audit_lines_are_in_the_log_of_the_nodes_proxy_with_namespace_and_pod(cluster, fleet):
    pod = cluster.run("audited", "team-a", node=cluster.nodes[1], **GUARDED)
    sandbox = pod.read()["metadata"]["uid"]
    assert fetch(pod, f"https://{HOST}/audited") == "hello" and is_refused(pod, f"http://{PUBLIC_V4}/")
    pod.delete()
    eventually(lambda: fleet.audit(sandbox=sandbox, event="end"))
    lines = fleet.audit(cluster.nodes[1], namespace="team-a", pod="audited", sandbox=sandbox)
    assert [line.get("event") or (line["decision"], line["url"], line["secret"]) for line in lines] == [
        "start", ("allow", f"https://{HOST}/audited", "api"), ("deny", f"http://{PUBLIC_V4}/", None), "end"]
    assert not fleet.audit(cluster.nodes[0], pod="audited")


def test_a_pod_that_meets_the_restricted_standard_works(cluster, fleet, origin):
    cluster.namespace("required", **{"pod-security.kubernetes.io/enforce": "restricted"})
    assert "violates PodSecurity" in cluster.try_apply(pod_manifest("lax", "required", **GUARDED)).stderr
    pod = cluster.run(
        "restricted", "required", **GUARDED,
        securityContext={"runAsNonRoot": True, "runAsUser": 4321, "seccompProfile": {"type": "RuntimeDefault"}},
        containers=[container(securityContext={"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True,
                                               "capabilities": {"drop": ["ALL"]}})])
    assert fetch(pod, f"https://{HOST}/") == "hello" and is_refused(pod, f"https://{OTHER}/")
    assert credentials(origin) == {"/": f"Bearer {SECRET}"}
    assert "Read-only file system" in pod.shell("touch /tmp/new").stderr


def test_volumes_are_as_the_pod_asks_also_among_our_files(cluster, fleet):
    cluster.apply(manifest("ConfigMap", "settings", "team-a", data={"tool.conf": "set\n", "corp.pem": "ours\n"}))
    pod = cluster.run("mounting", "team-a", **GUARDED, volumes=[
        {"name": "settings", "configMap": {"name": "settings"}}, {"name": "scratch", "emptyDir": {}},
        {"name": "projected", "projected": {"sources": [
            {"configMap": {"name": "settings"}}, {"serviceAccountToken": {"path": "token", "audience": "tool"}},
            {"downwardAPI": {"items": [{"path": "name", "fieldRef": {"fieldPath": "metadata.name"}}]}}]}}],
        containers=[container(volumeMounts=[
            {"name": "settings", "mountPath": "/etc/tool.conf", "subPath": "tool.conf"},
            {"name": "settings", "mountPath": "/etc/ssl/certs/corp.pem", "subPath": "corp.pem"},
            {"name": "scratch", "mountPath": "/work", "subPath": "part"}, {"name": "scratch", "mountPath": "/run"},
            {"name": "projected", "mountPath": "/projected"}])])
    assert output_of(pod.shell("""echo written > /work/file; test -s /projected/token &&
        cat /etc/tool.conf /etc/ssl/certs/corp.pem /run/part/file /projected/name""")) == "set\nours\nwritten\nmounting"
    assert fetch(pod, f"https://{HOST}/") == "hello"


def test_a_pod_may_share_its_processes_among_its_containers(cluster, fleet):
    pod = cluster.run("sharing", "team-a", shareProcessNamespace=True, **GUARDED)
    assert fetch(pod, f"https://{HOST}/") == "hello" and is_refused(pod, f"https://{OTHER}/")


def test_fifty_warm_pods_each_get_their_own_lease_at_first_use_and_leave_nothing(cluster, fleet, vault, origin,
                                                                                 unguarded):
    def holders():
        return sum(len(node.run("pgrep", "netpolicy-hold").stdout.split()) for node in cluster.nodes)

    def use(name):
        return output_of(Pod(cluster, name, "leased").shell(
            f"{CURL} https://{HOST}/{name} && ! {CURL} -k https://{OTHER}/{name}"))

    held, reads = holders(), vault.count(LEASE_PATH)
    pods = fleet.start_pool("leased")
    names = [pod["metadata"]["name"] for pod in pods]
    spread = Counter(pod["spec"]["nodeName"] for pod in pods)
    assert len(pods) == 50 and len(spread) == 2 and holders() == held + 50
    assert vault.count(LEASE_PATH) == reads and not fleet.leases

    cluster.kubectl("label", "pods", "-n", "leased", "-l", "app=agent", "agents.x-k8s.io/claim-uid=claimed")
    output_of(Pod(cluster, names[0], "leased").shell("echo warm > /workspace/index.html"))
    assert fetch(unguarded[0], f"http://{pods[0]['status']['podIP']}:8888/") == "warm\n"
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, names)) == ["hello"] * 50
    sent = credentials(origin)
    assert sent.keys() == {f"/{name}" for name in names} and len(origin.requests) == 50
    assert set(sent.values()) == {f"Bearer {value}" for value in fleet.leases} and len(fleet.leases) == 50
    assert vault.count(LEASE_PATH) == reads + 50 and vault.count(LOGIN_PATH) == 2
    assert {(line["pod"], line["url"]) for line in fleet.audit(namespace="leased", decision="allow")} >= {
        (name, f"https://{HOST}/{name}") for name in names}

    fleet.stop_pool("leased")
    eventually(lambda: not fleet.leases and holders() == held)


def test_an_upgrade_replaces_each_lease_and_leaves_none_behind_while_vault_is_slow(cluster, fleet, vault, origin):
    node = cluster.nodes[0]
    pod = cluster.run("upgraded", "leased", node=node, **GUARDED)
    before, log_outs = value_sent(pod, origin), vault.count("auth/token/revoke-self")
    old = chart.proxy_on(cluster, node).read()["status"]["containerStatuses"][0]["containerID"].split("/")[-1]
    fleet.leases.gate.clear()
    try:
        fleet.upgrade()
        eventually(lambda: re.search(f"{old}.* with signal terminated", node.log("containerd")))
    finally:
        fleet.leases.gate.set()
    fleet.await_upgrade()
    after = value_sent(pod, origin)
    assert after != before and vault.count("auth/token/revoke-self") == log_outs + 2
    eventually(lambda: fleet.leases == {after})
