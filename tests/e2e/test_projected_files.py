"""Files as the kubelet mounts a ConfigMap or Secret: root's, readable by all, and replaced by swapping a link."""

from support.ingress import Client, value_sent
from support.mocks import OTHER
from support.site import RULE, SECRET, output_of
from support.volumes import project
from support.waiting import wait_for


def test_a_swapped_policy_and_secret_are_followed(site, origin):
    def publish(secret, *rules):
        site.set_policy(*rules, audit=site.folder / "audit.jsonl", control=site.control, state=site.folder / "state")
        project(volume, {"policy.yaml": site.policy.read_text(), "api.key": secret})
        site.policy = volume / "policy.yaml"

    volume = site.folder / "volume"
    publish(SECRET, RULE)
    client = Client(site, "header")
    assert value_sent(client, origin) == SECRET and client.get(host=OTHER).status == 403
    publish("sk-rotated-0123456789", RULE, OTHER)
    wait_for(lambda: value_sent(client, origin) == "sk-rotated-0123456789", interval=0.1)
    output_of(site.credproxy("reload"))
    assert client.get(host=OTHER).status == 200
    publish(SECRET, RULE)
    site.serve()
    assert client.proxy.wait() == 0 and client.get(host=OTHER).status == 403


def test_the_metrics_show_a_policy_that_was_not_taken(site):
    def gauge():
        page = output_of(site.run("curl", "-sS", "http://127.0.0.1:9464/metrics"))
        return page.split("\ncredproxy_reload_failing ")[1].split()[0]

    site.set_policy(metrics="127.0.0.1:9464")
    site.serve()
    assert gauge() == "0"
    for namespaces, status in (["a", "a"], 1), (["a"], 0):
        site.set_policy(metrics="127.0.0.1:9464", namespaces=namespaces)
        site.credproxy("reload", "--proxy", site.control, status=status)
        wait_for(lambda: gauge() == str(status))
