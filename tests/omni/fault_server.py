"""A real HTTP server on loopback, shaped like OpenAI's, that answers as a test tells it to.

with FaultServer(lambda call: completion(['{"winner": "B"}'] * call.body["n"])) as server:
    engine = ServerEngine(server.url)
"""

import contextlib
import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Call:
    path: str
    headers: dict
    body: dict | None  # None for a GET

    @property
    def is_warm_up(self):
        return self.body is not None and self.body["max_tokens"] == 1


@dataclass(frozen=True)
class Reply:
    body: object = b""  # bytes go as they are, and anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)
    is_cut: bool = False  # the connection closes halfway through the body


PROMPT_TOKENS, ANSWER_TOKENS = 100, 10  # what `completion` reports
DROP = Reply(status=0)  # closes the connection without a word
HANG = Reply(status=-1)  # says nothing until the server stops


def completion(texts, finish_reason="stop", tokens=None):
    """One choice per text. `tokens` has, per text, a list of (token, {token: log-probability})."""
    choices = [
        {
            "index": index,
            "message": {"role": "assistant", "content": text},
            "finish_reason": finish_reason,
            "logprobs": tokens and {"content": [_step(*step) for step in tokens[index]]},
        }
        for index, text in enumerate(texts)
    ]
    usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": ANSWER_TOKENS * len(texts)}
    return Reply({"object": "chat.completion", "choices": choices, "usage": usage})


def _step(token, likeliest):
    top = [{"token": text, "logprob": value} for text, value in likeliest.items()]
    return {"token": token, "logprob": likeliest.get(token, -9999.0), "top_logprobs": top}


def error(status, message, headers=None):
    """An error as vLLM words it."""
    body = {"error": {"message": message, "type": "Error", "param": None, "code": status}}
    return Reply(body, status, headers or {})


class FaultServer:
    """`respond` turns each chat `Call` into a `Reply`, and `calls` keeps those calls.

    The list of models and the one-token warm-up get a good answer and are not kept, unless
    `sees_everything`. `adapters` are listed as LoRAs of the first model.
    """

    def __init__(self, respond, models=("tiny",), adapters=(), sees_everything=False):
        self.respond = respond
        self.sees_everything = sees_everything
        self.cards = [{"id": name, "root": name, "parent": None} for name in models]
        self.cards += [{"id": name, "root": name, "parent": models[0]} for name in adapters]
        self.calls = []
        self.port = 0
        self._connections = set()
        self._stopped = threading.Event()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def good_reply(self, call):
        if call.body is None:
            return Reply({"object": "list", "data": self.cards})
        return completion(["{"] * call.body["n"], "length")

    def start(self):
        """Listen, on the same port as before if this is a restart."""
        self._stopped = threading.Event()
        self._http = _Listener(("127.0.0.1", self.port), _Handler)
        self._http.owner = self
        self.port = self._http.server_address[1]
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self):
        """Go as a killed process does, dropping every connection. `respond` may call this."""
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._stopped.set()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _reply_to(self, call):
        if not self.sees_everything and (call.body is None or call.is_warm_up):
            return self.good_reply(call)
        self.calls.append(call)
        return self.respond(call)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        connections = self.server.owner._connections
        connections.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        connections.discard(self.connection)

    def do_GET(self):
        self._answer(None)

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(content := self.rfile.read(length)) == length:
            self._answer(json.loads(content))

    def _answer(self, body):
        owner = self.server.owner
        reply = owner._reply_to(Call(self.path, dict(self.headers), body))
        self.close_connection = reply.status <= 0 or reply.is_cut
        if reply is HANG:
            owner._stopped.wait()
        if reply.status <= 0:
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if reply.is_cut else content)

    def log_message(self, *_):
        pass
