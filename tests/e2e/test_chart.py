"""What Helm makes of the chart's values, and the guide, followed on the lab's cluster."""

import json
import re
import subprocess

import pytest
import yaml
from support import chart
from support.cluster import IMAGE, eventually, manifest
from support.control_plane import BINARIES
from support.docs import PROJECT
from support.pages import steps_of
from support.site import SECRET, output_of
from support.waiting import PATIENCE

pytestmark = pytest.mark.kubernetes

VERSION = re.search(r"^## ([0-9.]+)", (PROJECT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
REFERENCE = (PROJECT / "docs/reference/kubernetes.md").read_text()


@pytest.fixture
def helm(tmp_path):
    if not BINARIES.exists():
        pytest.skip("scripts/install-cluster has not installed Helm")

    def run(command, values, *flags):
        (tmp_path / "values.json").write_text(json.dumps(values))
        return subprocess.run([BINARIES / "helm", command, chart.CHART, "-f", tmp_path / "values.json", *flags],
                              env={"HOME": str(tmp_path)}, capture_output=True, text=True, timeout=PATIENCE)
    return run


def objects(result):
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(output_of(result)) if item}


def test_the_chart_is_sound_and_has_the_projects_version(helm):
    output_of(helm("lint", {}, "--strict"))
    described = yaml.safe_load((chart.CHART / "Chart.yaml").read_text())
    assert (described["version"], described["appVersion"]) == (VERSION, VERSION)


def test_the_reference_has_every_value_and_its_example_is_taken(helm):
    for name in yaml.safe_load((chart.CHART / "values.yaml").read_text()):
        assert f"`{name}" in REFERENCE
    k3s = yaml.safe_load(re.search(r"```yaml\n(containerd:.*?)```", REFERENCE, re.DOTALL)[1])
    installer = objects(helm("template", k3s))["DaemonSet", "credproxy-installer"]["spec"]["template"]["spec"]
    assert {f"--containerd-{key}={path}" for key, path in k3s["containerd"].items()} < set(
        installer["initContainers"][0]["command"])


@pytest.mark.parametrize("values, cause", [
    ({"polcy": "allow: []"}, "polcy"),
    ({"image": {"repo": "a"}}, "repo"),
    ({"policy": {"allow": []}}, "policy"),
    ({"secrets": "github"}, "secrets"),
    ({"paths": {"data": "/"}}, "paths/data"),
    ({"paths": {"data": "/var/../etc"}}, "paths/data"),
    ({"paths": {"data": "/opt/credproxy/data"}}, "neither inside the other"),
    ({"env": {"XDG_STATE_HOME": "/tmp"}}, "XDG_STATE_HOME"),
    ({"resources": {"limit": {"cpu": 1}}}, "limit")])
def test_a_wrong_value_is_an_error(helm, values, cause):
    result = helm("template", values)
    assert result.returncode and cause in result.stderr


@pytest.mark.parametrize("text", ["allow: []", "\ufeffallow: [] \r\n# é {{ .Values }} <&>\r\n", "  a: b\n---\n\t\n"])
def test_the_policy_reaches_the_config_map_byte_for_byte(helm, tmp_path, text):
    (tmp_path / "policy.yaml").write_bytes(text.encode())
    made = objects(helm("template", {}, f"--set-file=policy={tmp_path}/policy.yaml"))
    assert made["ConfigMap", "credproxy"]["data"]["policy.yaml"] == text


def test_variables_and_labels_stay_text(helm):
    values = {"env": {"A": 'x" }\n- y', "B": 10000000}, "podLabels": {"team": "1", "app.kubernetes.io/name": "other"}}
    template = objects(helm("template", values))["DaemonSet", "credproxy"]["spec"]["template"]
    assert template["spec"]["containers"][0]["env"][-2:] == [{"name": "A", "value": values["env"]["A"]},
                                                             {"name": "B", "value": "10000000"}]
    assert template["metadata"]["labels"].items() > {("team", "1"), ("app.kubernetes.io/name", "credproxy")}


def test_the_guide_works(request, cluster, pki, origin):
    """The lab has its own images, and its GitHub has a private CA."""
    request.addfinalizer(lambda: chart.uninstall(cluster))
    chart.load_image(cluster)
    cluster.kubectl("delete", "namespace", chart.NAMESPACE, "agents", "--ignore-not-found")
    page = (PROJECT / "docs/guides/kubernetes.md").read_text()
    for ours, labs in (("curlimages/curl", IMAGE), ("registry.example.com", "localhost"), ("tag=1", f"tag={VERSION}"),
                       ("{github}'", f"{{github,lab}}' --set env.SSL_CERT_FILE={chart.SECRETS}/ca.pem")):
        assert ours in page
        page = page.replace(ours, labs)

    def run(step):
        return output_of(subprocess.run(["bash", "-o", "pipefail", "-c", step.command], cwd=PROJECT, text=True,
                                        env={**cluster.environment, "GH_TOKEN": SECRET}, capture_output=True,
                                        timeout=PATIENCE))

    for step in steps_of(page):
        if step.command.startswith("helm install"):
            cluster.apply(manifest("Secret", "lab", chart.NAMESPACE, stringData={"ca.pem": pki.ca.read_text()}))
        if step.command.startswith("kubectl apply"):  # a reader types more slowly than an account is made
            eventually(lambda: cluster.list("serviceaccounts", "-n", "agents"))
        output = run(step)
        assert step.shown is None or step.shows(output), f"{step.command}\n{output}"
    assert origin.only_request.header("authorization") == f"Bearer {SECRET}"
