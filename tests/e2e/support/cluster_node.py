"""A node of the lab's cluster: a machine of scripts/lab-machine with its own network, host name and disk."""

import json
import shutil
import subprocess
from pathlib import Path

from .control_plane import BINARIES, BRIDGE, DNS_SERVICE, PODS, ROUTER, ip
from .images import BUILD, PATH
from .processes import children, is_running
from .site import output_of
from .waiting import PATIENCE, wait_for

ENGINES = (BUILD / "engines/usr").resolve()
INIT = Path(__file__).parent / "node"
ENVIRONMENT = dict([PATH.split("=")])
PAUSE_IMAGE = "lab.test/pause:1"
PROGRAMS = {"bin": [BINARIES / "kubelet", BINARIES / "kube-proxy", ENGINES / "bin/containerd", ENGINES / "bin/ctr",
                    ENGINES / "bin/containerd-shim-runc-v2", INIT / "systemctl"],
            "sbin": [ENGINES / "sbin/runc"]}

# Under cgroup v2 alone, the caller's group has processes, and so can give a node's group no controller.
HAS_NO_CONTROLLERS = Path("/sys/fs/cgroup/cgroup.controllers").exists()

CONTAINERD = f"""version = 2

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{PAUSE_IMAGE}"
  restrict_oom_score_adj = true
  disable_hugetlb_controller = true
  disable_apparmor = true
  disable_cgroup = {json.dumps(HAS_NO_CONTROLLERS)}

[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "{ENGINES}/lib/cni"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
"""

# Nothing is evicted or collected, since no image could be pulled again.
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "authorization": {"mode": "AlwaysAllow"}, "clusterDNS": [DNS_SERVICE], "clusterDomain": "cluster.local",
    "cgroupsPerQOS": False, "enforceNodeAllocatable": [], "failSwapOn": False, "oomScoreAdj": 0,
    "makeIPTablesUtilChains": False,
    "featureGates": {"KubeletInUserNamespace": True, "KubeletCrashLoopBackOffMax": True},
    "evictionHard": {"memory.available": "0%"}, "imageGCHighThresholdPercent": 100,
    "localStorageCapacityIsolation": False, "maxPods": 253, "kubeAPIQPS": 200, "kubeAPIBurst": 400,
    "syncFrequency": "3s", "nodeStatusUpdateFrequency": "2s", "crashLoopBackOff": {"maxContainerRestartPeriod": "2s"}}


class Node:
    def __init__(self, number, control_plane):
        self.name = f"node{number}"
        self.address = f"10.20.0.{10 + number}"
        self.pods = f"10.244.{number}.0/24"
        self.disk = control_plane.folder / self.name
        self.machine = None
        self.format_disk(control_plane)

    def format_disk(self, control_plane):
        for folder in ("etc-work", "opt", "var/lib", "var/log", "usr/local/bin", "usr/local/sbin"):
            (self.disk / folder).mkdir(parents=True)
        for folder, programs in PROGRAMS.items():
            for program in programs:
                (self.disk / "usr/local" / folder / program.name).symlink_to(program)
        common = f"--kubeconfig={control_plane.kubeconfig} --hostname-override={self.name}"
        files = {
            "resolv.conf": f"nameserver {ROUTER}\n",
            "hostname": f"{self.name}\n",
            "containerd/config.toml": CONTAINERD,
            "cni/net.d/10-lab.conflist": json.dumps({"cniVersion": "1.0.0", "name": "lab", "plugins": [
                {"type": "bridge", "bridge": "cni0", "isDefaultGateway": True, "hairpinMode": True,
                 "ipam": {"type": "host-local", "subnet": self.pods, "dataDir": "/run/cni-addresses"}}]}),
            "kubelet.json": json.dumps({**KUBELET, "authentication": {
                "webhook": {"enabled": False}, "x509": {"clientCAFile": str(control_plane.ca)}}}),
            "units/containerd": "containerd",
            "units/kubelet": f"kubelet {common} --config=/etc/kubelet.json --node-ip={self.address}",
            "units/kubelet.stopped": "",
            # The zeros keep it from the kernel's settings for connection tracking.
            "units/kube-proxy": f"kube-proxy {common} --proxy-mode=nftables --cluster-cidr={PODS} --oom-score-adj=0 "
                                "--conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 "
                                "--conntrack-tcp-timeout-close-wait=0",
            "units/kube-proxy.stopped": ""}
        for name, content in files.items():
            (self.disk / "etc" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.disk / "etc" / name).write_text(content)

    def boot(self):
        """A new node runs only containerd, so that it can be given images before it joins."""
        mac = "02:00:" + ":".join(f"{int(part):02x}" for part in self.address.split("."))
        ip(f"""netns add {self.name}
               link add {self.name} type veth peer name eth0 address {mac} netns {self.name}
               link set {self.name} master {BRIDGE} up
               route replace {self.pods} via {self.address}""")
        ip(f"""link set lo up
               address add {self.address}/24 dev eth0
               link set eth0 up
               route add default via {ROUTER}""", self.name)
        self.machine = subprocess.Popen(
            ["nsenter", f"--net=/run/netns/{self.name}", "unshare", "--uts", BUILD.parent / "scripts/lab-machine",
             INIT / "boot", self.name, self.disk], env={**ENVIRONMENT, "CREDPROXY_LAB": str(self.disk.parents[1])},
            cwd="/", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        with self.machine.stdout as output:
            assert output.readline() == b"booted\n"
        [unshare] = children(self.machine.pid)
        [self.init] = children(unshare)

    def join(self):
        for unit in ("kubelet", "kube-proxy"):
            output_of(self.run("systemctl", "start", unit))

    def power_off(self):
        if self.machine:
            self.machine.terminate()
            self.machine.wait(PATIENCE)
            self.machine = None
            wait_for(lambda: not is_running(self.init), PATIENCE)  # it is the last of its processes to end
            ip(f"link delete {self.name}\nnetns delete {self.name}")

    def restart(self):
        """As after a power cut. Returns once containerd answers; the API server still has the pods' old states."""
        self.power_off()
        self.boot()
        output_of(self.run("systemctl", "start", "containerd"))

    def discard(self):
        self.power_off()
        shutil.rmtree(self.disk)

    def run(self, *command, **options):
        """As root on the node."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run(["nsenter", f"--target={self.init}", "--mount", "--pid", "--net", "--uts", "--cgroup",
                               *map(str, command)], env=ENVIRONMENT, capture_output=True, text=True, timeout=PATIENCE,
                              **options)

    def path(self, path):
        return Path(f"/proc/{self.init}/root{path}")

    def log(self, unit):
        return (self.disk / f"var/log/{unit}.log").read_text(errors="replace")

    def pid_of(self, unit):
        """As the node counts, or "" while the unit is down."""
        return self.run("cat", f"/run/units/{unit}").stdout.strip()

    def kill(self, unit):
        """Returns once the supervisor has started it again."""
        pid = self.pid_of(unit)
        output_of(self.run("kill", "-KILL", pid))
        wait_for(lambda: self.pid_of(unit) not in ("", pid), PATIENCE, 0.1)
        output_of(self.run("systemctl", "start", unit))

    def load_image(self, name, archive):
        output_of(self.run("systemctl", "start", "containerd"))
        output_of(self.run("ctr", "--namespace=k8s.io", "images", "import", f"--index-name={name}",
                           f"--base-name={name.rpartition(':')[0]}", archive))
