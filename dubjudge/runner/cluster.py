"""Workers on a Ray cluster: an actor each, with one core."""

import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any

import ray

from dubjudge.core.errors import InputError, ModelError
from dubjudge.core.files import printable
from dubjudge.evidence.cache import MEASURING_PACKAGES, code_digest
from dubjudge.runner.worker import THREAD_VARIABLES, Responder, WorkerDiedError

# Reserved for each, so that Ray puts no more on a node than fit.
WORKER_MEMORY_BYTES = 2_000_000_000
CONNECT_TIMEOUT_S = 5.0
PATIENCE_S = 60.0
_POLL_S = 1.0


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the caller already has is used, and left open."""
    if ray.is_initialized():
        if address not in ("auto", joined := ray.get_runtime_context().gcs_address):
            raise InputError(f'This process has joined Ray at {joined}; give that, or "auto".')
        yield
        return
    try:
        if address != "auto":  # Ray itself would keep trying for minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_TIMEOUT_S).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            f"Cannot join Ray at {printable(address)}: {_first_line(error)}. "
            "Run this on a node of a cluster that has been started."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()


def capacity() -> int:
    """How many workers the cluster's nodes have the cores and the memory for."""
    listed = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = (node["Resources"] for node in listed if node["Alive"])
    count = sum(
        int(min(node.get("CPU", 0), node.get("memory", 0) / WORKER_MEMORY_BYTES)) for node in nodes
    )
    if not count:
        raise InputError(
            f"No node of the Ray cluster has a core and {WORKER_MEMORY_BYTES / 1e9:.0f} GB for a "
            "worker. If it grows on demand, name a number of workers."
        )
    return count


class _Actor:
    def __init__(self, folder: str, code: str) -> None:
        self._responder = Responder()
        self._unfit = _settle(folder, code)

    def reply(self, message: bytes) -> bytes | str:
        """Text is the reason why this node cannot be used."""
        return self._unfit or self._responder.reply(message)


def _settle(folder: str, code: str) -> str | None:
    node = f"The node {socket.gethostname()}"
    if code != _code():
        return f"{node} has another version of dubjudge or of a model's library."
    try:
        os.chdir(folder)  # so that relative paths mean what they meant to the caller
    except OSError:
        return f"{node} has no folder {printable(folder)}. Work in one that all nodes share."
    return None


def _code() -> str:
    return code_digest((*MEASURING_PACKAGES, "judges"))


class RayWorker:
    def __init__(self) -> None:
        self._actor = _actor_class().remote(str(Path.cwd()), _code())
        self._stopped = Event()
        self._has_started = False

    def exchange(self, message: bytes) -> bytes:
        waited_s = 0.0
        try:
            pending = self._actor.reply.remote(message)
            while not ray.wait([pending], timeout=_POLL_S)[0]:
                if self._stopped.is_set():
                    raise WorkerDiedError("it was stopped")
                if not self._has_started and (waited_s := waited_s + _POLL_S) >= PATIENCE_S:
                    _say_once("Some workers are waiting for room on the Ray cluster.")
            reply = ray.get(pending)
        except ray.exceptions.RayError as error:
            # An actor that could not be made has the cause at the end of a traceback.
            is_traceback = getattr(error, "actor_init_failed", False)
            cause = str(error).strip().splitlines()[-1] if is_traceback else _first_line(error)
            raise WorkerDiedError(f"Ray says: {printable(cause)}") from None
        if isinstance(reply, str):
            raise ModelError(reply)
        self._has_started = True
        return reply

    def stop(self) -> None:
        if not self._stopped.is_set() and ray.is_initialized():
            ray.kill(self._actor)
        self._stopped.set()

    def wait(self) -> None:
        """Ray sees to it."""


def _actor_class() -> Any:
    return ray.remote(
        num_cpus=1,
        memory=WORKER_MEMORY_BYTES,
        runtime_env={"env_vars": dict.fromkeys(THREAD_VARIABLES, "1")},
    )(_Actor)


def _first_line(error: Exception) -> str:
    return printable((str(error).strip() or type(error).__name__).splitlines()[0].rstrip("."))


@cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
