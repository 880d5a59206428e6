"""The Helm chart, installed in the lab's cluster."""

import functools
import json
import subprocess

from .cluster import Pod, eventually, is_ready, manifest
from .docs import PROJECT
from .site import output_of

CHART = PROJECT / "packaging/helm/credproxy"
NAMESPACE = "credproxy"
SECRETS = "/etc/credproxy/secrets/lab"  # where the proxy has the `files` of install()


@functools.cache
def image():
    """(its name, its archive). scripts/test has built it, since that installs packages and the lab cannot."""
    archive = PROJECT / "build/image/credproxy.tar"
    index = json.loads(subprocess.run(["tar", "-xOf", archive, "index.json"], check=True, capture_output=True).stdout)
    return index["manifests"][0]["annotations"]["org.opencontainers.image.ref.name"], archive


def load_image(cluster):
    if image()[0] not in cluster.images:
        cluster.load_image(*image())


def pods(cluster, component="proxy"):
    return cluster.list("pods", "-n", NAMESPACE, "-l", f"app.kubernetes.io/component={component}")


def proxy_on(cluster, node):
    """The pod that is not terminating."""
    [name] = [pod["metadata"]["name"] for pod in pods(cluster)
              if pod["spec"]["nodeName"] == node.name and "deletionTimestamp" not in pod["metadata"]]
    return Pod(cluster, name, NAMESPACE)


def describe(cluster):
    return "\n".join(cluster.try_kubectl(*command.split(), "-n", NAMESPACE).stdout for command in (
        "get pods -o wide", "get events",
        "logs -l app.kubernetes.io/name=credproxy --all-containers --prefix --ignore-errors"))


def await_ready(cluster):
    """Until each node has just one installer and one proxy, of the newest generation, besides those that terminate."""
    def is_rolled_out():
        items = cluster.list("daemonsets,pods", "-n", NAMESPACE)
        wanted = [(item["metadata"]["name"], item["metadata"]["annotations"]["deprecated.daemonset.template.generation"],
                   node.name, True) for item in items if item["kind"] == "DaemonSet" for node in cluster.nodes]
        found = [(item["metadata"]["generateName"][:-1], item["metadata"]["labels"]["pod-template-generation"],
                  item["spec"].get("nodeName", ""), is_ready(item)) for item in items
                 if "pod-template-generation" in item["metadata"]["labels"] and "deletionTimestamp" not in item["metadata"]]
        return wanted and sorted(found) == sorted(wanted)

    try:
        eventually(is_rolled_out)
    except AssertionError as error:
        raise AssertionError(f"the chart is not ready:\n{describe(cluster)}") from error


def put_files(cluster, files):
    cluster.apply(manifest("Secret", "lab", NAMESPACE, stringData=files))


def install(cluster, policy, files=None, **values):
    """Installs or upgrades. `files` maps names to texts, which the proxy finds in SECRETS."""
    load_image(cluster)
    cluster.namespace(NAMESPACE)
    if files:
        put_files(cluster, files)
    cluster.helm("upgrade", "--install", "credproxy", CHART, "-n", NAMESPACE, "--force-conflicts", "-f", "-",
                 input=json.dumps({"policy": policy, "secrets": ["lab"] if files else [], **values}))
    await_ready(cluster)


def uninstall(cluster):
    result = cluster.try_helm("uninstall", "credproxy", "-n", NAMESPACE, "--ignore-not-found", "--timeout=150s")
    assert result.returncode == 0, result.stderr + describe(cluster)
    eventually(lambda: not cluster.list("pods", "-n", NAMESPACE))


def metrics(cluster, proxy):
    """Maps each series to its value."""
    page = output_of(cluster.nodes[0].run("curl", "-sSm", "20", f"http://{proxy.address}:9464/metrics"))
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in page.splitlines() if line[0] != "#"}
