"""The Helm chart, installed in the lab's cluster."""

import json

from .cluster import Pod, eventually, is_ready, manifest
from .docs import PROJECT
from .site import output_of

CHART = PROJECT / "packaging/helm/credproxy"
IMAGE_ARCHIVE = PROJECT / "build/image/credproxy.tar"  # scripts/test makes it
NAMESPACE = "credproxy"
COMPONENT = "app.kubernetes.io/component"
SECRETS = "/etc/credproxy/secrets/lab"  # where the proxy has the `files` of install()


def load_image(cluster):
    """The archive names its image itself. Were its index given the same name, ctr would lose one of the two."""
    if IMAGE_ARCHIVE.resolve() not in cluster.images.values():
        cluster.load_image("localhost/credproxy:archive", IMAGE_ARCHIVE)


def pods(cluster, component="proxy"):
    return cluster.list("pods", "-n", NAMESPACE, "-l", f"{COMPONENT}={component}")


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
    """Until each node has just one installer and one proxy, both up to date, besides those that terminate."""
    def is_rolled_out():
        wanted, found = [], []
        for item in cluster.list("daemonsets,pods", "-n", NAMESPACE):
            about, labels = item["metadata"], item["metadata"]["labels"]
            if item["kind"] == "DaemonSet":
                generation = about["annotations"]["deprecated.daemonset.template.generation"]
                wanted += [(labels[COMPONENT], generation, True)] * len(cluster.nodes)
            elif "deletionTimestamp" not in about:
                found.append((labels[COMPONENT], labels.get("pod-template-generation"), is_ready(item)))
        return sorted(found) == sorted(wanted)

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
