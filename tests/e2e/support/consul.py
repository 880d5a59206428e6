"""Leases of the lab's Vault. Its Consul engine makes them, in a mock Consul that knows which are alive."""

import contextlib
import threading
import uuid

from .service import Service
from .vault import call
from .wire import json_reply


class Leases(set):
    """The values that have been made and not revoked. A revocation waits while `gate` is clear."""

    def __init__(self):
        self.gate = threading.Event()
        self.gate.set()


@contextlib.contextmanager
def consul_engine(mount):
    """With the role `long`."""
    alive = Leases()

    def answer(request):
        if request.method == "DELETE":
            alive.gate.wait()
            alive.discard("value-" + request.target.rsplit("/", 1)[1])
            return json_reply(True)
        accessor = str(uuid.uuid4())
        alive.add(f"value-{accessor}")
        return json_reply({"AccessorID": accessor, "SecretID": f"value-{accessor}"})

    with Service(answer) as service:
        call(f"sys/mounts/{mount}", {"type": "consul"})
        call(f"{mount}/config/access", {"address": f"127.0.0.1:{service.port}", "token": "management"})
        call(f"{mount}/roles/long", {"consul_policies": "any", "ttl": "1h"})
        yield alive
