"""Thousands of waiting requests on raw sockets, so that the client costs next to nothing."""

import re
import resource
import select
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from benchmarks.polls import gateway_headers
from benchmarks.rig import Install
from tests.support.waiting import until

GATEWAYS = 1_000
WAIT_S = 55

_ETAG = re.compile(rb"\r\netag: ([^\r]+)")
_LENGTH = re.compile(rb"\r\ncontent-length: (\d+)")


class Crowd(ExitStack):
    def __init__(self, port: int, count: int, is_whole: Callable[[bytes], bool]) -> None:
        super().__init__()
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.is_whole, self.events = is_whole, self.enter_context(select.epoll())
        self.sockets = [
            self.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(count)
        ]
        self.members = {sock.fileno(): member for member, sock in enumerate(self.sockets)}
        self.buffers = [b""] * count
        for sock in self.sockets:
            self.events.register(sock, select.EPOLLIN)

    def replies(self, within_s: float) -> Iterator[tuple[int, bytes]]:
        """Those that the next bytes complete."""
        for descriptor, _ in self.events.poll(within_s):
            member = self.members[descriptor]
            data = self.sockets[member].recv(1 << 16)
            assert data, "The server closed a waiting connection."
            self.buffers[member] += data
            if self.is_whole(reply := self.buffers[member]):
                self.buffers[member] = b""
                yield member, reply

    def one_each(self) -> dict[int, tuple[float, bytes]]:
        """Each member's next reply, and when the whole of it had come."""
        heard, deadline = {}, time.monotonic() + 30
        while len(heard) < len(self.sockets):
            assert time.monotonic() < deadline, f"Only {len(heard)} were answered."
            for member, reply in self.replies(1):
                heard[member] = (time.perf_counter(), reply)
        return heard


class WaitingPolls(Crowd):
    """Each token is a gateway, which holds a poll on each of its chains as the client does."""

    def __init__(self, site: Install, polls: Sequence[tuple[str, str]]) -> None:
        """Each poll is a token and a chain. This returns once the fleet shows them all."""
        super().__init__(site.port, len(polls), _is_whole)
        self.requests = []
        for token, chain in polls:
            headers = gateway_headers(token, f"waiting-{hash(token):x}")
            headers |= {"Host": "127.0.0.1", "Accept-Encoding": "gzip"}
            lines = [f"GET /api/v1/chains/{chain}/current?wait={WAIT_S} HTTP/1.1"]
            lines += [f"{name}: {value}" for name, value in headers.items()]
            self.requests.append("\r\n".join([*lines, ""]).encode())
        for sock, request in zip(self.sockets, self.requests, strict=True):
            sock.sendall(request + b"\r\n")
        for member, (_, reply) in self.one_each().items():
            self.again(member, reply)
        seen = "SELECT count(*) FROM controlplane_gateway WHERE name LIKE 'waiting-%'"
        until(lambda: site.scalar(seen) == len(polls))

    def again(self, member: int, reply: bytes) -> None:
        assert reply[9:12] in (b"200", b"304"), reply[:300]
        held = b"If-None-Match: %s\r\n\r\n" % _ETAG.findall(reply)[0]
        self.sockets[member].sendall(self.requests[member] + held)


def _is_whole(reply: bytes) -> bool:
    if (end := reply.find(b"\r\n\r\n")) < 0:
        return False
    if length := _LENGTH.search(reply, 0, end):
        return len(reply) >= end + 4 + int(length[1])
    return reply[9:12] == b"304" or reply.endswith(b"\r\n0\r\n\r\n")
