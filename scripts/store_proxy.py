"""A proxy on loopback in front of an object store, which counts requests and can spoil them."""

import http.client
import socket
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from typing import Any

LONGEST_HANG_SECONDS = 20
DELAY_SECONDS = 0.02


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    sent: int
    received: int = 0
    fault: str | None = None


Rule = Callable[[Request], str | None]


def error_body(code: str) -> bytes:
    return f'<?xml version="1.0"?>\n<Error><Code>{code}</Code></Error>'.encode()


def random_faults(seed: int, share: float) -> Rule:
    rng = Random(seed)
    faults = ["delay", "drop", "throttle", "lose_reply", "cut_reply"]
    return lambda request: rng.choice(faults) if rng.random() < share else None


def first_of_each(fault: str, applies: Callable[[Request], bool]) -> Rule:
    """Spoils every other try of a request."""
    tries: Counter[tuple[str, str, str | None]] = Counter()

    def rule(request: Request) -> str | None:
        name = request.method, request.target, request.headers["range"]
        tries[name] += 1
        return fault if applies(request) and tries[name] % 2 == 1 else None

    return rule


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Proxy"
    upstream: http.client.HTTPConnection | None = None

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()
        if self.upstream:
            self.upstream.close()

    def ask_store(self, body: bytes) -> tuple[int, dict[str, str], bytes]:
        self.upstream = self.upstream or http.client.HTTPConnection("127.0.0.1", self.server.store)
        self.upstream.request(self.command, self.path, body or None, dict(self.headers))
        reply = self.upstream.getresponse()
        return reply.status, dict(reply.getheaders()), reply.read()

    def answer(self, status: int, headers: dict[str, str], body: bytes, missing: int = 0) -> None:
        headers.pop("Transfer-Encoding", None)
        if self.command != "HEAD" or status != 200:
            headers["Content-Length"] = str(len(body) + missing)
        lines = [f"HTTP/1.1 {status} -", *(f"{name}: {value}" for name, value in headers.items())]
        head = "\r\n".join([*lines, "", ""]).encode()
        self.wfile.write(head + (body if self.command != "HEAD" else b""))

    def serve(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        request = Request(self.command, self.path, self.headers, length)
        request.fault = fault = self.server.rule(request) if len(body) == length else "drop"
        self.server.requests.append(request)
        self.close_connection = fault in ("drop", "hang", "lose_reply", "cut_reply")
        if fault == "hang":
            self.server.is_closing.wait(LONGEST_HANG_SECONDS)
        elif fault == "throttle":
            self.answer(503, {}, error_body("SlowDown"))
        elif fault == "late_error":
            self.answer(200, {}, b"  \n" + error_body("InternalError"))
        elif fault != "drop":
            time.sleep(DELAY_SECONDS * (fault == "delay"))
            status, headers, reply = self.ask_store(body)
            request.received = len(reply)
            if fault == "ignore_condition" and status == 412:
                self.answer(200, {"ETag": '"0"'}, b"")
            elif fault == "cut_reply" and reply:
                self.answer(status, headers, reply[:-1], missing=1)
            elif fault not in ("lose_reply", "cut_reply"):
                self.answer(status, headers, reply)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


class Proxy(ThreadingHTTPServer):
    """`rule` gives each request a fault, or None."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self, store_port: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.store, self.is_closing = store_port, threading.Event()
        self.requests: list[Request] = []
        self.rule: Rule = lambda request: None

    @property
    def endpoint(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"


@contextmanager
def running_proxy(store_port: int, tls: ssl.SSLContext | None = None) -> Iterator[Proxy]:
    with Proxy(store_port) as proxy:
        if tls:
            proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.is_closing.set()
            proxy.shutdown()
