"""grpcio on both sides. The server refuses a call that lacks the real credential."""

import pytest
from internet import GRPC_PORT
from support.site import MASK
from tools import WITH_PROGRAMS, inside

TARGET = f"grpc.example.test:{GRPC_PORT}"
each_encoding = pytest.mark.parametrize("encoding", ["plain", "gzip"])


@pytest.fixture(scope="module", autouse=True)
def server(internet):
    internet.start_grpc()


def call(site, name, encoding="plain", rule={"secret": "api"}):
    site.set_policy({"url": f"https://{TARGET}", **rule})
    return inside(site, f"python3 /opt/programs/grpc_client.py {TARGET} {encoding} {name}", *WITH_PROGRAMS).strip()


@each_encoding
def test_a_unary_call_returns_its_answer_and_trailers(site, encoding):
    assert call(site, "shout", encoding) == "True 1000000"


@each_encoding
def test_a_two_way_call_passes_each_message_at_once(site, encoding):
    assert call(site, "rally", encoding) == "[] OK"


@each_encoding
def test_a_reflected_credential_is_masked(site, encoding):
    assert call(site, "reflect", encoding) == f"Bearer {MASK}"


def test_the_servers_error_reaches_the_client(site):
    assert call(site, "fail") == "NOT_FOUND no such thing"


def test_a_rule_without_a_secret_adds_none(site):
    assert call(site, "fail", rule={}) == "UNAUTHENTICATED wrong credential"
