"""What we forward is the same single request to nginx, Node and h11, however oddly the client wrote it."""

import json
import random
import socket

import h11
import pytest
from support import http2
from support.ingress import Client
from support.mocks import spawn
from support.site import SECRET
from support.sockets import is_listening
from support.waiting import wait_for
from support.wire import Wire, reply

ORIGIN_PORT, NODE_PORT, NGINX_PORT = 8101, 8102, 8103
AUTHORITY = f"127.0.0.1:{ORIGIN_PORT}"
LAST = b"GET /last HTTP/1.1\r\nHost: last\r\nConnection: close\r\n\r\n"

NODE = """
require("http").createServer((request, response) => {
    const pieces = [];
    request.on("data", piece => pieces.push(piece)).on("end", () => {
        const {host, authorization} = request.headers;
        const seen = [request.method, request.url, host, authorization, Buffer.concat(pieces).toString("latin1")];
        response.writeHead(204, {seen: Buffer.from(JSON.stringify(seen)).toString("hex")}).end();
    });
}).listen(%d, "127.0.0.1");
""" % NODE_PORT

# nginx reads each request whole, and tells Node what it read in a request of its own.
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
    access_log off; proxy_buffer_size 32k; proxy_buffers 4 32k;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server { listen 127.0.0.1:%d; location / { proxy_pass http://127.0.0.1:%d; proxy_set_header Host $http_host; } }
}
""" % (NGINX_PORT, NODE_PORT)

METHODS = ["GET", "HEAD", "POST", "POST", "PUT", "DELETE", "OPTIONS", "PATCH", "PROPFIND"]
PATHS = ["/", "/a//b", "/a;b=c", "/%41%2Fb", "/a%0d%0aHost:%20x", "/a?", "/?a=b?c&&;d", "/?%", "/{a}|^", "/a\\b",
         "/http://other/", "/*", "/?HTTP/1.1", "/" + "a" * 2000]
FIELDS = [("x-empty", ""), ("x-inner", "a \t b"), ("x-high", "\x85\xa0\xff"), ("!#$%&'*+-.^_`|~", "1"),
          ("content_length", "3"), ("transfer_encoding", "chunked"), ("content-length-", "3"), ("content.length", "3"),
          ("x-quote", '"a'), ("x-line", "content-length: 3"), ("trailer", "content-length"), ("te", "trailers"),
          ("authorization", "Bearer own"), ("content-encoding", "chunked"), ("cookie", "a=b"), ("x-long", "v" * 1000)]
HTTP1_FIELDS = [("connection", "content-length"), ("connection", "transfer-encoding, host"), ("keep-alive", "1"),
                ("connection", ",, authorization ,"), ("upgrade", "h2c"), ("proxy-connection", "close"),
                ("te", "chunked, gzip")]
BODIES = ["", "a", "0\r\n\r\n", "\r\n", "\0\xff" * 40, "GET /smuggled HTTP/1.1\r\nHost: other\r\n\r\n",
          "0\r\n\r\nGET /smuggled HTTP/1.1\r\nHost: other\r\n\r\n"]
TRAILERS = ["", "", "X-Sum: 1\r\n", "Content-Length: 9\r\n", "Host: other\r\nAuthorization: own\r\n"]


class Recorder:
    """An origin that keeps the very bytes of each request."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", ORIGIN_PORT))
        self.received = b""
        spawn(self.accept)

    def accept(self):
        try:
            while True:
                spawn(self.serve, self.listener.accept()[0])
        except OSError:
            pass  # the test has ended

    def serve(self, connection):
        with connection:
            reader = h11.Connection(h11.SERVER)
            while data := connection.recv(65536):
                self.received += data
                reader.receive_data(data)
                if any(isinstance(event, h11.EndOfMessage) for event in events_of(reader)):
                    connection.sendall(reply())
                    reader = h11.Connection(h11.SERVER)

    def take(self):
        taken, self.received = self.received, b""
        return taken


def events_of(reader):
    while (event := reader.next_event()) not in (h11.NEED_DATA, h11.PAUSED):
        yield event


def read_with_h11(data):
    requests = []
    while data:
        reader = h11.Connection(h11.SERVER)
        reader.receive_data(data)
        head, *pieces, end = events_of(reader)
        assert isinstance(end, h11.EndOfMessage)
        fields = dict(head.headers)
        parts = [head.method, head.target, fields[b"host"], fields.get(b"authorization"),
                 b"".join(piece.data for piece in pieces)]
        requests.append([None if part is None else part.decode("latin-1") for part in parts])
        data = reader.trailing_data[0]
    return requests


def read_with_server(port, data):
    wire = Wire(socket.create_connection(("127.0.0.1", port), 10))
    wire.send(data)
    requests = []
    while wire.reader.peek(1):
        answer = wire.head()
        assert answer.status == 204, (port, data)
        requests.append(json.loads(bytes.fromhex(answer.header("seen"))))
    wire.close()
    return requests


def odd_line(seeded, name, value):
    name = "".join(seeded.choice([letter, letter.upper()]) for letter in name)
    before, after = seeded.choices(["", " ", "\t", " \t "], k=2)
    return f"{name}:{before}{value}{after}\r\n"


def odd_chunks(seeded, body):
    text = ""
    while True:
        size = seeded.randint(1, len(body)) if body else 0
        text += seeded.choice(["%x", "%X", "000%x"]) % size + seeded.choice(["", "", ";a", ' ;a="b;\\""', "\t"])
        if not size:
            return f"{text}\r\n{seeded.choice(TRAILERS)}\r\n"
        text, body = f"{text}\r\n{body[:size]}\r\n", body[size:]


def send_http1(client, seeded, method, path, body):
    fields = [("host", AUTHORITY), *seeded.sample(FIELDS + HTTP1_FIELDS, seeded.randint(0, 6))]
    version = seeded.choice(["1.1", "1.1", "1.0"])
    if version == "1.1" and seeded.random() < 0.5:
        fields.append(("transfer-encoding", seeded.choice(["chunked", "Chunked", "CHUNKED"])))
        body = odd_chunks(seeded, body)
    elif body or seeded.random() < 0.5:
        fields.append(("content-length", seeded.choice(["", "0", "0000"]) + str(len(body))))
    seeded.shuffle(fields)
    lines = "".join(odd_line(seeded, *field) for field in fields)
    start = seeded.choice(["", "\r\n"])
    wire = client.connect()
    wire.send(f"{start}{method} http://{AUTHORITY}{path} HTTP/{version}\r\n{lines}\r\n{body}")
    status = wire.head().status
    wire.close()
    return status


def send_http2(client, seeded, method, path, body):
    fields = [("x-forward-to", f"http://{AUTHORITY}"), *seeded.sample(FIELDS, seeded.randint(0, 6))]
    if seeded.random() < 0.5:
        fields.append(("content-length", str(len(body))))
    wire = client.connect()
    peer = http2.Peer(wire.socket, True)
    stream = peer.request(method, path, *fields, authority="localhost:9090", end=False)
    peer.send(stream, body.encode("latin-1"), end=True)
    status = peer.head(stream).status
    wire.close()
    return status


@pytest.fixture
def recorder():
    recorder = Recorder()
    yield recorder
    recorder.listener.shutdown(socket.SHUT_RDWR)
    recorder.listener.close()


def test_odd_requests_go_on_as_one_plain_request(site, recorder):
    site.start("node", "-e", NODE)
    site.start("nginx", "-p", site.work, "-e", "stderr", "-c", site.write("nginx.conf", NGINX))
    site.set_policy({"url": f"http://{AUTHORITY}", "secret": "api"})
    client = Client(site, "proxy")
    wait_for(lambda: is_listening(NODE_PORT) and is_listening(NGINX_PORT))
    seeded = random.Random(1)
    for send in [send_http1] * 200 + [send_http2] * 60:
        method, path, body = map(seeded.choice, (METHODS, PATHS, BODIES))
        assert send(client, seeded, method, path, body) == 200, (send, method, path, body)
        forwarded = recorder.take() + LAST
        expected = [[method, path, AUTHORITY, f"Bearer {SECRET}", body], ["GET", "/last", "last", None, ""]]
        assert read_with_h11(forwarded) == expected
        assert read_with_server(NODE_PORT, forwarded) == expected
        assert read_with_server(NGINX_PORT, forwarded) == expected
