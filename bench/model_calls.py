"""model_calls.py URL BODY COUNT [HEADER...]. Makes streamed Chat calls, one at a time, and prints how many events came.
It may run inside a sandbox. serve() is the origin that answers them."""

import http.client
import json
import socket
import ssl
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

PAUSE_SECONDS = 0.0005  # long enough for credproxy to pass one event on before the next comes


def events(count: int) -> list[bytes]:
    head: dict[str, object] = {
        "id": "chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT", "object": "chat.completion.chunk", "created": 1767225600,
        "model": "gpt-5-2025-08-07", "service_tier": "default", "system_fingerprint": "fp_44709d6fcb"}
    words = [" the", " value", "\n    ", " \"naïve\"", " of", "()", " return"]
    deltas = [*({"content": words[number % len(words)]} for number in range(count - 3)), {}]
    usage = {"prompt_tokens": 100, "completion_tokens": count, "total_tokens": 100 + count,
             "prompt_tokens_details": {"cached_tokens": 64}, "completion_tokens_details": {"reasoning_tokens": 0}}
    pieces: list[object] = [head | {"usage": None, "choices": [
        {"index": 0, "delta": delta, "logprobs": None, "finish_reason": None if delta else "stop"}]}
        for delta in deltas]
    pieces.append(head | {"choices": [], "usage": usage})
    texts = [*(json.dumps(piece, separators=(",", ":"), ensure_ascii=False) for piece in pieces), "[DONE]"]
    return [f"data: {text}\n\n".encode() for text in texts]


def answer(client: ssl.SSLSocket, key: str) -> None:
    """The path is /PACE/EVENTS/v1/chat/completions."""
    with client, client.makefile("rb") as reader:
        while line := reader.readline():
            headers = http.client.parse_headers(reader)
            if headers["Authorization"] != f"Bearer {key}":
                raise RuntimeError("the request lacks the credential")
            reader.read(int(headers["Content-Length"]))
            pace, count = line.decode().split("/")[1:3]
            chunks = [b"%x\r\n%s\r\n" % (len(event), event) for event in [*events(int(count)), b""]]
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
            for chunk in [b"".join(chunks)] if pace == "together" else chunks:
                client.sendall(chunk)
                time.sleep(PAUSE_SECONDS)


def serve(listener: socket.socket, key: str) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem", "server.key")
    while True:
        client = listener.accept()[0]
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=answer, args=(tls.wrap_socket(client, server_side=True), key), daemon=True).start()


def call(url: str, body: bytes, count: int, headers: list[str]) -> None:
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    connection, seen = kind(parts.netloc, timeout=60), 0
    fields = dict(header.split(": ", 1) for header in ["Content-Type: application/json", *headers])
    for _ in range(count):
        connection.request("POST", parts.path, body, fields)
        text = connection.getresponse().read()
        if not text.endswith(b"data: [DONE]\n\n") or b'"completion_tokens"' not in text:
            raise RuntimeError(f"unexpected reply: {text[-500:]!r}")
        seen += text.count(b"data: ")
    print(seen)


if __name__ == "__main__":
    call(sys.argv[1], Path(sys.argv[2]).read_bytes(), int(sys.argv[3]), sys.argv[4:])
