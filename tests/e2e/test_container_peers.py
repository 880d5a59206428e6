"""A container reaches another on its network by name, only by a rule, and only through the proxy."""

from support.engines import HOSTS_PROGRAMS, Engine
from support.mocks import PRIVATE_V4
from support.site import ORDINARY_ID, SECRET, Site, output_of
from support.waiting import PATIENCE, wait_for

SUBNET = "10.81.0.0/24"
PEER_MARK = 0x70656572
SERVE = ("mkdir -p /www/cgi-bin; echo served > /www/index.html; "
         "printf '#!/bin/sh\\necho; echo $REMOTE_ADDR $HTTP_X_KEY' > /www/cgi-bin/who; chmod +x /www/cgi-bin/who; "
         "httpd -p 5432 -h /www; httpd -p 8081 -h /www; exec httpd -f -p 8080 -h /www")
DB = {"url": "tcp://db:5432", "addresses": [SUBNET]}
API = {"url": "http://api:8080", "addresses": [SUBNET], "secret": "api", "auth": {"type": "header", "name": "X-Key"}}


def fetch(engine, name, url):
    return engine.exec(name, f"curl -sS -m 20 {url}").stdout.strip()


def project(engine, *flags):
    """A network with a server that is both `db` and `api`, and a guarded container."""
    network = engine.network(f"--subnet={SUBNET}")
    server = engine.start("--network", network, "--network-alias=db", "--network-alias=api", script=SERVE, runtime=None)
    # All start before any asks for a name. A new one may change the MAC address of Podman's bridge, and with it the
    # resolver's, which the others would then miss until their ARP entries expire.
    plain, guarded = (engine.start("--network", network, *flags, runtime=runtime) for runtime in (None, "credproxy"))
    wait_for(lambda: fetch(engine, plain, "http://db:8080/") == "served", PATIENCE)
    return network, server, plain, guarded


def test_a_peer_is_reached_by_name_only_where_a_rule_says(engine):
    proxy = engine.serve(DB, API, "http://db:8081")
    network, server, plain, guarded = project(engine)
    assert fetch(engine, guarded, "http://db:5432/") == "served"
    assert fetch(engine, guarded, "http://api:8080/cgi-bin/who").endswith(
        f"{engine.address_of(guarded, network)}] {'*' * len(SECRET)}")
    assert [(line["container"], line["url"], line["decision"]) for line in engine.site.decisions()] == [
        (guarded, "tcp://db:5432", "allow"), (guarded, "http://api:8080/cgi-bin/who", "allow")]

    for place in ("db:8080", "db:8081", f"{server}:8080", f"{engine.address_of(server, network)}:5432"):
        assert output_of(engine.exec(plain, f"curl -sS http://{place}/")) == "served\n"
        assert fetch(engine, guarded, f"http://{place}/") != "served"
    assert "non_public_address" in engine.site.refusals()  # the rule for port 8081 has no `addresses`

    engine.site.serve()
    assert proxy.wait() == 0 and fetch(engine, guarded, "http://db:5432/") == "served"


def test_a_name_that_no_peer_has_is_the_hosts_or_nobodys(engine, resolver):
    engine.serve({"url": "http://wiki", "addresses": ["10.9.0.0/24"]}, {"url": "http://gone", "addresses": [SUBNET]})
    resolver.records.update(wiki=[PRIVATE_V4], gone=[])
    assert fetch(engine, engine.start("--network=none"), "http://wiki/") == "hello"
    for flags in ([], ["--network", engine.network(f"--subnet={SUBNET}")],
                  ["--network", engine.network("--internal", "--subnet=10.82.0.0/24")]):
        name = engine.start(*flags)
        assert fetch(engine, name, "http://wiki/") == "hello"
        assert "no running container on its networks has this name" in fetch(engine, name, "http://gone/")


def test_many_connections_at_once_pass_over_a_replica_that_is_down(docker):
    docker.serve(DB)
    network, _, _, guarded = project(docker, *HOSTS_PROGRAMS)
    docker.start("--network", network, "--network-alias=db", runtime=None)
    program = """
import socket
from concurrent.futures import ThreadPoolExecutor
def get(_):
    with socket.create_connection(("db", 5432), 60) as connection:
        connection.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        return connection.makefile().read().endswith("served\\n")
print(sum(ThreadPoolExecutor(8).map(get, range(100))))"""
    assert docker.python(guarded, program) == "100"


def test_the_container_cannot_mark_a_socket_of_its_own(docker):
    docker.serve(DB)
    _, _, plain, guarded = project(docker, "--security-opt=seccomp=unconfined", *HOSTS_PROGRAMS)
    program = f"""
import ctypes, socket
made = socket.socket()
{{}}
try:
    made.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, {PEER_MARK})
    print("marked")
except PermissionError:
    print("refused")"""
    assert [docker.python(name, program.format("")) for name in (plain, guarded)] == ["marked", "refused"]
    as_root_of_a_new_user_namespace = "assert ctypes.CDLL(None).unshare(0x10000000) == 0"
    assert docker.python(guarded, program.format(as_root_of_a_new_user_namespace)) == "refused"


def test_another_users_engine_gets_peers_but_can_lead_no_secret_to_one(machines, pki, resolver):
    resolver.records["api"] = []
    engine = Engine(machines("rootless-podman"), pki)
    engine.site = Site(pki, as_root=True)
    try:
        engine.machine.make_folder(engine.machine.control.parent)
        engine.serve(DB, API, groups=[str(ORDINARY_ID)])
        guarded = project(engine)[-1]
        assert fetch(engine, guarded, "http://db:5432/") == "served"
        assert "only if root or the proxy's own user" in fetch(engine, guarded, "http://api:8080/cgi-bin/who")
    finally:
        engine.close()
        engine.machine.control.unlink(missing_ok=True)
