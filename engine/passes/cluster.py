"""Connects to a Ray cluster or starts a local one, and runs tasks that end when the job does."""

import logging
import os
import re
import socket
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError, explain_os_error
from toktui.engine.base.network import wait_for
from toktui.engine.passes.reading import require_divisible
from toktui.engine.sources import Corpus, Limits, usable_threads
from toktui.engine.sources.files.remote import is_remote
from toktui.rustbpe import _core

Ref = Any  # a ray.ObjectRef

LOOPBACK = "127.0.0.1"
TESTED_RELEASE = "2.61"
"""The only release of Ray with which toktui starts a node, as `contained` patches its internals."""

_INSTALL = f"pip install 'ray=={TESTED_RELEASE}.*'"
_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10
_RETRIES = 5
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else `uv run` has the working folder uploaded
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
# Despite its name, this variable works on Linux too. It makes Ray bind to loopback, and not look up
# the machine's external address.
_ONLY_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def check_request(address: str, limits: Limits) -> None:
    """Refuse, before any work, what cannot run on Ray."""
    if address not in ("local", "auto"):
        _host_and_port(address)
    require_divisible(limits, "--ray")
    if find_spec("ray") is None:
        if address == "local":
            raise ToktuiError("--ray needs Ray.", f"Install it with: {_INSTALL}")
        remedy = "Install the release that the cluster runs, with: pip install ray==VERSION"
        raise ToktuiError("--ray needs Ray.", remedy)


class Cluster:
    def __init__(self, context: Context) -> None:
        import ray

        self._ray, self._context = ray, context
        self._running: set[Ref] = set()
        self._functions: dict[Callable[..., object], Any] = {}

    @property
    def cpus(self) -> int:
        """The number of CPUs, but at least 1, since a cluster may grow once it has work."""
        return max(int(self._ray.cluster_resources().get("CPU", 0)), 1)

    def store(self, value: object) -> Ref:
        """Store a value once for many tasks."""
        return self._ray.put(value)

    def submit(self, function: Callable[..., object], *arguments: object, results: int = 1) -> Any:
        """Run a pure function. If its worker dies, Ray runs it again and keeps one outcome."""
        if function not in self._functions:
            self._functions[function] = self._ray.remote(max_retries=_RETRIES)(function)
        refs = self._functions[function].options(num_returns=results).remote(*arguments)
        self._running.add(refs if results == 1 else refs[0])
        return refs

    def as_finished(self, refs: Sequence[Ref]) -> Iterator[Any]:
        """The results of these tasks, in the order in which they finish."""
        waiting = list(refs)
        while waiting:
            self._context.check()
            finished, waiting = self._ray.wait(waiting, timeout=_POLL_SECONDS)
            yield from map(self.get, finished)

    def get(self, ref: Ref) -> Any:
        errors = self._ray.exceptions
        while True:
            self._context.check()
            try:
                value = self._ray.get(ref, timeout=_POLL_SECONDS)
            except errors.GetTimeoutError:
                continue
            except errors.RayError as error:
                raise _explain(error) from error
            self._running.discard(ref)
            return value

    def cancel_all(self) -> None:
        while self._running:
            with suppress(Exception):  # the cluster may be gone
                self._ray.cancel(self._running.pop(), force=True)


@contextmanager
def connect(address: str, context: Context, threads: int = 0) -> Iterator[Cluster]:
    """Join the cluster at `address`, or for "local" start one of `threads` CPUs."""
    context.enter("connecting")
    ready: Future[None] = Future()
    done = threading.Event()

    def hold() -> None:
        # On Linux, Ray's processes die with the thread that started them, so this thread keeps
        # running until the connection is closed.
        try:
            with _session(address, threads):
                ready.set_result(None)
                done.wait()
        except BaseException as error:
            if not ready.done():
                ready.set_exception(error)

    holder = threading.Thread(target=hold, name="toktui-ray", daemon=True)
    holder.start()
    try:
        wait_for(ready, context.check)
        cluster = Cluster(context)
        try:
            yield cluster
        finally:
            cluster.cancel_all()
    finally:
        done.set()
        holder.join(_CONNECT_SECONDS if ready.done() else 0)


@contextmanager
def _session(address: str, threads: int) -> Iterator[None]:
    if address == "auto" and os.environ.get("RAY_ADDRESS") == "local":
        address = "local"  # Ray would start a node, and only `contained` keeps one off the network
    is_local = address == "local"
    host = None if is_local or address == "auto" else _require_listener(address)
    on_loopback = is_local or host in (LOOPBACK, "localhost")
    with ExitStack() as stack:
        stack.enter_context(_environment(_QUIET | (_ONLY_LOOPBACK if on_loopback else {})))
        import ray

        if ray.is_initialized():  # the calling program connected, so it also disconnects
            yield
            return
        settings: dict[str, Any] = {}
        if is_local:
            stack.enter_context(_environment({"RAY_AUTH_TOKEN": _local_token()}))
            settings = stack.enter_context(contained()) | {"num_cpus": usable_threads(threads)}
        stack.callback(ray.shutdown)
        try:
            with warnings.catch_warnings(action="ignore"):
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **settings)
        except Exception as error:
            raise _unreachable(address, error) from error
        yield


@cache
def _local_token() -> str:
    """The access token for a local cluster. Given none, Ray would save one in the user's home.

    Ray reads the token once in a process, so every cluster that we start gets the same.
    """
    return os.environ.get("RAY_AUTH_TOKEN") or os.urandom(32).hex()


@contextmanager
def contained() -> Iterator[dict[str, Any]]:
    """Yield settings for `ray.init` that start a node which contacts nothing but loopback.

    The node must be started inside the block, where Ray's environment and internals are patched.
    """
    from unittest.mock import patch

    with _environment(_QUIET | _ONLY_LOOPBACK):
        import ray

        if not ray.__version__.startswith(f"{TESTED_RELEASE}."):
            cause = f"toktui cannot keep Ray {ray.__version__} to this machine."
            raise ToktuiError(cause, f"Run {_INSTALL}, or start a cluster and give its address.")
        from ray._private import accelerators, node, ray_constants

        # Declare zero of each accelerator. Otherwise Ray detects them, which may contact a cloud
        # provider's services.
        absent = dict.fromkeys(set(accelerators.get_all_accelerator_resource_names()) - {"GPU"}, 0)
        # With the dashboard and usage reports both off, Ray still starts the dashboard's process,
        # which asks three cloud metadata addresses where it runs. No setting prevents that.
        with (
            patch.object(node.Node, "start_api_server"),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):
            yield {"include_dashboard": False, "num_gpus": 0, "resources": absent}


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)


def _host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and not parts.path:
            return parts.hostname, parts.port
    remedy = "Give local, auto, or the head's HOST:PORT, from a machine of the cluster."
    raise UsageError(f"--ray cannot be {address!r}.", remedy, "ray")


def _require_listener(address: str) -> str:
    """Fail at once if nothing listens at the address, where Ray would try for many minutes."""
    host, port = _host_and_port(address)
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise _unreachable(address, error) from error
    return host


def _unreachable(address: str, error: Exception) -> ToktuiError:
    # Ray has no class for this error. Its message lists the cluster's versions, and then ours.
    if len(versions := re.findall(r"Ray: (\S+)\s+Python: (\S+)", str(error))) == 2:
        (their_ray, their_python), (our_ray, our_python) = versions
        return ToktuiError(
            f"The cluster runs Ray {their_ray} on Python {their_python}, "
            f"and toktui runs Ray {our_ray} on Python {our_python}. They must be equal.",
            f"Run toktui on Python {their_python}, after: pip install ray=={their_ray}",
        )
    action = "start Ray" if address == "local" else f"reach Ray at {address}"
    remedy = "Check the address and `ray status`, or leave out --ray."
    return ToktuiError(f"Cannot {action}: {_gist(error)}.", remedy)


def _explain(error: Exception) -> ToktuiError:
    cause = getattr(error, "cause", None) or error
    if isinstance(cause, ToktuiError):
        return cause
    remedy = "Check that every node has this version of toktui, and memory to spare."
    return ToktuiError(f"A Ray task failed: {_gist(cause)}.", remedy)


def _gist(error: BaseException) -> str:
    lines = str(getattr(error, "strerror", None) or error).strip().splitlines()
    return (lines[-1] if lines else type(error).__name__).rstrip(".")


def for_workers(corpus: Corpus) -> Corpus:
    """The corpus with absolute paths, since a worker has a working folder of its own."""
    if not corpus.rereadable:
        raise UsageError("Ray's workers cannot read a pipe.", "Save it to a file first.", "ray")
    files = tuple(
        file
        if is_remote(file.path)
        else replace(file, path=str(Path(file.path).absolute()), label=file.name)
        for file in corpus.files
    )
    return replace(corpus, files=files)


def check_worker(task: Corpus, version: str) -> None:
    """Raise unless this Ray worker has the same toktui version and files as the main process."""
    node = socket.gethostname()
    if version != _core.__version__:
        cause = f"The Ray node {node} has toktui {_core.__version__}, not {version}."
        raise ToktuiError(cause, "Install one version everywhere.")
    remedy = "Every node needs the sources at the same path, or on object storage."
    for file in task.files:
        try:
            if not is_remote(file.path) and Path(file.path).stat().st_size != file.size:
                raise ToktuiError(f"{file.path} has another size on the Ray node {node}.", remedy)
        except OSError as error:
            cause = explain_os_error(error, "read", f"{file.path} on the Ray node {node}").cause
            raise ToktuiError(cause, remedy) from None
