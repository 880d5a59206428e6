"""The lab cluster's network, and its servers outside the nodes: etcd, Kubernetes' own three, and CoreDNS."""

import json
import secrets
import subprocess

from .images import BUILD
from .mocks import NAME_SERVER, OWN_V4

BINARIES = (BUILD / "kubernetes/bin").resolve()
BRIDGE = "cluster0"
NODES, PODS, SERVICES = "10.20.0.0/24", "10.244.0.0/16", "10.96.0.0/16"
ROUTER = "10.20.0.1"  # the lab itself, with the API server, Vault and the nodes' name server
COREDNS, DNS_SERVICE, API_SERVICE = "10.20.0.2", "10.96.0.10", "10.96.0.1"
API_SERVER = f"https://{ROUTER}:6443"
VAULT_ADDRESS = "https://vault.example.test:8210"
CONTROLLERS = ("daemonset", "deployment", "endpointslice", "garbagecollector", "job", "namespace", "nodelifecycle",
               "podgc", "replicaset", "resourcequota", "root-ca-cert-publisher", "serviceaccount",
               "validatingadmissionpolicy-status-controller")

# Only pods know the cluster's names, as on a real node.
COREFILE = f"""
(outside) {{
    hosts {{
        {ROUTER} vault.example.test
        fallthrough
    }}
    forward . {NAME_SERVER}
}}
. {{
    bind {ROUTER}
    import outside
}}
. {{
    bind {COREDNS}
    log
    kubernetes cluster.local {{
        kubeconfig kubeconfig lab
        ttl 0
    }}
    import outside
}}
"""
DNS_OBJECTS = [
    {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "kube-dns", "namespace": "kube-system"},
     "spec": {"clusterIP": DNS_SERVICE,
              "ports": [{"name": name.lower(), "protocol": name, "port": 53} for name in ("UDP", "TCP")]}},
    {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
     "metadata": {"name": "kube-dns", "namespace": "kube-system", "labels": {"kubernetes.io/service-name": "kube-dns"}},
     "endpoints": [{"addresses": [COREDNS]}],
     "ports": [{"name": name.lower(), "protocol": name, "port": 53} for name in ("UDP", "TCP")]}]


def ip(commands, namespace=None):
    subprocess.run(["ip", *(["-netns", namespace] if namespace else []), "-batch", "-"], input=commands, text=True,
                   check=True)


def build_network():
    """Makes the lab the router between the nodes and the mock internet, and opens the lab's Vault to them."""
    ip(f"""link add {BRIDGE} address 02:00:00:00:00:01 type bridge
           address add {ROUTER}/24 dev {BRIDGE}
           address add {COREDNS}/24 dev {BRIDGE}
           link set {BRIDGE} up""")
    ip(f"route add {NODES} via {OWN_V4}\nroute add {PODS} via {OWN_V4}", "internet")
    subprocess.run(["sysctl", "-qw", "net.ipv4.ip_forward=1", f"net.ipv4.conf.{BRIDGE}.route_localnet=1"], check=True)
    subprocess.run(["nft", "-f", "-"], check=True, text=True, input=f"""
        table ip cluster {{
            chain vault {{
                type nat hook prerouting priority dstnat
                ip daddr {ROUTER} tcp dport 8210 dnat to 127.0.0.1
            }}
        }}""")


class ControlPlane:
    """Everything but pods talks to the API server as its administrator."""

    def __init__(self, folder, pki):
        self.folder = folder
        self.processes = []
        self.ca = pki.ca
        self.certificate, self.key = pki.issue("kubernetes", [
            f"IP:{ROUTER}", f"IP:{API_SERVICE}", "DNS:kubernetes.default.svc",
            "DNS:kubernetes.default.svc.cluster.local"])
        token = secrets.token_hex(16)
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        (folder / "Corefile").write_text(COREFILE)
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {"server": API_SERVER, "certificate-authority": str(pki.ca)}}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}]}))

    def start(self, program, *flags):
        with open(self.folder / f"{program}.log", "w") as log:
            self.processes.append(subprocess.Popen([BINARIES / program, *flags], cwd=self.folder, env={"GOGC": "400"},
                                                   stdin=subprocess.DEVNULL, stdout=log, stderr=log))

    def start_api_server(self):
        self.start("etcd", "--data-dir=etcd", "--heartbeat-interval=10", "--election-timeout=100")
        self.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", f"--bind-address={ROUTER}",
                   f"--advertise-address={ROUTER}", f"--service-cluster-ip-range={SERVICES}",
                   f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}",
                   f"--kubelet-client-certificate={self.certificate}", f"--kubelet-client-key={self.key}",
                   "--kubelet-preferred-address-types=InternalIP", "--token-auth-file=tokens.csv",
                   "--authorization-mode=RBAC", "--service-account-issuer=https://kubernetes.default.svc",
                   f"--service-account-key-file={self.certificate}", f"--service-account-signing-key-file={self.key}",
                   "--allow-privileged", "--enable-priority-and-fairness=false", "--profiling=false")

    def start_controllers(self):
        common = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200",
                  "--kube-api-burst=400"]
        self.start("kube-controller-manager", *common, f"--root-ca-file={self.ca}", "--node-monitor-period=1s",
                   "--node-monitor-grace-period=10m", "--controllers=" + ",".join(CONTROLLERS))
        self.start("kube-scheduler", *common)
        self.start("coredns")

    def check(self):
        for process in self.processes:
            assert process.poll() is None, (self.folder / f"{process.args[0].name}.log").read_text()[-3000:]

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()
