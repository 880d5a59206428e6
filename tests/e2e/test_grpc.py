"""gRPC with a credential, between grpcio's own client and server, and message by message."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from support import http2
from support.http2 import URL, Reset, envelope
from support.ingress import Client
from support.mocks import HOST
from support.site import MASK, RULE, SECRET

CLIENT = """
import grpc, queue, sys
target, compression = sys.argv[1], grpc.Compression[sys.argv[2]]
channel = (grpc.secure_channel(target, grpc.ssl_channel_credentials(), compression=compression) if "5001" in target
           else grpc.insecure_channel(target))
print(channel.unary_unary("/lab/Who")(b"x" * 1000, timeout=20).decode().strip())
turns = queue.Queue()
replies = channel.stream_stream("/lab/Echo")(iter(turns.get, None), timeout=20)
for word in (b"one", b"two", b"x" * 300000):
    turns.put(word)
    assert next(replies) == word
turns.put(None)
print(list(replies), replies.code().name, replies.trailing_metadata()[0].value)
try:
    channel.unary_unary("/lab/Missing")(b"", timeout=20)
except grpc.RpcError as error:
    print(error.code().name)
"""


def who(request, context):
    context.set_compression(grpc.Compression.Gzip)
    return dict(context.invocation_metadata())["authorization"].encode() + b" " * 1000


def echo(requests, context):
    yield from requests
    context.set_trailing_metadata([("done", "yes")])


@pytest.fixture
def server(pki, resolver):
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("lab", {
        "Who": grpc.unary_unary_rpc_method_handler(who), "Echo": grpc.stream_stream_rpc_method_handler(echo)})])
    key_pair = pki.server[1].read_bytes(), pki.server[0].read_bytes()
    server.add_secure_port("127.0.0.1:5001", grpc.ssl_server_credentials([key_pair]))
    server.add_insecure_port("127.0.0.1:5002")
    server.start()
    resolver.records[HOST] = ["127.0.0.1"]
    yield
    server.stop(0).wait()


@pytest.mark.parametrize("url, compression", [(f"https://{HOST}:5001", "NoCompression"),
                                              (f"https://{HOST}:5001", "Gzip"),
                                              (f"http://{HOST}:5002", "NoCompression")])
def test_unary_and_two_way_calls(site, server, url, compression):
    site.set_policy({**RULE, "url": url, "addresses": "127.0.0.1"})
    result = site.netpolicy("run", "--", "/usr/bin/python3", "-c", CLIENT, url.split("//")[1], compression)
    assert result.stdout == f"Bearer {MASK}\n[] OK yes\nUNIMPLEMENTED\n", result.stderr
    assert [line for line in site.audit() if "error" in line] == []


@pytest.fixture
def call(site, origin2):
    site.set_policy({**RULE, "url": URL})
    near = http2.connect(Client(site, "connect"))
    stream = near.request("POST", "/", ("content-type", "application/grpc"), ("grpc-accept-encoding", "snappy"))
    far = origin2.accept()
    request = far.next_request()
    assert request.header("grpc-accept-encoding") == "identity"
    far.send_head(request.stream, [(":status", 200), ("content-type", "application/grpc")])
    return lambda data: far.send(request.stream, data), near.pieces(near.head(stream))


def test_a_whole_message_is_masked_and_never_held_back(call):
    send, pieces = call
    for sent, expected in [(envelope(b"word"), b"word"), (envelope(SECRET.encode()), MASK.encode()),
                           (envelope(gzip.compress(SECRET.encode()), 1), MASK.encode())]:
        for byte in sent:
            send(bytes([byte]))
        received = b""
        while len(received) < 5 + len(expected):
            received += next(pieces)
        assert received == envelope(expected)


@pytest.mark.parametrize("message", [b"not gzip", gzip.compress(bytes(5 << 20))], ids=["unknown", "too-large"])
def test_a_compressed_message_that_cannot_be_searched_cuts_the_call(call, message):
    send, pieces = call
    send(envelope(message, 1))
    with pytest.raises(Reset, match="INTERNAL_ERROR"):
        next(pieces)
