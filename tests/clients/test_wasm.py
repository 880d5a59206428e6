"""A WebAssembly runtime is an ordinary command."""

from internet import BEARER
from support.mocks import HOST, OTHER
from support.site import output_of
from tools import WITH_TOOLS


def fetch(site, host):
    request = (f"GET / HTTP/1.1\r\nHost: host-proxy:9090\r\nX-Forward-To: https://{host}/hello\r\n"
               "Connection: close\r\n\r\n")
    return output_of(site.netpolicy("run", *WITH_TOOLS, "--", "wasmer", "run", "--net", "/opt/programs/fetch.wat",
                                    input=request))


def test_a_module_under_wasmer_gets_the_credential_and_the_refusals(site, web):
    web.publish(f"{HOST}/hello", "hello")
    reply = fetch(site, HOST)
    assert reply.startswith("HTTP/1.1 200") and reply.endswith("hello")
    assert web.seen("credential", HOST) == {BEARER}
    assert fetch(site, OTHER).startswith("HTTP/1.1 403")
