"""The chart on the lab's cluster, with Vault behind it, as the tests of pods and the benchmark use it."""

import contextlib
import json

import yaml

from . import chart
from .cluster import IMAGE, eventually, is_ready, manifest
from .consul import consul_engine
from .control_plane import API_SERVER, VAULT_ADDRESS
from .docs import PROJECT
from .site import SECRET
from .vault import call, grant

LEASE_PATH, LOGIN_PATH = "fleet/creds/long", "auth/fleet/login"
TEMPLATE = PROJECT / "examples/agent-sandbox.yaml"


def trust_the_cluster(cluster):
    """Vault has the API server review each proxy's service account token."""
    cluster.kubectl("create", "serviceaccount", "vault")
    cluster.kubectl("create", "clusterrolebinding", "vault", "--clusterrole=system:auth-delegator",
                    "--serviceaccount=default:vault")
    grant("fleet", {LEASE_PATH: "read", "sys/leases/revoke": "update"})
    call("sys/auth/fleet", {"type": "kubernetes"})
    call("auth/fleet/config", {"kubernetes_host": API_SERVER, "disable_local_ca_jwt": True,
                               "kubernetes_ca_cert": cluster.control_plane.ca.read_text(),
                               "token_reviewer_jwt": cluster.kubectl("create", "token", "vault", "--duration=24h")})
    call("auth/fleet/role/proxy", {"bound_service_account_names": "credproxy", "token_policies": "fleet",
                                   "bound_service_account_namespaces": chart.NAMESPACE})


class Fleet:
    def __init__(self, cluster, leases, files):
        self.cluster = cluster
        self.leases = leases
        self.files = files

    def set_keys(self, **keys):
        """In the Secret that the proxies mount."""
        self.files.update(keys)
        chart.put_files(self.cluster, self.files)

    def output(self, node=None):
        """What the proxies, or that node's, have written."""
        text = "".join(chart.proxy_on(self.cluster, each).logs() for each in ([node] if node else self.cluster.nodes))
        assert SECRET not in text
        return text

    def audit(self, node=None, **fields):
        """The lines that have those values."""
        lines = [json.loads(line) for line in self.output(node).splitlines() if line.startswith("{")]
        return [line for line in lines if fields.items() <= line.items()]

    def start_pool(self, namespace, replicas=None, **changes):
        """Returns the ready pods of the example's warm pool. A ReplicaSet stands in for agent-sandbox's controller."""
        template, pool = (document["spec"] for document in yaml.safe_load_all(TEMPLATE.read_text()))
        pod, replicas = template["podTemplate"], replicas or pool["replicas"]
        pod["spec"]["containers"][0]["image"] = IMAGE
        pod["spec"].update(changes)
        self.cluster.apply(manifest("ReplicaSet", "pool", namespace, "apps/v1", spec={
            "replicas": replicas, "selector": {"matchLabels": pod["metadata"]["labels"]}, "template": pod}))
        eventually(lambda: self.cluster.get("replicaset", "pool", namespace)["status"].get("readyReplicas") == replicas)
        return [item for item in self.cluster.list("pods", "-n", namespace, "-l", "app=agent") if is_ready(item)]

    def stop_pool(self, namespace):
        def count():
            return len(self.cluster.kubectl("get", "pods", "-n", namespace, "-l", "app=agent", "-o", "name").split())

        self.cluster.kubectl("delete", "replicaset", "pool", "-n", namespace)
        while left := count():
            eventually(lambda: count() < left)

    def upgrade(self):
        """Begins a rolling upgrade of the proxies."""
        self.cluster.kubectl("rollout", "restart", "daemonset/credproxy", "-n", chart.NAMESPACE)

    def await_upgrade(self):
        chart.await_ready(self.cluster)
        eventually(lambda: len(chart.pods(self.cluster)) == len(self.cluster.nodes))


@contextlib.contextmanager
def installed_fleet(cluster, profiles, **keys):
    """Needs the lab's Vault. The profiles may use the secret `leased`, and one for each of the keys."""
    policy = {"vault": {"address": VAULT_ADDRESS, "ca": f"{chart.SECRETS}/ca.pem",
                        "kubernetes": {"role": "proxy", "mount": "fleet"}},
              "secrets": {"leased": {"vault": LEASE_PATH, "field": "token"},
                          **{name: {"file": f"{chart.SECRETS}/{name}"} for name in keys}},
              "upstream": {"ca": f"{chart.SECRETS}/ca.pem"}, "profiles": profiles, "drain": "2s"}
    trust_the_cluster(cluster)
    namespaces = [cluster.namespace(name) for profile in profiles.values() for name in profile["namespaces"]]
    with consul_engine("fleet") as leases:
        fleet = Fleet(cluster, leases, {"ca.pem": cluster.control_plane.ca.read_text(), **keys})
        try:
            chart.install(cluster, json.dumps(policy), fleet.files)
            yield fleet
        finally:
            for namespace in namespaces:
                cluster.kubectl("delete", "replicasets,pods", "--all", "-n", namespace, "--wait=false")
            eventually(lambda: not any(cluster.list("pods", "-n", namespace) for namespace in namespaces))
            chart.uninstall(cluster)
