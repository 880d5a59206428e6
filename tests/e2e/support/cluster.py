"""A real Kubernetes cluster of two nodes in the lab, and the fixture that starts it."""

import contextlib
import itertools
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from . import images
from .cluster_node import ENGINES, PAUSE_IMAGE, Node
from .control_plane import BINARIES, DNS_OBJECTS, ControlPlane, build_network
from .site import LAB, output_of
from .waiting import PATIENCE, wait_for

IMAGE = "lab.test/tools:1"  # busybox and curl
SLEEP = ["sleep", "86400"]


def eventually(condition):
    """For a condition that asks the cluster, which is costly."""
    return wait_for(condition, PATIENCE, 0.3)


def container(name="main", script=None, **fields):
    return {"name": name, "image": IMAGE, "command": ["sh", "-c", script] if script else SLEEP, **fields}


def manifest(kind, name, namespace=None, version="v1", metadata=None, **fields):
    return {"apiVersion": version, "kind": kind,
            "metadata": {"name": name, **({"namespace": namespace} if namespace else {}), **(metadata or {})}, **fields}


def pod_manifest(name, namespace="default", node=None, metadata=None, **spec):
    """Its label `app` is its name."""
    placement = {"nodeSelector": {"kubernetes.io/hostname": node.name}} if node else {}
    return manifest("Pod", name, namespace, metadata={"labels": {"app": name}, **(metadata or {})},
                    spec={"containers": [container()], "terminationGracePeriodSeconds": 1, **placement, **spec})


def is_ready(item):
    """For a pod or a node."""
    return any((condition["type"], condition["status"]) == ("Ready", "True")
               for condition in item["status"].get("conditions", []))


class Pod:
    def __init__(self, cluster, name, namespace):
        self.cluster, self.name, self.namespace = cluster, name, namespace

    def read(self):
        return self.cluster.get("pod", self.name, self.namespace)

    @property
    def address(self):
        return self.read()["status"]["podIP"]

    def events(self):
        """Their messages, as one text."""
        return "\n".join(event.get("message", "") for event in self.cluster.list(
            "events", "-n", self.namespace, f"--field-selector=involvedObject.name={self.name}"))

    def await_ready(self):
        try:
            eventually(lambda: is_ready(self.read()))
        except AssertionError as error:
            raise AssertionError(f"the pod {self.name} is not ready:\n{self.events()}") from error
        return self

    def shell(self, script, container=None):
        return self.cluster.try_kubectl("exec", "-n", self.namespace, self.name,
                                        *(["-c", container] if container else []), "--", "sh", "-c", script)

    def logs(self, *flags):
        return self.cluster.kubectl("logs", "-n", self.namespace, self.name, *flags)

    def delete(self):
        self.cluster.kubectl("delete", "pod", "-n", self.namespace, self.name)


class Cluster:
    def __init__(self, folder, pki):
        self.folder = folder
        self.control_plane = ControlPlane(folder, pki)
        self.environment = {"PATH": f"{BINARIES}:/usr/bin:/bin", "HOME": str(folder), "GOGC": "400",
                            "KUBECONFIG": str(self.control_plane.kubeconfig)}
        self.nodes = []
        self.numbers = itertools.count(1)
        self.images = {}

    def start(self):
        self.control_plane.start_api_server()
        busybox = images.busybox_layer()
        images.write_layout(self.folder / "pause", busybox, Entrypoint=["/bin/sleep", "infinity"], User="65535:65535")
        images.write_layout(self.folder / "tools", busybox, images.layer(*images.host_programs("/usr/bin/curl")),
                            Env=[images.PATH])
        self.load_image(PAUSE_IMAGE, self.folder / "pause")
        self.load_image(IMAGE, self.folder / "tools")
        nodes = [self.boot_node(), self.boot_node()]
        eventually(lambda: self.control_plane.check() or self.try_kubectl("get", "--raw=/readyz").returncode == 0)
        self.control_plane.start_controllers()
        self.join(*nodes)
        self.apply(*DNS_OBJECTS)
        self.namespace("default")

    def stop(self):
        self.control_plane.stop()
        with ThreadPoolExecutor() as pool:
            list(pool.map(Node.power_off, self.nodes))

    def boot_node(self):
        self.nodes.append(node := Node(next(self.numbers), self.control_plane))
        node.boot()
        for name, archive in self.images.items():
            node.load_image(name, archive)
        return node

    def join(self, *nodes):
        def schedulable():
            self.control_plane.check()
            return {item["metadata"]["name"] for item in self.list("nodes")
                    if is_ready(item) and not item["spec"].get("taints")}

        for node in nodes:
            node.join()
        try:
            eventually(lambda: {node.name for node in nodes} <= schedulable())
        except AssertionError as error:
            raise AssertionError("\n".join(node.log("kubelet")[-3000:] for node in nodes)) from error

    def add_node(self):
        self.join(node := self.boot_node())
        return node

    def remove_node(self, node):
        self.nodes.remove(node)
        node.discard()
        self.kubectl("delete", "node", node.name)
        self.kubectl("delete", "pods", "--all-namespaces", f"--field-selector=spec.nodeName={node.name}", "--force")

    def load_image(self, name, path):
        """Gives every node, also a later one, the OCI layout in that folder or tar file."""
        if Path(path).is_dir():
            archive = self.folder / f"image-{len(self.images)}.tar"
            subprocess.run(["tar", "-cf", archive, "-C", path, "."], check=True)
            path = archive
        self.images[name] = Path(path).resolve()
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: node.load_image(name, self.images[name]), self.nodes))

    def call(self, *command, input=""):
        return subprocess.run(list(map(str, command)), input=input, env=self.environment, capture_output=True,
                              text=True, timeout=PATIENCE)

    def try_kubectl(self, *arguments, **options):
        return self.call("kubectl", *arguments, **options)

    def kubectl(self, *arguments, **options):
        return output_of(self.try_kubectl(*arguments, **options))

    def try_helm(self, *arguments, **options):
        return self.call("helm", *arguments, **options)

    def helm(self, *arguments, **options):
        return output_of(self.try_helm(*arguments, **options))

    def try_apply(self, *manifests, flags=()):
        return self.try_kubectl("apply", "--server-side", "--force-conflicts", "--validate=false", "-f", "-", *flags,
                                input=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))

    def apply(self, *manifests):
        output_of(self.try_apply(*manifests))

    def get(self, kind, name, namespace="default"):
        return json.loads(self.kubectl("get", kind, name, "-n", namespace, "-o", "json"))

    def list(self, kind, *flags):
        return json.loads(self.kubectl("get", kind, *flags, "-o", "json"))["items"]

    def namespace(self, name, **labels):
        """Returns once pods can be made in it."""
        self.apply(manifest("Namespace", name, metadata={"labels": labels}))
        eventually(lambda: self.try_kubectl("get", "-n", name, "serviceaccount/default",
                                            "configmap/kube-root-ca.crt").returncode == 0)
        return name

    def create(self, name, namespace="default", **options):
        """Takes what pod_manifest() does."""
        self.apply(pod_manifest(name, namespace, **options))
        return Pod(self, name, namespace)

    def run(self, name, namespace="default", **options):
        return self.create(name, namespace, **options).await_ready()


@contextlib.contextmanager
def running_cluster(pki):
    """Needs the mock internet. The disks are in memory, so neither a slow nor a full disk troubles etcd or a node."""
    folder = LAB / "cluster"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "cluster", folder], check=True)
    build_network()
    started = Cluster(folder, pki)
    try:
        started.start()
        yield started
    finally:
        started.stop()


@pytest.fixture(scope="session")
def cluster(pki, servers):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    if not (BINARIES.exists() and ENGINES.exists()):
        pytest.skip("scripts/install-cluster has not installed Kubernetes")
    with running_cluster(pki) as started:
        yield started
