"""Each engine starts once, so the test that ends one is the last in its file."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest
import requests

from dubjudge.models.omni.server_engine import ServerEngine
from tests.omni.tiny import build_tiny_adapter, build_tiny_checkpoint

START_TIMEOUT_S = 600
PR_SET_PDEATHSIG = 1


class Server:
    """`dubjudge serve`, in a process group of its own so that all of it can be stopped."""

    def __init__(self, folder, *arguments):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.output, self.log = folder / "stdout", folder / "stderr"
        program = [sys.executable, "-c", "from dubjudge.cli.main import main; main()"]
        prctl = ctypes.CDLL(None).prctl
        with self.output.open("w") as output, self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*program, "serve", "--port", str(self.port), *map(str, arguments)],
                stdout=output,
                stderr=log,
                start_new_session=True,
                # The server stops even if pytest is killed.
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGTERM),
            )

    def get(self, path):
        with requests.Session() as session:
            session.trust_env = False
            return session.get(f"{self.url}/{path}", timeout=30)

    def wait_until_ready(self):
        deadline = time.monotonic() + START_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(requests.ConnectionError):
                if self.get("health").ok:
                    return
            time.sleep(0.5)
        pytest.fail(f"The server did not start:\n{self.log.read_text()[-6000:]}")

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Every test that runs vLLM needs this, so they are skipped here."""
    if not os.environ.get("DUBJUDGE_TEST_VLLM"):
        pytest.skip("needs vLLM built for the CPU: run `make test-vllm`")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VLLM_CPU_KVCACHE_SPACE", "1")
        yield build_tiny_checkpoint(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="session")
def adapter(checkpoint, tmp_path_factory):
    return build_tiny_adapter(checkpoint, tmp_path_factory.mktemp("adapter") / "tuned, v=2")


@pytest.fixture(scope="session")
def starting_server(checkpoint, adapter, tmp_path_factory):
    """Asking for this early lets the server start while other tests run."""
    folder = tmp_path_factory.mktemp("server")
    server = Server(
        folder, "--model", checkpoint, "--adapter", adapter, "--", "--max-model-len", "12000"
    )
    yield server
    server.kill()


@pytest.fixture(scope="session")
def server(starting_server):
    starting_server.wait_until_ready()
    return starting_server


@pytest.fixture(scope="session")
def served(server):
    with closing(ServerEngine(server.url)) as engine:
        yield engine
