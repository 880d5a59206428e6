"""Clients that do not speak HTTP to the proxy."""

import pytest
from internet import POSTGRES_PORT
from support.mocks import PRIVATE_V4
from support.waiting import wait_for
from tools import inside

DATABASE = "db.example.test"
PASSWORD = "the-sandbox-holds-this"


@pytest.fixture(scope="module")
def postgres(internet):
    internet.start_postgres(PASSWORD)


def psql(query, sslmode="require"):
    return f"psql -At 'postgresql://agent:{PASSWORD}@{DATABASE}/postgres?sslmode={sslmode}' -c '{query}'"


@pytest.mark.parametrize("sslmode, encrypted", [("disable", "f"), ("require", "t")])
def test_psql_queries_through_a_tcp_rule(site, postgres, sslmode, encrypted):
    site.set_policy(f"tcp://{DATABASE}:{POSTGRES_PORT}")
    assert inside(site, psql("select ssl from pg_stat_ssl where pid = pg_backend_pid()", sslmode)).strip() == encrypted


def test_a_private_database_needs_its_address_in_the_rule(site, postgres, resolver):
    resolver.records[DATABASE] = [PRIVATE_V4]
    site.set_policy(f"tcp://{DATABASE}:{POSTGRES_PORT}")
    assert site.shell(psql("select 1")).returncode == 2 and set(site.refusals()) == {"non_public_address"}
    site.set_policy({"url": f"tcp://{DATABASE}:{POSTGRES_PORT}", "addresses": [PRIVATE_V4]})
    assert inside(site, psql("select count(*) from generate_series(1, 1000)")) == "1000\n"


def fetch_when_up(site, port):
    return wait_for(lambda: site.run("curl", "-fs", f"http://localhost:{port}/note").stdout)


def test_a_server_on_the_host_is_reached_through_host_port(site):
    site.write("work/note", "from the host")
    site.start("python3", "-m", "http.server", "-b", "127.0.0.1", "8001")
    fetch_when_up(site, 8001)
    call = "curl -fsS http://localhost:8001/note"
    assert site.shell(call).returncode == 7
    assert inside(site, call, "--host-port", "8001") == "from the host"


def test_a_server_inside_is_reached_through_publish(site):
    site.start("netpolicy", "run", "-c", site.policy, "--publish", "8002", "--", "sh", "-c",
               "printf 'from inside' > note; exec python3 -m http.server -b 127.0.0.1 8002")
    assert fetch_when_up(site, 8002) == "from inside"
