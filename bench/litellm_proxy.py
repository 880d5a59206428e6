"""Starts LiteLLM's proxy. It imports fastapi-sso for its login page alone, and conda-forge lacks that package."""

import importlib
import sys
import types

for name in ("fastapi_sso", "fastapi_sso.sso", "fastapi_sso.sso.base", "fastapi_sso.sso.microsoft"):
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(OpenID=object, DiscoveryDocument=object, MicrosoftSSO=object)

importlib.import_module("litellm").run_server()
