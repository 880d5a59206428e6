"""The asyncio classes. Each call runs its blocking twin in a thread of its own, so none waits for a free worker."""
from __future__ import annotations

import asyncio
import concurrent.futures
import functools
import inspect
import threading
from collections.abc import AsyncIterator, Coroutine, Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Callable, Generic, TypeVar

from . import _cancellation
from ._files import Files
from ._interpreter import Interpreter
from ._options import Options, Path
from ._pool import Pool
from ._process import Listener, Process, Result
from ._sandbox import Sandbox

if TYPE_CHECKING:
    from typing_extensions import ParamSpec, Unpack

    P = ParamSpec("P")

T = TypeVar("T")
Opened = TypeVar("Opened", bound="Opening[Any]")


async def in_thread(work: Callable[[], T], undo: Callable[[T], object] | None = None) -> T:
    """If cancelled, it waits for the work to clean up, and gives `undo` a result that came all the same."""
    scope = _cancellation.Scope()
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

    def run() -> None:
        _cancellation.current.set(scope)
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    def clean_up() -> None:
        if outcome.exception() is None and undo:
            undo(outcome.result())

    threading.Thread(target=run, name="credproxy call", daemon=True).start()
    done = asyncio.wrap_future(outcome)
    try:
        return await asyncio.shield(done)
    except asyncio.CancelledError:
        done.add_done_callback(asyncio.Future.exception)
        scope.cancel()
        await to_the_end(clean_up)
        raise


async def to_the_end(work: Callable[[], None]) -> None:
    """For cleaning up, which goes on even if the task is cancelled."""
    pool = concurrent.futures.ThreadPoolExecutor(1)
    done = asyncio.wrap_future(pool.submit(work))
    pool.shutdown(wait=False)
    await asyncio.shield(done)


def awaitable(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(*arguments: P.args, **options: P.kwargs) -> T:
        return await in_thread(functools.partial(method, *arguments, **options))

    return call


def on_this_loop(listener: Listener) -> Listener:
    loop = asyncio.get_running_loop()

    async def call(text: str) -> None:
        if listener and inspect.isawaitable(result := listener(text)):
            await result

    def relay(text: str) -> None:
        done = asyncio.run_coroutine_threadsafe(call(text), loop)
        try:
            _cancellation.checkpoint(done.cancel)
            done.result()
        finally:
            done.cancel()

    return relay if listener else None


class Opening(Generic[T]):
    """Something that is made by `await` or by `async with`, which also closes it."""

    def __init__(self, make: Callable[[], T], end: Callable[[T], None]) -> None:
        self._make, self._end = make, end
        self._made: T | None = None

    @property
    def _twin(self) -> T:
        if self._made is None:
            raise RuntimeError(f"this {type(self).__name__} needs `await` or `async with` first")
        return self._made

    async def __aenter__(self: Opened) -> Opened:
        if self._made is None:
            self._made = await in_thread(self._make, self._end)
        return self

    def __await__(self: Opened) -> Generator[Any, None, Opened]:
        return self.__aenter__().__await__()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await to_the_end(functools.partial(self._end, self._twin))


class AsyncFiles:
    def __init__(self, files: Files) -> None:
        self.read = awaitable(files.read)
        self.read_text = awaitable(files.read_text)
        self.write = awaitable(files.write)
        self.list = awaitable(files.list)
        self.stat = awaitable(files.stat)
        self.exists = awaitable(files.exists)
        self.mkdir = awaitable(files.mkdir)
        self.remove = awaitable(files.remove)
        self.upload = awaitable(files.upload)
        self.download = awaitable(files.download)


class AsyncInterpreter:
    def __init__(self, interpreter: Interpreter) -> None:
        self.run = awaitable(interpreter.run)
        self.close = awaitable(interpreter.close)

    async def __aenter__(self) -> AsyncInterpreter:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncProcess(Opening[Process]):
    async def write(self, data: str | bytes) -> None:
        await awaitable(self._twin.write)(data)

    async def end_input(self) -> None:
        await in_thread(self._twin.end_input)

    async def signal(self, number: int) -> None:
        await awaitable(self._twin.signal)(number)

    async def kill(self) -> None:
        await self.close()

    async def wait(self, timeout: float | None = None) -> Result:
        return await awaitable(self._twin.wait)(timeout)

    async def stream(self) -> AsyncIterator[tuple[str, str]]:
        # Only the wait is in a thread, so that a cancellation drops no text.
        while await in_thread(self._twin._await_text):
            while pair := self._twin._pop_text():
                yield pair


class AsyncSandbox(Opening[Sandbox]):
    def __init__(self, *, keep: bool = False, **options: Unpack[Options]) -> None:
        super().__init__(functools.partial(Sandbox, keep=keep, **options), Sandbox.close)

    @classmethod
    def _from(cls, make: Callable[[], Sandbox]) -> AsyncSandbox:
        sandbox = cls()
        sandbox._make = make
        return sandbox

    @classmethod
    def connect(cls, id_or_name: str) -> AsyncSandbox:
        return cls._from(functools.partial(Sandbox.connect, id_or_name))

    @property
    def id(self) -> str:
        return self._twin.id

    @property
    def name(self) -> str | None:
        return self._twin.name

    @property
    def ports(self) -> dict[int, int]:
        return self._twin.ports

    @property
    def files(self) -> AsyncFiles:
        return AsyncFiles(self._twin.files)

    def port(self, inside: int) -> int:
        return self._twin.port(inside)

    def url(self, inside: int) -> str:
        return self._twin.url(inside)

    def interpreter(self, python: str = "python3") -> AsyncInterpreter:
        return AsyncInterpreter(self._twin.interpreter(python))

    async def run(self, command: str | Sequence[Path], *, cwd: Path | None = None,
                  env: Mapping[str, str] | None = None, input: str | bytes | None = None, timeout: float | None = None,
                  check: bool = False, on_stdout: Listener = None, on_stderr: Listener = None) -> Result:
        return await awaitable(self._twin.run)(command, cwd=cwd, env=env, input=input, timeout=timeout, check=check,
                                               on_stdout=on_this_loop(on_stdout), on_stderr=on_this_loop(on_stderr))

    def spawn(self, command: str | Sequence[Path], *, cwd: Path | None = None, env: Mapping[str, str] | None = None,
              timeout: float | None = None) -> AsyncProcess:
        return AsyncProcess(functools.partial(self._twin.spawn, command, cwd=cwd, env=env, timeout=timeout),
                            Process.kill)

    async def snapshot(self, image: str, *, replace: bool = False) -> str:
        return await awaitable(self._twin.snapshot)(image, replace=replace)

    async def usage(self) -> dict[str, Any] | None:
        return await in_thread(self._twin.usage)

    async def kill(self) -> None:
        await to_the_end(self._twin.kill)


class AsyncPool(Opening[Pool]):
    def __init__(self, size: int = 2, **options: Unpack[Options]) -> None:
        super().__init__(functools.partial(Pool, size, **options), Pool.close)

    @property
    def ready(self) -> int:
        return self._twin.ready

    def take(self, *, files: Mapping[str, str | bytes] | None = None, env: Mapping[str, str] | None = None,
             timeout: float | None = None) -> AsyncSandbox:
        return AsyncSandbox._from(functools.partial(self._twin.take, files=files, env=env, timeout=timeout))
