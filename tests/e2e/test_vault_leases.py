"""Dynamic secrets."""

import json
import subprocess

import pytest
from support.consul import consul_engine
from support.ingress import Client, bearer, value_sent
from support.mocks import HOST
from support.processes import children, is_running, kill, launcher_of
from support.python_package import python_command
from support.site import RULE
from support.vault import ADDRESS, call, grant, new_approle, new_token
from support.waiting import wait_for
from support.wire import chunk, chunked_head, reply


@pytest.fixture(scope="module")
def consul(vault):
    """The values that have been made and not revoked."""
    with consul_engine("consul") as alive:
        call("consul/roles/brief", {"consul_policies": "any", "ttl": "2s", "max_ttl": "5s"})
        grant("leases", {"consul/creds/*": "read", "pki/issue/*": "update", "sys/leases/revoke": "update"})
        yield alive


def use(site, role="long", policy="leases", login=None, **settings):
    site.set_policy(vault={"address": ADDRESS, **(login or {"token_file": site.write("token", new_token(policy))})},
                    secrets={"api": {"vault": f"consul/creds/{role}", "field": "token"}}, **settings)


def records(site):
    return list((site.folder / "state/leases").iterdir())


def test_each_sandbox_has_its_own_until_it_ends(site, origin, consul):
    use(site, workers=2)
    before = set(consul)
    clients = [Client(site, "transparent", proxy) for proxy in [site.serve()] * 2]
    assert consul <= before
    first, second = values = [value_sent(client, origin) for client in clients]
    assert [value_sent(client, origin) for client in clients * 3] == values * 3
    assert consul - before == {first, second} and first != second

    origin.answer(lambda request: reply(f"{first} {second}".encode()))
    assert [client.get().body for client in clients] == [b"*" * len(first) + b" " + b"*" * len(second)] * 2

    clients[0].sandbox.stop()
    wait_for(lambda: first not in consul, 2)
    assert value_sent(clients[1], origin) == second and second in consul
    clients[1].sandbox.process.kill()
    wait_for(lambda: second not in consul, 2)
    wait_for(lambda: not records(site))


def test_each_pod_has_its_own_until_it_ends_or_its_holder_dies(root_site, holders, origin, consul):
    use(root_site, namespaces=["team-a"])
    old = root_site.serve()
    pods = [holders(name, "team-a") for name in ("first", "second", "third")]

    def value_of(pod):
        assert pod.request().status == 200
        return origin.requests[-1].header("Authorization").removeprefix("Bearer ")

    values = [value_of(pod) for pod in pods]
    assert len(set(values)) == 3 and set(values) <= consul
    pods[0].finish()
    wait_for(lambda: values[0] not in consul)
    pods[1].control.close()
    wait_for(lambda: values[1] not in consul)
    assert value_of(pods[2]) == values[2] and values[2] in consul
    root_site.serve()
    assert old.wait() == 0
    values.append(value_of(pods[2]))
    pods[2].finish()
    wait_for(lambda: not consul & set(values))


def test_a_sandbox_of_a_pool_has_none_until_it_is_taken_and_used(site, origin, vault, consul):
    use(site)
    reads = vault.count("consul/creds/long")
    program = site.start(*python_command(site, f"""
with Pool(2, runtime="native", config=os.environ["POLICY"]) as pool:
    eventually(lambda: pool.ready == 2)
    input("warm\\n")
    with pool.take() as box:
        box.run("curl -fsS https://{HOST}/", check=True)
        eventually(lambda: pool.ready == 2)
        input("used\\n")
    input("closed\\n")
"""), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    assert program.process.stdout.readline() == b"warm\n", program.log
    assert vault.count("consul/creds/long") == reads
    program.process.stdin.write(b"\n")
    assert program.process.stdout.readline() == b"used\n", program.log
    value = origin.only_request.header("Authorization").removeprefix("Bearer ")
    assert value in consul and vault.count("consul/creds/long") == reads + 1
    program.process.stdin.write(b"\n")
    wait_for(lambda: value not in consul)
    assert program.process.communicate(b"\n", 20)[0] == b"closed\n" and program.wait() == 0


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_a_private_proxy_revokes_however_the_launcher_ends(any_site, origin, consul, end):
    use(any_site)
    launcher = any_site.start("netpolicy", "run", "-c", any_site.policy, "--", "sh", "-c",
                              f"curl -so /dev/null https://{HOST}/; {'sleep 20' if end == 'kill' else ''}")
    value = wait_for(lambda: origin.requests)[0].header("Authorization").removeprefix("Bearer ")
    if end == "kill":
        assert value in consul
        launcher.process.kill()
    launcher.wait()
    wait_for(lambda: value not in consul, 2)


@pytest.mark.parametrize("end", ["idle", "kill", "crash"])
def test_a_staying_sandbox_keeps_one_lease_until_it_ends(site, origin, consul, end):
    use(site)
    box = site.stay("--idle", "1s" if end == "idle" else "1m")
    for _ in range(2):
        assert site.exec_json(box, f"curl -so /dev/null https://{HOST}/")["exit_code"] == 0
    value, = {request.header("Authorization").removeprefix("Bearer ") for request in origin.requests}
    assert value in consul
    if end == "kill":
        assert site.run("netpolicy", "kill", box).returncode == 0
    elif end == "crash":
        kill(launcher_of(site, box))
    wait_for(lambda: value not in consul, 4)


def test_a_token_has_its_own_until_it_is_revoked_or_expires(site, origin, consul):
    use(site, listen=None)
    proxy = site.serve()
    tokens = [site.create_token("--ttl", ttl) for ttl in ("1h", "1h", "3s")]
    revoked, kept, expiring = (
        value_sent(Client(site, "header", proxy, bearer(token)), origin) for token in tokens)
    site.credproxy("token", "revoke", tokens[0])
    wait_for(lambda: revoked not in consul, 2)
    wait_for(lambda: expiring not in consul, 5)
    assert kept in consul
    assert proxy.stop() == 0 and kept not in consul


def test_it_is_renewed_and_then_replaced_before_its_maximum(site, origin, consul):
    use(site, "brief")
    client = Client(site, "header")
    first = value_sent(client, origin)
    never_renewed = call("consul/creds/brief", method="GET")["data"]["token"]
    wait_for(lambda: never_renewed not in consul)
    assert value_sent(client, origin) == first and first in consul
    origin.answer(lambda request: reply(status=200 if request.header("Authorization")[7:] in consul else 403))
    wait_for(lambda: value_sent(client, origin) != first, interval=0.1)


def test_it_is_replaced_before_the_login_that_made_it_ends(site, origin, consul):
    role_id, secret_id = new_approle("leasing", "leases", token_ttl="3s", token_max_ttl="3s")
    use(site, login={"approle": {"role_id": role_id, "secret_id_file": site.write("secret-id", secret_id)}})
    origin.answer(lambda request: reply(status=200 if request.header("Authorization")[7:] in consul else 403))
    client = Client(site, "header")
    first = value_sent(client, origin)
    wait_for(lambda: value_sent(client, origin) != first, interval=0.05)


def test_a_401_replaces_it_and_both_end_with_the_sandbox(site, origin, consul):
    use(site)
    origin.answer(lambda request: reply(status=401))
    client = Client(site, "transparent")
    assert [client.get().status for _ in range(10)] == [401] * 10
    values = {request.header("Authorization")[7:] for request in origin.requests}
    assert len(values) == 2 and values <= consul
    client.sandbox.stop()
    wait_for(lambda: not values & consul, 2)


def test_a_reload_keeps_it_unless_its_source_is_gone(site, origin, consul):
    use(site)
    client = Client(site, "header")
    value = value_sent(client, origin)
    assert site.credproxy("reload").returncode == 0
    assert value_sent(client, origin) == value
    site.set_policy()
    assert site.credproxy("reload").returncode == 0
    wait_for(lambda: value not in consul, 2)


def test_after_a_crash_the_next_start_revokes_but_a_live_proxys_stay(site, origin, consul):
    use(site)
    client = Client(site, "header")
    value = value_sent(client, origin)
    [record] = records(site)
    assert set(json.loads(record.read_text())) == {"version", "vault", "namespace", "lease_id"}
    assert value not in record.read_text() and record.stat().st_mode & 0o777 == 0o600
    assert site.shell(f"curl -s https://{HOST}/").stdout == "hello" and value in consul

    [worker] = children(client.proxy.pid)
    client.proxy.process.kill()
    wait_for(lambda: not is_running(worker))
    assert value in consul
    site.serve()
    wait_for(lambda: value not in consul and not records(site), 2)


def test_a_revocation_that_is_denied_is_reported_and_tried_again(site, origin, consul):
    grant("forgetful", {"consul/creds/*": "read"})
    use(site, policy="forgetful")
    client = Client(site, "transparent")
    value = value_sent(client, origin)
    client.sandbox.stop()
    wait_for(lambda: "`update` on sys/leases/revoke" in client.proxy.log)
    assert value in consul
    call("sys/policies/acl/forgetful", {"policy": """path "sys/leases/revoke" {
        capabilities = ["update"]
        allowed_parameters = { lease_id = ["consul/creds/long/*"] }
    }"""})
    wait_for(lambda: value not in consul)


def test_a_path_that_needs_a_write_gives_matching_fields_from_one_lease(site, origin, vault, consul):
    call("sys/mounts/pki", {"type": "pki"})
    call("pki/root/generate/internal", {"common_name": "root", "key_type": "ec", "ttl": "24h"})
    call("pki/roles/agent", {"allow_any_name": True, "key_type": "ec", "ttl": "1h", "generate_lease": True})
    source = {"vault": "pki/issue/agent", "data": {"common_name": "agent.test"}}
    site.set_policy({**RULE, "client_certificate": {"certificate": "certificate", "key": "key"}},
                    vault={"address": ADDRESS, "token_file": site.write("token", new_token("leases"))},
                    secrets={name: {**source, "field": field} for name, field in [
                        ("api", "serial_number"), ("certificate", "certificate"), ("key", "private_key")]})
    client = Client(site, "header")
    serial = value_sent(client, origin)
    assert vault.count("pki/issue/agent") == 1
    client.proxy.stop()
    assert call(f"pki/cert/{serial}", method="GET")["data"]["revocation_time"]


def test_an_open_stream_keeps_its_lease_through_an_upgrade(site, origin, consul):
    use(site, drain="30s")
    client = Client(site, "transparent")
    far_ends = []
    origin.handle(lambda request, wire: far_ends.append(wire) or wire.send(chunked_head()))
    stream = client.send()
    assert stream.head().status == 200
    old = origin.only_request.header("Authorization").removeprefix("Bearer ")
    site.serve()
    origin.answer(lambda request: reply())
    new = value_sent(client, origin)
    far_ends[0].send(chunk(f"{old}\n\n".encode()))
    assert stream.chunk() == b"*" * len(old) + b"\n\n" and old != new and {old, new} <= consul
    far_ends[0].send(chunk(b""))
    assert stream.chunk() == b""
    stream.close()
    assert client.proxy.wait() == 0 and old not in consul and new in consul
