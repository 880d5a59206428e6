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
