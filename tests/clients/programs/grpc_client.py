"""grpc_client.py HOST:PORT (plain | gzip) CALL"""

import queue
import sys

import grpc

target, encoding, call = sys.argv[1:]
channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(),
                              compression=grpc.Compression.Gzip if encoding == "gzip" else None)
options = {"timeout": 20, "metadata": [("reply-with", encoding)]}


def shout():
    answer, outcome = channel.unary_unary("/lab.Lab/Shout").with_call(b"hello" * 200000, **options)
    print(answer == b"HELLO" * 200000, dict(outcome.trailing_metadata())["length"])


def rally():
    """Each ping waits for the pong before it, so a message that is held back stops the call."""
    pings = queue.Queue()
    pongs = channel.stream_stream("/lab.Lab/Rally")(iter(pings.get, None), **options)
    for number in range(20):
        pings.put(b"ping%d" % number * 100)
        assert next(pongs) == b"pong%d" % number * 100
    pings.put(None)
    print(list(pongs), pongs.code().name)


def fail():
    error = channel.unary_unary("/lab.Lab/Fail").future(b"", **options).exception()
    print(error.code().name, error.details())


def reflect():
    print(channel.unary_unary("/lab.Lab/Reflect")(b"", **options).decode().strip())


{"shout": shout, "rally": rally, "fail": fail, "reflect": reflect}[call]()
