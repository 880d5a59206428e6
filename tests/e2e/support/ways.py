"""conftest.py still imports these by this name."""

from .ingress import WAYS, Client  # noqa: F401
