"""General HTTP and WebSocket clients, with no settings of their own."""

import hashlib
import os

import pytest
from internet import BEARER
from support.mocks import HOST, OTHER
from support.site import MASK, SECRET, output_of
from tools import CLIENTS, WITH_PROGRAMS, WITH_TOOLS, inside

URL = f"https://{HOST}/hello"
CURL = "curl -fsS -w ' %{http_version}'"
URLLIB = f"""-c 'import urllib.request as u; print(u.urlopen("{URL}").read().decode())'"""
HTTPX = f"""python3 -c 'import httpx, sys
r = httpx.Client(http2=sys.argv[1] == "2").get("{URL}"); print(r.text, r.http_version)'"""

# The command, what it prints, and the sandbox's flags.
CALLS = {
    "curl-http1": (f"{CURL} --http1.1 {URL}", "hello 1.1", []),
    "curl-http2": (f"{CURL} {URL}", "hello 2", []),
    "curl-connect": (f"{CURL} -x http://host-proxy:9090 {URL}", "hello 2", []),
    "curl-socks": (f"{CURL} -x socks5h://host-proxy:9090 {URL}", "hello 2", []),
    "curl-base-url": (f"{CURL} http://host-proxy:9090/{HOST}/hello", "hello 1.1", []),
    "wget": (f"wget -nv -O - {URL}", "hello", []),
    "urllib": (f"python3 {URLLIB}", "hello", []),
    "urllib-3.13": (f"python3.13 {URLLIB}", "hello", WITH_TOOLS),
    "requests": (f"""python3 -c 'import requests; print(requests.get("{URL}").text)'""", "hello", []),
    "httpx-http1": (f"{HTTPX} 1", "hello HTTP/1.1", []),
    "httpx-http2": (f"{HTTPX} 2", "hello HTTP/2", []),
    "node-fetch": (f"""node -e 'fetch("{URL}").then(r => r.text()).then(console.log)'""", "hello", WITH_TOOLS),
    "go": (f"go run /opt/programs/get.go {URL}", "hello HTTP/2.0", WITH_PROGRAMS),
    "java-httpclient": (f"java /opt/programs/Get.java HttpClient {URL}", "hello HTTP_2", WITH_PROGRAMS),
    "java-urlconnection": (f"java /opt/programs/Get.java HttpURLConnection {URL}", "hello", WITH_PROGRAMS),
}


@pytest.fixture(autouse=True)
def hello(web):
    for host in HOST, OTHER:
        web.publish(f"{host}/hello", "hello")


def test_the_server_turns_away_a_call_without_the_credential(site, pki):
    call = ["curl", "-sS", "--cacert", pki.ca, "-o", "/dev/null", "-w", "%{http_code} %{http_version}", URL]
    assert output_of(site.run(*call)) == "401 2"
    assert output_of(site.run(*call, "-H", f"Authorization: {BEARER}")) == "200 2"


@pytest.mark.parametrize("client", CALLS)
def test_a_call_arrives_with_the_credential(site, web, client):
    command, expected, flags = CALLS[client]
    assert inside(site, command, *flags).strip() == expected
    assert web.seen("credential", HOST) == {BEARER}


def test_http2_is_spoken_to_the_origin_too(site, web):
    assert inside(site, f"{CURL} {URL}") == "hello 2"
    assert web.seen("protocol", HOST) == {"HTTP/2.0"}


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_curl_moves_a_large_body_each_way(site, web, version):
    content = os.urandom(32 << 20)
    web.publish(f"{HOST}/large", content)
    sized, streamed = inside(site, f"""curl -fsS {version} -O https://{HOST}/large
                                       curl -fsS {version} -T large https://{HOST}/digest; echo
                                       curl -fsS {version} -T - https://{HOST}/digest < large""").split()
    assert sized == streamed == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_a_secret_in_a_compressed_reply_is_masked(site, web, version):
    web.publish(f"{HOST}/key.json", f'"{SECRET}"')
    assert inside(site, f"curl -fsS --compressed {version} https://{HOST}/key.json") == f'"{MASK}"'


def test_node_runs_many_http2_streams_at_once(site, web):
    assert inside(site, f"node /opt/programs/http2.cjs {URL} 300", *WITH_TOOLS).split() == ["hello"] * 300
    assert web.seen("credential", HOST) == {BEARER}


def test_a_client_that_pins_the_origins_ca_works_with_passthrough(site, pki):
    call = f"{CURL} --cacert /opt/ca.pem --capath /nonexistent https://{OTHER}/hello", "--ro", f"{pki.ca}:/opt/ca.pem"
    site.set_policy(f"https://{OTHER}")
    assert site.shell(*call).returncode == 60
    site.set_policy({"url": f"https://{OTHER}", "tls": "passthrough"})
    assert inside(site, *call) == "hello 2"


def test_a_websocket_gets_the_credential_and_carries_messages(site, web):
    output = inside(site, f"python3 /opt/programs/websocket_client.py wss://{HOST}/echo", *WITH_PROGRAMS)
    assert output == "closed with 1000\n"
    assert web.seen("credential", HOST, "/echo") == {BEARER}


def test_chromium_loads_a_page_that_uses_fetch_and_a_websocket(site, web):
    web.publish(f"{HOST}/page.html", (CLIENTS / "page.html").read_text())
    web.apis.gate.clear()
    page = output_of(site.shell(f"chromium --headless --no-sandbox --dump-dom https://{HOST}/page.html"))
    assert "<title>hello over h2</title>" in page
    assert web.seen("credential", HOST) == {BEARER}
