"""Sandboxes whose only way out is a proxy that checks requests and adds credentials."""
from ._async import AsyncFiles, AsyncInterpreter, AsyncPool, AsyncProcess, AsyncSandbox
from ._errors import CommandError, NotInstalledError, ProtocolError, SandboxError, SandboxGoneError, StartError
from ._files import FileInfo, Files
from ._interpreter import Evaluation, Interpreter
from ._options import Options
from ._pool import Pool
from ._process import Process, Result
from ._sandbox import Sandbox

__all__ = ["AsyncFiles", "AsyncInterpreter", "AsyncPool", "AsyncProcess", "AsyncSandbox", "CommandError", "Evaluation",
           "FileInfo", "Files", "Interpreter", "NotInstalledError", "Options", "Pool", "Process", "ProtocolError",
           "Result", "Sandbox", "SandboxError", "SandboxGoneError", "StartError"]
