"""One client for every way in, so that one suite runs on them all."""

import socket
import ssl

from .mocks import HOST, dns_query, dns_result
from .wire import Wire

PROXY_ADDRESS, WEB_ADDRESS = "198.18.0.1", "198.18.0.3"
PUBLIC_WEB_ADDRESS = "192.52.193.3"  # what a sandbox is told for a host whose rule has no `addresses`
CALL_BY_HEADER = f"curl -sS http://host-proxy:9090/ -H 'X-Forward-To: https://{HOST}/user'"
WAYS = ["header", "proxy", "base_url", "connect", "socks", "transparent"]
INTERCEPTED = ("connect", "socks", "transparent")


def dial_proxy(port=9090):
    return socket.create_connection(("127.0.0.1", port), 10)


def ask(sandbox, name, kind=1, server=PROXY_ADDRESS):
    """(rcode, the address or None) for a DNS query from inside."""
    with sandbox.connect(server, 53, socket.SOCK_DGRAM) as connection:
        connection.send(dns_query(name, kind))
        return dns_result(connection.recv(512))


def bearer(token):
    return [f"Proxy-Authorization: Bearer {token}"]


def socks_connect(wire, host, port, password=None):
    """The proxy's answer, or None if it refuses the greeting or the password."""
    wire.send(b"\5\1\2" if password else b"\5\1\0")
    if wire.exactly(2) == b"\5\xff":
        return None
    if password:
        wire.send(b"\1\5agent" + bytes([len(password)]) + password.encode())
        if wire.exactly(2) != b"\1\0":
            return None
    wire.send(b"\5\1\0\3" + bytes([len(host)]) + host.encode() + port.to_bytes(2))
    return wire.exactly(10)[1]


class Client:
    def __init__(self, site, way, proxy=None, headers=()):
        self.way = way
        self.proxy = proxy or site.serve()
        self.proxy_headers = list(headers)
        if way in INTERCEPTED:
            self.tls = ssl.create_default_context(cadata=site.credproxy("ca").stdout)
            self.tls.verify_flags |= ssl.VERIFY_X509_STRICT
        if way == "transparent":
            self.sandbox = site.sandbox("--proxy", site.control)

    def tunnel(self, authority):
        """(the wire, the proxy's answer to CONNECT)"""
        wire = Wire(dial_proxy())
        wire.send("\r\n".join([f"CONNECT {authority} HTTP/1.1", f"Host: {authority}", *self.proxy_headers, "", ""]))
        return wire, wire.head()

    def connect(self, host=HOST, port=443):
        if self.way == "connect":
            wire, answer = self.tunnel(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
            assert answer.status == 200
            plain = wire.socket
            wire.reader.close()
        elif self.way == "socks":
            wire = Wire(plain := dial_proxy())
            assert socks_connect(wire, host, port) == 0
            wire.reader.close()
        else:
            plain = self.sandbox.connect(WEB_ADDRESS, port) if self.way == "transparent" else dial_proxy()
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.way not in INTERCEPTED or port == 80:
            return Wire(plain)
        return Wire(self.tls.wrap_socket(plain, server_hostname=host))

    def head(self, method="GET", path="/", *headers, host=HOST, port=443, version="1.1"):
        host = f"[{host}]" if ":" in host else host
        authority = host if port in (80, 443) else f"{host}:{port}"
        origin = f"{'http' if port == 80 else 'https'}://{authority}"
        own = {"header": ["Host: localhost:9090", f"X-Forward-To: {origin}", *self.proxy_headers],
               "base_url": ["Host: localhost:9090", *self.proxy_headers],
               "proxy": [f"Host: {authority}", *self.proxy_headers]}.get(self.way, [f"Host: {authority}"])
        target = {"proxy": origin, "base_url": f"/{host}:{port}"}.get(self.way, "") + path
        return "\r\n".join([f"{method} {target} HTTP/{version}", *own, *headers, "", ""]).encode("latin-1")

    def send(self, method="GET", path="/", *headers, host=HOST, port=443, body=None):
        wire = self.connect(host, port)
        if body is not None:
            headers += (f"Content-Length: {len(body)}",)
        wire.send(self.head(method, path, *headers, host=host, port=port) + (body or b""))
        return wire

    def request(self, *arguments, **options):
        wire = self.send(*arguments, **options)
        try:
            return wire.message()
        finally:
            wire.close()

    def get(self, path="/", *headers, **options):
        return self.request("GET", path, *headers, **options)


def value_sent(client, origin, status=200):
    """The bearer token that the origin gets with one more request."""
    assert client.get().status == status, client.proxy.log
    return origin.requests[-1].header("Authorization").removeprefix("Bearer ")
