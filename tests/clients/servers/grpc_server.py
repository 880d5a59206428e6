"""grpc_server.py PORT CERTIFICATE KEY SECRET_FILE. Messages are plain bytes."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

port = sys.argv[1]
certificate, key, secret = (Path(name).read_bytes() for name in sys.argv[2:])


def admit(context):
    metadata = dict(context.invocation_metadata())
    if metadata.get("authorization") != f"Bearer {secret.decode().strip()}":
        context.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong credential")
    if metadata.get("reply-with") == "gzip":
        context.set_compression(grpc.Compression.Gzip)
    return metadata


def shout(request, context):
    admit(context)
    context.set_trailing_metadata([("length", str(len(request)))])
    return request.upper()


def rally(requests, context):
    admit(context)
    return (request.replace(b"ping", b"pong") for request in requests)


def fail(request, context):
    admit(context)
    context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")


def reflect(request, context):
    return admit(context)["authorization"].encode() + b" " * 1000  # long enough to be worth compressing


server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("lab.Lab", {
    "Shout": grpc.unary_unary_rpc_method_handler(shout),
    "Rally": grpc.stream_stream_rpc_method_handler(rally),
    "Fail": grpc.unary_unary_rpc_method_handler(fail),
    "Reflect": grpc.unary_unary_rpc_method_handler(reflect),
})])
server.add_secure_port(f"0.0.0.0:{port}", grpc.ssl_server_credentials([(key, certificate)]))
server.start()
server.wait_for_termination()
